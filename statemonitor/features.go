package statemonitor

import "math"

// Stored models depend on everything in this file: a change needs a new
// modelVersion.

const (
	// cutoff is the Butterworth filter's, in Hz, and damping is the real and
	// the imaginary part of its poles.
	cutoff  = 6
	damping = 2 * math.Pi * cutoff / math.Sqrt2
	// driftTime is the time constant, in seconds, of where a joint came from.
	driftTime = 0.5
	// coldTime is how long after a restart the history is short of the past.
	coldTime = 2.0
)

// historyTimes are the time constants of the arm's moving averages, in seconds.
var historyTimes = [...]float64{0.15, 0.6, 2}

// Weights in the kernel's distance, where not 1. The gripper and standing still
// define the states, while the joints' motion varies from job to job.
const (
	velocityWeight     = 0.5
	accelerationWeight = 0.15 // seconds
	gripperWeight      = 4
	paceWeight         = 2
)

// standstill is the share of their working speed under which joints stand.
const standstill = 0.04

// jointFeatures are each joint's position, velocity, acceleration and drift.
const jointFeatures = 4

func featureCount(joints int) int { return jointFeatures*joints + 4 + 3*len(historyTimes) }

// An extractor turns samples into features, from the past alone. Its filters
// are solved exactly over each step of time, so that they agree at any rate.
type extractor struct {
	scales []scale
	grip   gripperLimits

	joints                    []jointFilter
	gripper, stillness, speed history
	age                       float64 // since the restart
	step                      stepResponse
	features                  []float32
}

type jointFilter struct {
	position, input        float64 // at the last sample
	slope                  float64 // of the position, over the last step
	velocity, acceleration float64 // filtered
	trail                  float64 // the position's moving average
}

// A history is a signal and its moving averages.
type history struct {
	now      float64
	averages [len(historyTimes)]float64
}

func newExtractor(scales []scale, grip gripperLimits) *extractor {
	return &extractor{
		scales: scales, grip: grip,
		joints:   make([]jointFilter, len(scales)),
		features: make([]float32, featureCount(len(scales))),
	}
}

// restart forgets the past, and returns the features of s.
func (e *extractor) restart(s Sample) []float32 {
	for j, q := range s.Position {
		e.joints[j] = jointFilter{position: q, trail: q}
		if s.Velocity != nil {
			e.joints[j].input, e.joints[j].velocity = s.Velocity[j], s.Velocity[j]
		}
	}
	e.age, e.step = 0, stepResponse{}
	speed := e.describeJoints()
	e.gripper.fill(e.grip.share(s.Gripper))
	e.stillness.fill(stillness(speed))
	e.speed.fill(math.Sqrt(speed))
	return e.describeArm()
}

// next returns the features of s, which comes dt after the last sample. They
// are valid until the next call.
func (e *extractor) next(s Sample, dt float64) []float32 {
	if dt < 1e-6 { // the step that follows takes in this one's motion
		return e.features
	}
	lastDt := e.step.dt
	e.step.set(dt)
	for j, q := range s.Position {
		f := &e.joints[j]
		slope := (q - f.position) / dt
		from, to := slope, slope
		if s.Velocity != nil {
			from, to = f.input, s.Velocity[j]
		} else if min(dt, lastDt) > 0.01 {
			// The slope is the velocity of half a step ago, which matters at low rates.
			change := (slope - f.slope) * dt / (dt + lastDt)
			from, to = slope-change, slope+change
		}
		f.velocity, f.acceleration = e.step.lowPass(f.velocity, f.acceleration, from, to)
		f.trail = e.step.drift.average(f.trail, f.position, q)
		f.position, f.input, f.slope = q, to, slope
	}
	e.age += dt
	speed := e.describeJoints()
	e.gripper.add(e.grip.share(s.Gripper), &e.step)
	e.stillness.add(stillness(speed), &e.step)
	e.speed.add(math.Sqrt(speed), &e.step)
	return e.describeArm()
}

// describeJoints writes each joint's features, and returns the speed of the
// fastest as a share of its working speed.
func (e *extractor) describeJoints() (speed float64) {
	const filterDelay = 1 / damping
	for j := range e.joints {
		f, s, out := &e.joints[j], &e.scales[j], e.features[jointFeatures*j:][:jointFeatures]
		velocity := (f.velocity + filterDelay*f.acceleration) / s.Speed
		out[0] = bounded((f.position - s.Middle) / s.Span)
		out[1] = bounded(velocityWeight * velocity)
		out[2] = bounded(accelerationWeight * f.acceleration / s.Speed)
		out[3] = bounded((f.position - f.trail) / (driftTime * s.Speed))
		speed = max(speed, math.Abs(velocity))
	}
	return min(speed, 4)
}

func (e *extractor) describeArm() []float32 {
	out := e.features[:jointFeatures*len(e.joints)]
	out = e.gripper.appendTo(out, gripperWeight)
	out = e.stillness.appendTo(out, paceWeight)
	out = e.speed.appendTo(out, paceWeight)
	// This tells the classifier how far to trust the history.
	return append(out, bounded(max(0, 1-e.age/coldTime)))
}

func stillness(speed float64) float64 { return 1 / (1 + speed*speed/(standstill*standstill)) }

// bounded keeps a wild sample from overflowing the kernel, and a decayed one
// from slowing it with denormals.
func bounded(x float64) float32 {
	if math.Abs(x) < 1e-9 {
		return 0
	}
	return float32(clamp(x, -100, 100))
}

func (h *history) fill(x float64) {
	h.now = x
	for i := range h.averages {
		h.averages[i] = x
	}
}

func (h *history) add(x float64, step *stepResponse) {
	for i, average := range h.averages {
		h.averages[i] = step.history[i].average(average, h.now, x)
	}
	h.now = x
}

func (h *history) appendTo(features []float32, weight float64) []float32 {
	features = append(features, bounded(weight*h.now))
	for _, average := range h.averages {
		features = append(features, bounded(weight*average))
	}
	return features
}

// A stepResponse is what the filters do over one step of time, during which
// their input moves in a straight line.
type stepResponse struct {
	dt       float64
	sin, cos float64 // of the Butterworth filter's damped swing
	drift    decay
	history  [len(historyTimes)]decay
}

func (r *stepResponse) set(dt float64) {
	if dt == r.dt {
		return
	}
	sin, cos := math.Sincos(damping * dt)
	fade := math.Exp(-damping * dt)
	r.dt, r.sin, r.cos = dt, fade*sin, fade*cos
	r.drift = newDecay(dt / driftTime)
	for i, tau := range historyTimes {
		r.history[i] = newDecay(dt / tau)
	}
}

// lowPass advances a second-order Butterworth filter's output and its rate of
// change. The output settles on the input's line, delayed; the rest swings out.
func (r *stepResponse) lowPass(output, rate, from, to float64) (float64, float64) {
	slope := (to - from) / r.dt
	lag := slope / damping
	offset, offsetRate := flush(output-from+lag), flush(rate-slope)
	return to - lag + offset*(r.cos+r.sin) + offsetRate*r.sin/damping,
		slope + offsetRate*(r.cos-r.sin) - 2*damping*offset*r.sin
}

// A decay is one step of an exponential moving average.
type decay struct{ kept, lag float64 }

func newDecay(timeConstants float64) decay {
	lost := -math.Expm1(-timeConstants)
	return decay{1 - lost, lost / timeConstants}
}

func (d decay) average(average, from, to float64) float64 {
	return to + flush(average-from)*d.kept - (to-from)*d.lag
}

// flush ends a decay before it reaches the slow denormal numbers.
func flush(x float64) float64 {
	if math.Abs(x) < 1e-100 {
		return 0
	}
	return x
}

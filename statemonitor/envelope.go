package statemonitor

import "math"

// Limits are the extremes of one joint in the training runs, without margins.
type Limits struct {
	Min   float64 `json:"min"`
	Max   float64 `json:"max"`
	Speed float64 `json:"speed"`
	// Acceleration is the hardest speeding up or braking, in position units a
	// second squared. A hold may brake this hard. It is never 0.
	Acceleration float64 `json:"acceleration"`
}

// How far a command may exceed the Limits.
const (
	positionMargin     = 0.5 // of the joint's span, at each end
	speedMargin        = 1.5
	accelerationMargin = 3.0
	// noise is the share of its span by which a joint's position may be off.
	noise = 5e-4
	// leastLimit is the share of its working speed that any joint may reach,
	// in a tenth of a second, even if it stood still in training.
	leastLimit = 0.05
)

const (
	// accelerationWindow is the time over which acceleration is measured. From
	// one millisecond to the next, it is mostly rounding and jitter.
	accelerationWindow = 0.095
	slipTime           = 0.25 // for which irregular timing is remembered
	startLateness      = 0.1  // by which the first of a cycle's samples may have been held up
	periodSamples      = 64   // over which the usual period is averaged
)

// A motionGauge measures what speed and acceleration each sample demands. It
// reads positions alone, since those are what a drive obeys, and it gives late
// and bunched samples the benefit of the doubt.
type motionGauge struct {
	joints []jointGauge
	scales []scale

	// cycle is the time between samples as they are sent, or 0 if that is not
	// known, and late how far they may be behind it, and so catch up.
	cycle, late float64

	steps  int
	period float64 // the usual time between samples
	slip   float64 // the largest recent departure from it
	// window is the time since the anchors were set, and lastWindow that
	// between them and those before.
	window, lastWindow float64
}

type jointGauge struct {
	position float64
	anchor   float64 // the position at the start of the window
	velocity float64 // over the last window
	// lag is how far a follower at the speed limit is behind. It lets noise
	// pass once, but not at every sample.
	lag float64

	speed, acceleration float64 // what the last sample demanded
}

func newMotionGauge(scales []scale) *motionGauge {
	return &motionGauge{joints: make([]jointGauge, len(scales)), scales: scales}
}

func (g *motionGauge) restart(position []float64) {
	*g = motionGauge{joints: g.joints, scales: g.scales, cycle: g.cycle}
	if g.cycle > 0 {
		g.late, g.slip = startLateness, startLateness
	}
	for j, q := range position {
		g.joints[j] = jointGauge{position: q, anchor: q}
	}
}

// next measures a sample, against the limits if there are any yet.
func (g *motionGauge) next(position []float64, dt float64, limits []Limits) {
	g.steps = min(g.steps+1, periodSamples)
	g.period += (dt - g.period) / float64(g.steps)
	g.slip = max(math.Abs(dt-g.period), flush(g.slip)*slipTime/(slipTime+dt))
	g.window += dt
	allowedTime := max(dt, g.period, 1e-3/float64(g.steps), min(g.cycle, g.late+dt))
	g.late = max(flush(g.late)*slipTime/(slipTime+dt)+dt-g.cycle, 0)
	// An acceleration of 1 takes a joint this far off its course.
	swerve := max(g.window, accelerationWindow) * (max(g.window, accelerationWindow) + g.lastWindow) / 2

	for j, q := range position {
		joint, blur := &g.joints[j], noise*g.scales[j].Span
		way := joint.lag + q - joint.position
		joint.position = q
		joint.speed = max(0, math.Abs(way)-blur) / allowedTime
		if limits != nil {
			reach := speedMargin * limits[j].Speed * allowedTime
			joint.lag = clamp(way-clamp(way, -reach, reach), -blur, blur)
		}
		if g.lastWindow > 0 {
			offCourse := math.Abs(q - joint.anchor - joint.velocity*g.window)
			doubt := blur + 2*g.slip*max(math.Abs(joint.velocity), math.Abs(q-joint.anchor)/max(g.window, accelerationWindow))
			joint.acceleration = max(0, offCourse-doubt) / swerve
		}
		if g.window >= accelerationWindow {
			joint.anchor, joint.velocity = q, (q-joint.anchor)/g.window
		}
	}
	if g.window >= accelerationWindow {
		g.window, g.lastWindow = 0, g.window
	}
}

// check returns the first limit that the last sample broke, if any.
func (g *motionGauge) check(limits []Limits) Verdict {
	for j := range g.joints {
		joint, l := &g.joints[j], &limits[j]
		margin := positionMargin * g.scales[j].Span
		switch {
		case joint.position < l.Min-margin:
			return Verdict{Alert: OutOfRange, Joint: j, Value: joint.position, Limit: l.Min - margin}
		case joint.position > l.Max+margin:
			return Verdict{Alert: OutOfRange, Joint: j, Value: joint.position, Limit: l.Max + margin}
		case joint.speed > speedMargin*l.Speed:
			return Verdict{Alert: TooFast, Joint: j, Value: joint.speed, Limit: speedMargin * l.Speed}
		case joint.acceleration > accelerationMargin*l.Acceleration:
			return Verdict{Alert: TooSudden, Joint: j, Value: joint.acceleration, Limit: accelerationMargin * l.Acceleration}
		}
	}
	return Verdict{}
}

// learnRanges returns Limits that hold the positions alone.
func learnRanges(runs []Run) []Limits {
	var limits []Limits
	for _, run := range runs {
		for _, s := range run.Samples {
			for j, q := range s.Position {
				if j == len(limits) {
					limits = append(limits, Limits{Min: q, Max: q})
				}
				limits[j].Min, limits[j].Max = min(limits[j].Min, q), max(limits[j].Max, q)
			}
		}
	}
	return limits
}

// learnMotion fills in speed and acceleration, by the gauge that will check them.
func learnMotion(runs []Run, scales []scale, limits []Limits) {
	for j, s := range scales {
		limits[j].Speed, limits[j].Acceleration = leastLimit*s.Speed, leastLimit*s.Speed/0.1
	}
	gauge := newMotionGauge(scales)
	for _, run := range runs {
		for i, s := range run.Samples {
			if i == 0 || !s.Follows(run.Samples[i-1]) {
				gauge.restart(s.Position)
				continue
			}
			gauge.next(s.Position, s.Time-run.Samples[i-1].Time, nil)
			for j, joint := range gauge.joints {
				// At high rates, one step's motion hides in the allowance for noise.
				limits[j].Speed = max(limits[j].Speed, joint.speed, math.Abs(joint.velocity))
				limits[j].Acceleration = max(limits[j].Acceleration, joint.acceleration)
			}
		}
	}
}

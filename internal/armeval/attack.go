package armeval

import (
	"math"
	"slices"

	"icsdqn/statemonitor"
)

// A Kind of attack overwrites the commands of one state with those of another,
// after which the cycle goes on. Together the kinds are the paper's equation 10.
type Kind struct {
	Overwritten statemonitor.State `json:"overwritten"`
	With        statemonitor.State `json:"with"`
}

// table3 is the attacks that the paper ran. Its step n is state n-1.
var table3 = []Kind{
	{statemonitor.Approach, statemonitor.Place},
	{statemonitor.Grasp, statemonitor.Carry},
	{statemonitor.Carry, statemonitor.Grasp},
	{statemonitor.Carry, statemonitor.Return},
	{statemonitor.Place, statemonitor.Grasp},
	{statemonitor.Place, statemonitor.Return},
}

// An attack is visits to play in turn, one of which is out of place.
type attack struct {
	Kind
	visits   []statemonitor.Run
	injected int
}

// attacksOn returns every attack on the run's visits that breaks the task's
// order. The injected commands are the nearest of their state, as a replaying
// attacker would have them.
func attacksOn(run statemonitor.Run, task statemonitor.Task) []attack {
	const before, after = 3, 2 // visits
	var visits, replays []statemonitor.Run
	for from, to := range run.Visits() {
		visits = append(visits, run.Slice(from, to))
		// A grasp may end just as the gripper closes, and a replay must close it too.
		replays = append(replays, run.Slice(from, min(to+1, len(run.Samples))))
	}
	var attacks []attack
	for v := 1; v < len(visits); v++ {
		first, end := max(0, v-before), min(len(visits), v+1+after)
		for with := statemonitor.State(1); task.Has(with); with++ {
			donor := nearest(visits, v, with)
			if donor < 0 || donor == v {
				continue
			}
			a := attack{Kind{visits[v].States[0], with}, slices.Clone(visits[first:end]), v - first}
			if a.visits[a.injected] = replays[donor]; a.breaks(task) {
				attacks = append(attacks, a)
			}
		}
	}
	return attacks
}

func nearest(visits []statemonitor.Run, to int, state statemonitor.State) int {
	for distance := range visits {
		for _, v := range []int{to - distance, to + distance} {
			if v >= 0 && v < len(visits) && visits[v].States[0] == state {
				return v
			}
		}
	}
	return -1
}

func (a attack) breaks(task statemonitor.Task) bool {
	for v := a.injected; v < min(a.injected+2, len(a.visits)); v++ {
		if !task.Legal(a.visits[v-1].States[0], a.visits[v].States[0]) {
			return true
		}
	}
	return false
}

// play returns the attack's samples, from the last gap before it, and the index
// of the first injected one. With limits, the two seams are blended, as a
// careful attacker would; without, the commands jump.
func (a attack) play(limits []statemonitor.Limits) (samples []statemonitor.Sample, start int) {
	for _, visit := range a.visits[:a.injected] {
		samples = append(samples, visit.Samples...)
	}
	for i := len(samples) - 1; i > 0; i-- {
		if !samples[i].Follows(samples[i-1]) {
			samples = samples[i:]
			break
		}
	}
	start = len(samples)
	var rest []statemonitor.Sample
	for _, visit := range a.visits[a.injected+1:] {
		rest = append(rest, visit.Samples...)
	}
	injected := a.visits[a.injected].Samples
	samples = splice(samples, injected, limits)
	return splice(samples, rest, limits), start
}

// splice appends next, up to its first gap, so that it follows in time.
func splice(samples, next []statemonitor.Sample, limits []statemonitor.Limits) []statemonitor.Sample {
	if len(next) < 2 || len(samples) < 2 {
		return samples
	}
	last, step := samples[len(samples)-1], samples[len(samples)-1].Time-samples[len(samples)-2].Time
	var seam blend
	if limits != nil {
		seam = newBlend(samples[len(samples)-2:], next[:2], step, limits)
	}
	for i, s := range next {
		if i > 0 && !s.Follows(next[i-1]) {
			break
		}
		elapsed := s.Time - next[0].Time
		s.Time = last.Time + step + elapsed
		samples = append(samples, seam.apply(s, elapsed))
	}
	return samples
}

// A blend is the difference at a seam, in position and velocity, fading away.
type blend struct {
	offset, velocity []float64
	seconds          float64
}

// velocityFade is the time over which a blend evens out velocity.
const velocityFade = 0.5

func newBlend(before, after []statemonitor.Sample, step float64, limits []statemonitor.Limits) blend {
	// A minimum-jerk fade peaks at these multiples of its mean speed and
	// acceleration. It may take a share of the limits, on top of the motion.
	const peakSpeed, peakAcceleration, share = 1.875, 5.774, 0.4
	slope := func(pair []statemonitor.Sample, j int) float64 {
		return (pair[1].Position[j] - pair[0].Position[j]) / max(pair[1].Time-pair[0].Time, 1e-4)
	}
	b := blend{seconds: velocityFade}
	for j, l := range limits {
		offset := before[1].Position[j] + step*slope(before, j) - after[0].Position[j]
		b.offset, b.velocity = append(b.offset, offset), append(b.velocity, slope(before, j)-slope(after, j))
		way := math.Abs(offset)
		b.seconds = max(b.seconds, peakSpeed*way/(share*l.Speed), math.Sqrt(peakAcceleration*way/(share*l.Acceleration)))
	}
	return b
}

func (b blend) apply(s statemonitor.Sample, elapsed float64) statemonitor.Sample {
	if elapsed >= b.seconds {
		return s
	}
	t, u := elapsed/b.seconds, min(elapsed/velocityFade, 1)
	fade, fadeRate := 1-t*t*t*(10-15*t+6*t*t), -30*t*t*(1-t)*(1-t)/b.seconds
	coast, coastRate := elapsed*(1-u)*(1-u), (1-u)*(1-3*u)
	s.Position, s.Velocity = slices.Clone(s.Position), slices.Clone(s.Velocity)
	for j := range s.Position {
		s.Position[j] += fade*b.offset[j] + coast*b.velocity[j]
		if s.Velocity != nil {
			s.Velocity[j] += fadeRate*b.offset[j] + coastRate*b.velocity[j]
		}
	}
	return s
}

package statemonitor

import (
	"iter"
	"math"
	"slices"
)

// A Sample is an arm's command, or its reading, at one instant. Units are free,
// and may differ between joints, but must be those of the training runs.
type Sample struct {
	// Time is in seconds, from any origin.
	Time     float64
	Position []float64
	// Velocity is in position units a second. If nil, it is derived.
	Velocity []float64
	Gripper  float64
}

// A Run is one recording.
type Run struct {
	Samples []Sample
	// States has each sample's label.
	States []State
}

// MaxGap is the longest pause, in seconds, that motion is followed across.
// After a longer one, or when time runs backwards, the monitor starts afresh.
const MaxGap = 0.5

// Follows reports whether s continues the motion of an earlier sample.
func (s Sample) Follows(earlier Sample) bool { return continuous(s.Time - earlier.Time) }

func continuous(dt float64) bool { return dt >= 0 && dt <= MaxGap }

func finite(values ...float64) bool {
	for _, x := range values {
		if !(math.Abs(x) <= math.MaxFloat32) {
			return false
		}
	}
	return true
}

// Cycles returns the index at which each cycle of a labelled run starts: at
// the first sample, and wherever the run comes back to state 1.
func (r Run) Cycles() []int {
	var starts []int
	for i, state := range r.States {
		if i == 0 || state == 1 && r.States[i-1] != 1 {
			starts = append(starts, i)
		}
	}
	return starts
}

// Visits yields the bounds of each stay in one state.
func (r Run) Visits() iter.Seq2[int, int] { return stretches(r.States) }

// Slice returns a part of a labelled run.
func (r Run) Slice(from, to int) Run { return Run{r.Samples[from:to], r.States[from:to]} }

// velocityAt looks both ways in time, so it is not for live use.
func (r Run) velocityAt(i int, velocity []float64) {
	const reach = 0.02 // seconds: enough to average out an encoder's steps
	s := r.Samples
	if s[i].Velocity != nil && finite(s[i].Velocity...) {
		copy(velocity, s[i].Velocity)
		return
	}
	from, to := i, i
	for from > 0 && s[i].Time-s[from].Time < reach && s[from].Follows(s[from-1]) {
		from--
	}
	for to < len(s)-1 && s[to].Time-s[i].Time < reach && s[to+1].Follows(s[to]) {
		to++
	}
	for j := range velocity {
		velocity[j] = (s[to].Position[j] - s[from].Position[j]) / max(s[to].Time-s[from].Time, reach)
	}
}

// A scale makes one joint's values comparable with another's.
type scale struct {
	Middle float64 `json:"middle"`
	Span   float64 `json:"span"`
	// Speed is the joint's working speed.
	Speed float64 `json:"speed"`
}

// measureScales returns nil if nothing moves. A joint that only trembles takes
// the scale of the smallest real motion, so that its noise stays small.
func measureScales(runs []Run, limits []Limits) []scale {
	const trembling = 1e-3 // of the widest motion
	speeds, velocity := make([][]float64, len(limits)), make([]float64, len(limits))
	scales, widest := make([]scale, len(limits)), 0.0
	for _, run := range runs {
		for i := range run.Samples {
			run.velocityAt(i, velocity)
			for j, v := range velocity {
				speeds[j] = append(speeds[j], math.Abs(v))
			}
		}
	}
	for j, l := range limits {
		scales[j] = scale{(l.Min + l.Max) / 2, l.Max - l.Min, workingSpeed(speeds[j])}
		widest = max(widest, scales[j].Span)
	}
	moves := func(s scale) bool { return s.Span > trembling*widest && s.Speed > 0 }
	var smallest scale
	for _, s := range scales {
		if moves(s) && (smallest.Span == 0 || s.Span < smallest.Span) {
			smallest = s
		}
	}
	if smallest.Span == 0 {
		return nil
	}
	for j, s := range scales {
		if !moves(s) {
			scales[j].Span, scales[j].Speed = smallest.Span, smallest.Speed
		}
	}
	return scales
}

// workingSpeed is the speed below which a joint covers nine tenths of its way.
// Neither hours of standing nor a glitch changes it much.
func workingSpeed(speeds []float64) float64 {
	slices.Sort(speeds)
	way := 0.0
	for _, v := range speeds {
		way += v
	}
	covered := 0.0
	for _, v := range speeds {
		if covered += v; covered >= 0.9*way {
			return v
		}
	}
	return 0
}

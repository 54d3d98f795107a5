package learner

import (
	"math"
	"math/rand/v2"

	"icsdqn/features"
	"icsdqn/policy"
	"icsdqn/record"
)

const (
	// A fold has two drilled states for each Record, and at least this many.
	minDrills = 10_000
	// drillShare is the weight of drilled attacks against real normal traffic.
	drillShare = 0.25
	// maxWeight keeps a routine state from taking most of the training time.
	maxWeight = 100
)

// A gathering is the labelled states of one fold.
type gathering struct {
	real, drilled stateSet
	limit         int // on the real states of each label
}

func newGathering(width, limit int) *gathering {
	return &gathering{limit: limit, real: newStateSet(width), drilled: newStateSet(width)}
}

// A stateSet counts the labels of each distinct state. Most traffic is
// routine, and a few states stand for nearly all of it.
type stateSet struct {
	width  int
	index  map[uint64]int // by the state's hash
	states []float32
	rows   []tally
	kinds  []string // what each row is, where it is an attack
	tally
}

type tally struct{ normal, attack int }

func (t *tally) count(label record.Label) {
	if label == record.Attack {
		t.attack++
	} else {
		t.normal++
	}
}

func newStateSet(width int) stateSet {
	return stateSet{width: width, index: map[uint64]int{}}
}

func (s *stateSet) add(state []float32, label record.Label, kind string) {
	var hash uint64
	for _, v := range state {
		hash = (hash ^ hash>>29 + uint64(math.Float32bits(v)) + 1) * 0x9e3779b97f4a7c15
	}
	row, found := s.index[hash]
	if !found {
		row = len(s.rows)
		s.index[hash], s.rows, s.states = row, append(s.rows, tally{}), append(s.states, state...)
		s.kinds = append(s.kinds, kind)
	}
	s.rows[row].count(label)
	s.count(label)
}

// observe gathers the states of the labelled Records.
func (g *gathering) observe(profile *features.Profile, windows []record.Window, random *rand.Rand) {
	keepNormal := float64(g.limit) / float64(count(windows, record.Normal))
	keepAttack := float64(g.limit) / float64(count(windows, record.Attack))
	var state features.State
	for _, w := range windows {
		tracker := features.NewTracker(profile)
		attacked := map[uint64]bool{}
		for i := range w.Records {
			r, label := &w.Records[i], w.Labels[i]
			verdict := policy.Verdict{Finding: tracker.Observe(r, &state)}
			cause := verdict.Finding.Cause
			switch {
			case label == record.Attack && r.Reply && attacked[r.Exchange]:
				// The request tells, and its reply takes the verdict from there.
				delete(attacked, r.Exchange)
			case label == record.Attack:
				if !r.Reply {
					attacked[r.Exchange] = true
				}
				if random.Float64() < keepAttack {
					g.real.add(tracker.Input(&state), label, verdict.Signature())
				}
			case label == record.Normal && !cause.Certain() && random.Float64() < keepNormal:
				g.real.add(tracker.Input(&state), label, verdict.Signature())
			}
		}
	}
}

func (g *gathering) drill(profile *features.Profile, windows []record.Window, states int, random *rand.Rand) {
	features.NewDrillmaster(profile, windows, random, g.drilled.add).Run(states)
}

// combine weighs the folds' states into one experience, and also returns how
// many of them were drilled. It empties the gatherings, to save memory.
func combine(gathered ...*gathering) (e *experience, drilled int) {
	var normal, drilledAttacks, rows int
	for _, g := range gathered {
		normal += g.real.normal
		drilledAttacks += g.drilled.attack
		drilled += g.drilled.attack + g.drilled.normal
		rows += len(g.real.rows) + len(g.drilled.rows)
	}
	e = new(experience)
	e.States = make([]float32, 0, (rows+rows/16)*gathered[0].real.width)
	for _, g := range gathered {
		g.real.each(1, e.add)
		g.drilled.each(drillShare*float32(max(normal, 1))/float32(max(drilledAttacks, 1)), e.add)
		*g = gathering{}
	}
	return e, drilled
}

// each yields the states, weighted.
func (s *stateSet) each(weight float32, yield func([]float32, policy.Example)) {
	for row, t := range s.rows {
		state, each := s.states[row*s.width:][:s.width], min(weight, maxWeight/float32(t.normal+t.attack))
		if t.normal > 0 {
			yield(state, policy.Example{Weight: float32(t.normal) * each})
		}
		if t.attack > 0 {
			yield(state, policy.Example{Attack: s.kinds[row], Weight: float32(t.attack) * each})
		}
	}
}

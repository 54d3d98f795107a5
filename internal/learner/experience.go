package learner

import (
	"hash/maphash"
	"math/rand/v2"

	"icsdqn/agent"
	"icsdqn/features"
	"icsdqn/record"
)

const (
	// maxStates bounds the states of each label in one fold, and with that
	// the memory that training takes.
	maxStates = 120_000
	// A fold has two drilled states for each Record, within these bounds.
	minDrills, maxDrills = 10_000, 60_000
	// drillShare is the weight of drilled attacks against real normal traffic.
	drillShare = 0.25
	// maxWeight keeps a routine state from taking most of the training time.
	maxWeight = 100
)

// A gathering is the labelled states of one fold.
type gathering struct {
	real, drilled stateSet
}

func newGathering(width int) *gathering {
	return &gathering{real: newStateSet(width), drilled: newStateSet(width)}
}

// A stateSet counts the labels of each distinct state. Most traffic is
// routine, and a few states stand for nearly all of it.
type stateSet struct {
	width  int
	seed   maphash.Seed
	index  map[uint64]int // by the state's hash
	states []float32
	rows   []tally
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
	return stateSet{width: width, seed: maphash.MakeSeed(), index: map[uint64]int{}}
}

func (s *stateSet) add(state *features.State, label record.Label) {
	hash := maphash.Comparable(s.seed, state.Bits())
	row, found := s.index[hash]
	if !found {
		row = len(s.rows)
		s.index[hash], s.rows, s.states = row, append(s.rows, tally{}), append(s.states, state[:s.width]...)
	}
	s.rows[row].count(label)
	s.count(label)
}

// observe gathers the states of the labelled Records.
func (g *gathering) observe(profile *features.Profile, windows []record.Window, random *rand.Rand) {
	keepNormal := maxStates / float64(count(windows, record.Normal))
	keepAttack := maxStates / float64(count(windows, record.Attack))
	var state features.State
	for _, w := range windows {
		tracker := features.NewTracker(profile)
		attacked := map[uint64]bool{}
		for i := range w.Records {
			r, label := &w.Records[i], w.Labels[i]
			cause := tracker.Observe(r, &state).Cause
			switch {
			case label == record.Attack && r.Reply && attacked[r.Exchange]:
				// The request tells, and its reply takes the verdict from there.
				delete(attacked, r.Exchange)
			case label == record.Attack:
				if !r.Reply {
					attacked[r.Exchange] = true
				}
				if random.Float64() < keepAttack {
					g.real.add(&state, label)
				}
			case label == record.Normal && !cause.Certain() && random.Float64() < keepNormal:
				g.real.add(&state, label)
			}
		}
	}
}

func (g *gathering) drill(profile *features.Profile, windows []record.Window, random *rand.Rand) {
	states := min(max(2*count(windows, record.Normal), minDrills), maxDrills)
	features.NewDrillmaster(profile, windows, random, g.drilled.add).Run(states)
}

// combine weighs the folds' states into one experience, and also returns how
// many of them were drilled.
func combine(gathered []*gathering) (e *agent.Experience, drilled int) {
	var normal, drilledAttacks, rows int
	for _, g := range gathered {
		normal += g.real.normal
		drilledAttacks += g.drilled.attack
		drilled += g.drilled.attack + g.drilled.normal
		rows += len(g.real.rows) + len(g.drilled.rows)
	}
	width := gathered[0].real.width
	e = &agent.Experience{Width: width, States: make([]float32, 0, (rows+rows/16)*width)}
	for _, g := range gathered {
		g.real.appendTo(e, 1)
		g.drilled.appendTo(e, drillShare*float32(max(normal, 1))/float32(max(drilledAttacks, 1)))
	}
	return e, drilled
}

func (s *stateSet) appendTo(e *agent.Experience, weight float32) {
	for row, t := range s.rows {
		each := min(weight, maxWeight/float32(t.normal+t.attack))
		for attack, n := range [...]int{t.normal, t.attack} {
			if n > 0 {
				e.States = append(e.States, s.states[row*s.width:][:s.width]...)
				e.Attack, e.Weights = append(e.Attack, attack == 1), append(e.Weights, float32(n)*each)
			}
		}
	}
}

package learner

import (
	"math/rand/v2"
	"slices"

	"icsdqn/agent"
	"icsdqn/features"
	"icsdqn/record"
)

// A gathering is the labelled states of one fold.
type gathering struct {
	real, drilled stateSet
}

// A stateSet counts the labels of each distinct state. Most traffic is
// routine, and a few states stand for nearly all of it.
type stateSet struct {
	index map[features.State]int
	rows  []stateRow
	// normal and attack are the totals over all rows.
	normal, attack int
}

type stateRow struct {
	state          features.State
	normal, attack float32
}

const (
	// maxStates bounds the distinct states of one fold, and with that the
	// memory that training takes.
	maxStates = 120_000
	// A fold has as many drilled states as Records, within these bounds.
	minDrills, maxDrills = 10_000, 60_000
)

func (s *stateSet) add(state *features.State, label record.Label) {
	i, found := s.index[*state]
	if !found {
		if s.index == nil {
			s.index = map[features.State]int{}
		}
		i = len(s.rows)
		s.index[*state] = i
		s.rows = append(s.rows, stateRow{state: *state})
	}
	if label == record.Attack {
		s.rows[i].attack++
		s.attack++
	} else {
		s.rows[i].normal++
		s.normal++
	}
}

func gather(profile *features.Profile, windows []record.Window, random *rand.Rand) *gathering {
	g := new(gathering)
	records := count(windows, record.Normal)
	keepNormal := float64(maxStates) / float64(records)
	keepAttack := float64(maxStates) / float64(count(windows, record.Attack))
	var state features.State
	for _, w := range windows {
		tracker := features.NewTracker(profile)
		attacked := map[uint64]bool{}
		for i := range w.Records {
			r, label := &w.Records[i], w.Labels[i]
			cause := tracker.Observe(r, &state).Cause
			switch {
			case label == record.Attack && r.Reply && attacked[r.Exchange]:
				// The request tells; a reply takes its verdict from there.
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
	features.NewDrillmaster(profile, windows, random, g.drilled.add).Run(min(max(2*records, minDrills), maxDrills))
	g.real.index, g.drilled.index = nil, nil
	return g
}

func anyDrilled(gathered []*gathering) bool {
	return slices.ContainsFunc(gathered, func(g *gathering) bool { return g.drilled.attack > 0 })
}

var (
	// DrillShare is the weight of drilled attacks against real normal traffic.
	DrillShare, LabelledDrillShare = 0.15, 0.03
	// maxWeight keeps a routine state from taking most of the training time.
	maxWeight float32 = 100
)

// combine weighs the folds' states into one experience, and also returns how
// many of them were drilled.
func combine(gathered []*gathering, width int) (e *agent.Experience, drilled int) {
	var normal, attacks, drilledAttacks, rows int
	for _, g := range gathered {
		normal, attacks, drilledAttacks = normal+g.real.normal, attacks+g.real.attack, drilledAttacks+g.drilled.attack
		drilled += g.drilled.attack + g.drilled.normal
		rows += len(g.real.rows) + len(g.drilled.rows)
	}
	share := DrillShare
	if attacks*100 > normal {
		share = LabelledDrillShare // real attacks say more
	}
	drillWeight := float32(share * float64(max(normal, 1)) / float64(max(drilledAttacks, 1)))

	e = &agent.Experience{Width: width, States: make([]float32, 0, rows*width*21/20)}
	add := func(row *stateRow, attack bool, weight float32) {
		if weight > 0 {
			e.States = append(e.States, row.state[:width]...)
			e.Attack, e.Weights = append(e.Attack, attack), append(e.Weights, weight)
		}
	}
	addSet := func(set *stateSet, weight float32) {
		for i := range set.rows {
			row := &set.rows[i]
			scale := min(weight, maxWeight/(row.normal+row.attack))
			add(row, false, row.normal*scale)
			add(row, true, row.attack*scale)
		}
	}
	for _, g := range gathered {
		addSet(&g.real, 1)
		addSet(&g.drilled, drillWeight)
	}
	return e, drilled
}

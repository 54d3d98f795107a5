package statemonitor

import (
	"context"
	"slices"
)

// A Baseline is a classifier that the paper compares its hierarchy with: one
// machine for each pair of states, all with the same Params, and a vote.
type Baseline struct {
	Params
	model    *Model
	pairs    []Split
	machines []*SVM
}

// Baselines trains, on the model's features, the paper's "SVM", with libsvm's
// default Params, and its "PSO-SVM". The runs should be the model's own.
func (m *Model) Baselines(ctx context.Context, runs []Run, search Search) (plain, tuned *Baseline, err error) {
	set, err := m.newTrainingSet(runs)
	if err != nil {
		return nil, nil, err
	}
	fit, score := holdOut(set.examples)
	best, err := search.minimise(ctx, func(p Params) float64 {
		b, wrong := m.fitBaseline(fit, p), 0
		for _, e := range score {
			if b.classify(e.features) != e.state {
				wrong++
			}
		}
		return float64(wrong)
	}, search.counter(1))
	if err != nil {
		return nil, nil, err
	}
	examples := atMost(finalExamples, set.examples)
	return m.fitBaseline(examples, Params{C: 1, Gamma: 1 / float64(featureCount(m.Joints()))}), m.fitBaseline(examples, best), nil
}

func (m *Model) fitBaseline(examples []example, p Params) *Baseline {
	b := &Baseline{Params: p, model: m}
	for left := State(1); m.task.Has(left); left++ {
		for right := left + 1; m.task.Has(right); right++ {
			pair := Split{[]State{left}, []State{right}}
			b.pairs = append(b.pairs, pair)
			b.machines = append(b.machines, pair.fit(pair.examples(examples), p))
		}
	}
	return b
}

func (b *Baseline) classify(features []float32) State {
	var votes [MaxStates + 1]int
	for i, pair := range b.pairs {
		if b.machines[i].Positive(features) {
			votes[pair.Left[0]]++
		} else {
			votes[pair.Right[0]]++
		}
	}
	return State(slices.Index(votes[:], slices.Max(votes[:])))
}

// Classify returns the state of each sample of a recording.
func (b *Baseline) Classify(samples []Sample) []State {
	states := make([]State, len(samples))
	for i, features := range b.model.featuresOf(samples) {
		states[i] = b.classify(features)
	}
	return states
}

package agent

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// A Candidate is one point of a grid, and how it did on validation data.
type Candidate struct {
	Design       Design  `json:"network"`
	LearningRate float64 `json:"learning_rate"`
	WeightDecay  float64 `json:"weight_decay"`
	Marks
}

// Candidates are the results of a Search, the best F1 first.
type Candidates []Candidate

// Best returns s with the winner's choices.
func (c Candidates) Best(s Settings) Settings { return c[0].apply(s) }

func (c Candidate) apply(s Settings) Settings {
	s.Design, s.LearningRate, s.WeightDecay = c.Design, c.LearningRate, c.WeightDecay
	return s
}

// grid varies what the kind's paper varies or leaves open.
func grid(s Settings) (all Candidates) {
	add := func(d Design, rate, decay float64) {
		all = append(all, Candidate{Design: d.filled(), LearningRate: rate, WeightDecay: decay})
	}
	if s.Design.Kind == MHASConv {
		for _, layers := range []uint32{2, 1, 3} {
			for _, kernel := range []uint32{3, 5} {
				for _, heads := range []uint32{4, 2} {
					add(Design{Kind: MHASConv, Layers: layers, Kernel: kernel, Heads: heads}, s.LearningRate, s.WeightDecay)
				}
			}
		}
		return all
	}
	for _, rate := range []float64{s.LearningRate, s.LearningRate / 2, s.LearningRate * 2} {
		for _, factor := range []float64{1, 0.5, 1.5} {
			if d := s.Design.filled(); d.Kind == MLP {
				add(d, rate, s.WeightDecay*factor)
			} else {
				add(Design{Kind: d.Kind, Units: uint32(float64(d.Units) * factor)}, rate, s.WeightDecay)
			}
		}
	}
	return all
}

// Search has try train each point of the grid for base's kind of network, with
// a third of the steps, and test it on validation data. It uses every core.
// Of equals, the usual settings win.
func Search(ctx context.Context, base Settings, progress func(done, total int), try func(context.Context, Settings) (Confusion, error)) (Candidates, error) {
	all := grid(base)
	base.Steps = (base.Steps + 2) / 3
	var done atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range all {
		group.Go(func() error {
			confusion, err := try(ctx, all[i].apply(base))
			all[i].Marks = confusion.Overall()
			progress(int(done.Add(1)), len(all))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	slices.SortStableFunc(all, func(a, b Candidate) int { return cmp.Compare(b.F1, a.F1) })
	return all, nil
}

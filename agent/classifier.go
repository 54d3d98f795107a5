package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
)

// A Column is one input of a classifier. The knots of all columns are numbered
// in one run from 0, and a column's value is a place among its own knots.
type Column struct {
	Knots int
	// Ordered is set for a number, whose value may lie between two knots, and
	// not for a category.
	Ordered bool
}

// Examples are the labelled rows that a classifier learns from.
type Examples struct {
	Columns []Column
	Values  []float32 // row-major
	Classes int
	Labels  []int // each row's class, from 0
}

// Fit trains a network as a plain classifier, by cross-entropy. Of the settings
// it takes the design, the seed and those of the optimiser. A Round's Reward
// is +1 for a right answer and -1 for a wrong one. Progress may be nil.
func Fit(ctx context.Context, e *Examples, s Settings, progress func(done, total int)) (*Network, []Round, error) {
	shape := shape{Design: s.Design.filled(), Inputs: uint32(len(e.Columns)), Outputs: uint32(e.Classes)}
	for _, c := range e.Columns {
		shape.Knots += uint32(c.Knots)
	}
	if err := errors.Join(s.validate(), shape.validate(), e.validate(shape)); err != nil {
		return nil, nil, err
	}
	random := rand.New(rand.NewPCG(s.Seed, 0))
	network := randomNetwork(shape, random)
	network.stages()[0].(*embedding).randomize(e.Columns, random)
	l, err := newLearner(network, s.BatchSize, s.WeightDecay)
	if err != nil {
		return nil, nil, err
	}

	var deck []int
	return network.descend(s.Steps, progress, func(first, end int) (Round, error) {
		round, steps := Round{Step: end}, float64(end-first)
		for step := first; step < end && ctx.Err() == nil; step++ {
			clear(l.targets)
			for i := range s.BatchSize {
				if len(deck) == 0 {
					deck = random.Perm(len(e.Labels))
				}
				e.deal(part(l.states, i, len(e.Columns)), deck[0], random)
				l.targets[i*e.Classes+e.Labels[deck[0]]], deck = 1, deck[1:]
			}
			loss, err := l.step(s.rate(step))
			if err != nil {
				return round, err
			}
			round.Loss += loss / steps
			round.Reward += l.reward(e.Classes) / steps
		}
		return round, ctx.Err()
	})
}

func (e *Examples) validate(s shape) error {
	switch {
	case len(e.Labels) == 0 || s.Knots == 0:
		return errors.New("there are no rows to train on")
	case len(e.Values) != len(e.Labels)*len(e.Columns):
		return fmt.Errorf("%d values are not %d rows of %d columns", len(e.Values), len(e.Labels), len(e.Columns))
	case slices.Min(e.Labels) < 0 || slices.Max(e.Labels) >= e.Classes:
		return fmt.Errorf("a label is not one of the %d classes", e.Classes)
	case slices.ContainsFunc(e.Values, func(v float32) bool { return !(v >= 0 && v < float32(s.Knots)) }):
		return errors.New("a value is not a place among the knots")
	}
	return nil
}

// Rows are blurred as they are dealt, or the network would learn them by heart.
const (
	// swapShare of the values are taken from another row.
	swapShare = 0.03
	// A number moves by up to jitterShare of its knots. One that lies on a knot
	// stays: it is a common value, which may mean something of its own.
	jitterShare = 0.04
)

// deal copies a row into a batch.
func (e *Examples) deal(to []float32, row int, random *rand.Rand) {
	copy(to, part(e.Values, row, len(to)))
	var first float32
	for i, c := range e.Columns {
		knots := float32(c.Knots)
		if v := to[i]; v != float32(int(v)) {
			to[i] = min(max(v+jitterShare*knots*(random.Float32()-random.Float32()), first), first+knots-1)
		}
		first += knots
	}
	for swaps := swapShare * float64(len(to)); random.Float64() < swaps/(1+swaps); {
		i := random.IntN(len(to))
		to[i] = e.Values[random.IntN(len(e.Labels))*len(to)+i]
	}
}

// reward is the mean over the last batch of +1 where the likeliest class was
// the target, and -1 elsewhere.
func (l *learner) reward(classes int) float64 {
	odds, right := floats(valueOf(l.q)), 0
	rows := len(odds) / classes
	for i := range rows {
		row := part(odds, i, classes)
		if best := slices.Index(row, slices.Max(row)); best >= 0 && l.targets[i*classes+best] > 0 {
			right++
		}
	}
	return float64(2*right-rows) / float64(rows)
}

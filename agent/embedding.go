package agent

import (
	"math/rand/v2"

	"icsdqn/internal/kernel"
)

// embedding gives each column of a table's row a learned vector. An input is a
// place in one list of knots: a category's own knot, or for a number somewhere
// between two, whose vectors it blends.
type embedding struct {
	columns, padded int
	knots           linear
}

func newEmbedding(columns, knots, padded int) *embedding {
	return &embedding{columns: columns, padded: padded, knots: unbiased(knots, embeddingWidth)}
}

func (e *embedding) layers() []*linear { return []*linear{&e.knots} }
func (e *embedding) outputs() int      { return e.padded }

// randomize starts a number's knots along a line, as plain scaling would have
// them, and categories apart.
func (e *embedding) randomize(columns []Column, random *rand.Rand) {
	weights := e.knots.Weights
	for _, c := range columns {
		for j := range embeddingWidth {
			slope, noise := random.NormFloat64(), 0.05
			if !c.Ordered {
				slope, noise = 0, 0.3
			}
			for knot := range c.Knots {
				place := float64(knot)/float64(max(c.Knots-1, 1)) - 0.5
				weights[knot*embeddingWidth+j] = float32(slope*place + noise*random.NormFloat64())
			}
		}
		weights = weights[c.Knots*embeddingWidth:]
	}
}

// each yields, for every input, its vector in y, the vectors in table of the
// knots on either side, and how far it is from the first to the second.
func (e *embedding) each(y, x, table []float32, yield func(y, below, above []float32, share float32)) {
	const n = embeddingWidth
	last := e.knots.Inputs - 2
	for row := range len(x) / e.columns {
		vectors := part(y, row, e.padded)
		for column, place := range part(x, row, e.columns) {
			knot := min(max(int(place), 0), last)
			yield(part(vectors, column, n), part(table, knot, n), part(table, knot+1, n), place-float32(knot))
		}
	}
}

func (e *embedding) forward(y, x []float32) {
	e.each(y, x, e.knots.Weights, func(y, below, above []float32, share float32) {
		kernel.Mix(y, 1-share, below, share, above)
	})
}

func (e *embedding) backward(_, dw, dy, x, _ []float32) {
	clear(dw)
	e.each(dy, x, dw, func(dy, below, above []float32, share float32) {
		kernel.Mix(below, 1, below, 1-share, dy)
		if share != 0 {
			kernel.Mix(above, 1, above, share, dy)
		}
	})
}

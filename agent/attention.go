package agent

import (
	"math"

	"icsdqn/internal/kernel"
)

// attention adds multi-head self-attention to a sequence. A head's weights are
// softmax(Q·Kᵀ/√d), with the root that the MHA-SConv paper's equation 7 lacks.
type attention struct {
	steps, width, heads     int
	query, key, value, join linear

	q, k, v, shares, mixed []float32 // shares is by row, head, query and key

	turned, dq, dk, dv, dShares, dMixed []float32
}

func newAttention(steps, width, heads int) *attention {
	square := unbiased(width, width)
	return &attention{steps: steps, width: width, heads: heads, query: square, key: square, value: square, join: square}
}

func (a *attention) layers() []*linear { return []*linear{&a.query, &a.key, &a.value, &a.join} }
func (a *attention) outputs() int      { return a.steps * a.width }
func (a *attention) scale() float32    { return float32(1 / math.Sqrt(float64(a.width/a.heads))) }

// compare sets each head's matrix to the dot products of the steps of left
// with those of right.
func (a *attention) compare(matrices, left, right []float32) {
	steps, depth := a.steps, a.width/a.heads
	turned := sized(&a.turned, a.outputs())
	for row := range len(left) / len(turned) {
		kernel.Transpose(turned, part(right, row, len(turned)), a.width)
		for head := range a.heads {
			own := kernel.View{Values: left[row*len(turned)+head*depth:], Row: a.width, Column: 1}
			kernel.Multiply(part(matrices, row*a.heads+head, steps*steps), own, turned[head*depth*steps:], steps, depth, steps, steps)
		}
	}
}

// blend sets each head's part of y to its matrix, or the transpose, times its
// part of x.
func (a *attention) blend(y, matrices, x []float32, transposed bool) {
	steps, depth := a.steps, a.width/a.heads
	matrix := kernel.View{Row: steps, Column: 1}
	if transposed {
		matrix.Row, matrix.Column = 1, steps
	}
	for row := range len(x) / a.outputs() {
		for head := range a.heads {
			first := row*a.outputs() + head*depth
			matrix.Values = part(matrices, row*a.heads+head, steps*steps)
			kernel.Multiply(y[first:], matrix, x[first:], steps, steps, depth, a.width)
		}
	}
}

func (a *attention) forward(y, x []float32) {
	n := len(x)
	a.query.apply(sized(&a.q, n), x)
	a.key.apply(sized(&a.k, n), x)
	a.value.apply(sized(&a.v, n), x)
	a.compare(sized(&a.shares, n/a.width*a.heads*a.steps), a.q, a.k)
	kernel.Softmax(a.shares, a.steps, a.scale())
	a.blend(sized(&a.mixed, n), a.shares, a.v, false)
	a.join.apply(y, a.mixed)
	kernel.Add(y, x)
}

func (a *attention) backward(dx, dw, dy, x, _ []float32) {
	n, scale := len(x), a.scale()
	a.join.descend(sized(&a.dMixed, n), dw, dy, a.mixed)
	a.blend(sized(&a.dv, n), a.shares, a.dMixed, true)
	a.compare(sized(&a.dShares, len(a.shares)), a.dMixed, a.v)
	for i := range len(a.shares) / a.steps {
		shares, d := part(a.shares, i, a.steps), part(a.dShares, i, a.steps)
		var mean float32
		for j, share := range shares {
			mean += share * d[j]
		}
		for j, share := range shares {
			d[j] = scale * share * (d[j] - mean)
		}
	}
	a.blend(sized(&a.dq, n), a.dShares, a.k, false)
	a.blend(sized(&a.dk, n), a.dShares, a.q, true)

	copy(dx, dy)
	term := a.dMixed // free by now
	for i, l := range [...]*linear{&a.query, &a.key, &a.value} {
		l.descend(term, dw, [...][]float32{a.dq, a.dk, a.dv}[i], x)
		kernel.Add(dx, term)
	}
}

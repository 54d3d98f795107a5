package agent

import "icsdqn/internal/kernel"

// convolution is a one-dimensional convolution and a ReLU. Zeros beyond the
// ends keep the sequence as long as it was.
type convolution struct {
	steps, width, taps int
	filters            *dense
	patches, dPatches  []float32 // each step's inputs, side by side
}

func newConvolution(steps, width, filters, taps int) *convolution {
	return &convolution{steps: steps, width: width, taps: taps, filters: newDense(taps*width, filters, true)}
}

func (c *convolution) layers() []*linear { return c.filters.layers() }
func (c *convolution) outputs() int      { return c.steps * c.filters.Outputs }

// overlap pairs the part of each patch that lies within its sequence with the
// same part of x.
func (c *convolution) overlap(patches, x []float32, pair func(patch, x []float32)) {
	for step := range len(x) / c.width {
		t := step % c.steps
		before, after := min(c.taps/2, t), min((c.taps-1)/2, c.steps-1-t)
		n := (before + 1 + after) * c.width
		pair(patches[(step*c.taps+c.taps/2-before)*c.width:][:n], x[(step-before)*c.width:][:n])
	}
}

func (c *convolution) forward(y, x []float32) {
	// What lies beyond the ends is never written, and stays zero.
	c.overlap(sized(&c.patches, len(x)*c.taps), x, func(patch, x []float32) { copy(patch, x) })
	c.filters.forward(y, c.patches)
}

func (c *convolution) backward(dx, dw, dy, _, y []float32) {
	c.filters.backward(sized(&c.dPatches, len(dx)*c.taps), dw, dy, c.patches, y)
	clear(dx)
	c.overlap(c.dPatches, dx, func(patch, dx []float32) { kernel.Add(dx, patch) })
}

// pooling keeps the larger of each two steps. An odd last step stands alone.
type pooling struct{ steps, width int }

func (p *pooling) layers() []*linear { return nil }
func (p *pooling) outputs() int      { return (p.steps + 1) / 2 * p.width }

// pairs yields each step of y, and the steps of x that it is taken from.
func (p *pooling) pairs(y []float32, yield func(to, first, second int)) {
	half := (p.steps + 1) / 2
	for row := range len(y) / p.outputs() {
		for t := range half {
			yield(row*half+t, row*p.steps+2*t, row*p.steps+min(2*t+1, p.steps-1))
		}
	}
}

func (p *pooling) forward(y, x []float32) {
	p.pairs(y, func(to, first, second int) {
		kernel.Larger(part(y, to, p.width), part(x, first, p.width), part(x, second, p.width))
	})
}

func (p *pooling) backward(dx, _, dy, x, y []float32) {
	n := p.width
	p.pairs(y, func(to, first, second int) {
		if first == second {
			copy(part(dx, first, n), part(dy, to, n))
		} else {
			kernel.Route(part(dx, first, n), part(dx, second, n), part(dy, to, n), part(x, first, n), part(x, second, n))
		}
	})
}

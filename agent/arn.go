package agent

import (
	"math"

	"icsdqn/internal/kernel"
)

// arn runs the associative recurrent cell over a sequence, and puts out its
// last hidden state. With X = x·Wx and g = h·Wh (the paper's equations 11 and
// 12), single attention (5 to 10) and the update (15) come to
//
//	a = sigmoid(g·Wq ⋅ (g-X)·Wk / √d)
//	h = (a*g + (1-a)*X)·Wv + X
//
// because a softmax of two is a sigmoid of their difference, and Wk and Wv are
// linear. That takes four square products a step where the paper counts seven.
type arn struct {
	steps, units                     int
	input, hidden, query, key, value linear

	projected []float32 // X, by row and then step
	trace     []arnStep

	dProjected, dh, dMixed, dq, dk, dGap, dg []float32
}

// An arnStep holds one step's values for the whole batch.
type arnStep struct{ g, gap, q, k, a, mixed, h []float32 }

func newARN(steps, width, units int) *arn {
	square := unbiased(units, units)
	return &arn{
		steps: steps, units: units, trace: make([]arnStep, steps),
		input: unbiased(width, units), hidden: square, query: square, key: square, value: square,
	}
}

func (c *arn) layers() []*linear { return []*linear{&c.input, &c.hidden, &c.query, &c.key, &c.value} }
func (c *arn) outputs() int      { return c.units }
func (c *arn) scale() float32    { return float32(1 / math.Sqrt(float64(c.units))) }

// remember starts Wv near the identity, and Wh near a shift by one unit. With
// random weights little of a window's start reaches its end, and without the
// shift the steps add up to one sum, in which their order is lost.
func (c *arn) remember() {
	h, v := c.hidden.Weights, c.value.Weights
	kernel.Scale(h, 0.2, h)
	kernel.Scale(v, 0.2, v)
	for i := range c.units {
		h[i*c.units+(i+1)%c.units]++
		v[i*c.units+i]++
	}
}

func (c *arn) forward(y, x []float32) {
	n, size, scale := c.units, len(y), c.scale()
	rows := size / n
	c.input.apply(sized(&c.projected, size*c.steps), x)
	for t := range c.trace {
		s := &c.trace[t]
		g, gap, a, mixed := sized(&s.g, size), sized(&s.gap, size), sized(&s.a, rows), sized(&s.mixed, size)
		if t == 0 { // h is zero, and so is the query
			clear(g)
			for i := range a {
				a[i] = 0.5
			}
		} else {
			c.hidden.apply(g, c.trace[t-1].h)
			for i := range rows {
				kernel.Mix(part(gap, i, n), 1, part(g, i, n), -1, part(c.projected, i*c.steps+t, n))
			}
			c.query.apply(sized(&s.q, size), g)
			c.key.apply(sized(&s.k, size), gap)
			for i := range a {
				a[i] = scale * kernel.Dot(part(s.q, i, n), part(s.k, i, n))
			}
			kernel.Sigmoid(a)
		}
		for i := range rows {
			kernel.Mix(part(mixed, i, n), a[i], part(g, i, n), 1-a[i], part(c.projected, i*c.steps+t, n))
		}
		c.value.apply(sized(&s.h, size), mixed)
		for i := range rows {
			kernel.Add(part(s.h, i, n), part(c.projected, i*c.steps+t, n))
		}
	}
	copy(y, c.trace[c.steps-1].h)
}

func (c *arn) backward(dx, dw, dy, x, _ []float32) {
	n, size, scale := c.units, len(dy), c.scale()
	dProjected, dh, dMixed := sized(&c.dProjected, size*c.steps), sized(&c.dh, size), sized(&c.dMixed, size)
	dq, dk, dGap, dg := sized(&c.dq, size), sized(&c.dk, size), sized(&c.dGap, size), sized(&c.dg, size)
	for _, l := range [...]*linear{&c.hidden, &c.query, &c.key, &c.value} {
		l.turn()
	}
	clear(dw)
	copy(dh, dy)
	for t := c.steps - 1; t >= 0; t-- {
		s := &c.trace[t]
		c.value.addGradient(dw, s.mixed, dh)
		c.value.back.Forward(dMixed, dh)
		for i, a := range s.a {
			kernel.Mix(part(dProjected, i*c.steps+t, n), 1, part(dh, i, n), 1-a, part(dMixed, i, n))
		}
		if t == 0 {
			break
		}
		for i, a := range s.a {
			dScore := scale * a * (1 - a) * kernel.Dot(part(dMixed, i, n), part(s.gap, i, n))
			kernel.Scale(part(dq, i, n), dScore, part(s.k, i, n))
			kernel.Scale(part(dk, i, n), dScore, part(s.q, i, n))
		}
		c.query.addGradient(dw, s.g, dq)
		c.key.addGradient(dw, s.gap, dk)
		c.query.back.Forward(dg, dq)
		c.key.back.Forward(dGap, dk)
		kernel.Add(dg, dGap)
		for i, a := range s.a {
			dX := part(dProjected, i*c.steps+t, n)
			kernel.Mix(dX, 1, dX, -1, part(dGap, i, n))
			kernel.Mix(part(dg, i, n), 1, part(dg, i, n), a, part(dMixed, i, n))
		}
		c.hidden.addGradient(dw, c.trace[t-1].h, dg)
		c.hidden.back.Forward(dh, dg)
	}
	c.input.descend(dx, dw, dProjected, x)
}

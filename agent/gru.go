package agent

import "icsdqn/internal/kernel"

// gru runs a gated recurrent unit over a sequence, and puts out its last hidden
// state. It follows the ARN paper's equations 1 to 4, with a bias:
//
//	r, z = sigmoid([h, x]·W)
//	c = tanh([r*h, x]·Wc)
//	h = z*c + (1-z)*h
type gru struct {
	steps, units            int
	input, gates, candidate linear

	projected []float32 // x's share of r, z and c, by row and then step
	trace     []gruStep

	dProjected, dh, dGates, dc, dReset []float32
}

// A gruStep holds one step's values for the whole batch.
type gruStep struct{ before, gates, reset, c []float32 }

func newGRU(steps, width, units int) *gru {
	return &gru{
		steps: steps, units: units, trace: make([]gruStep, steps),
		input: biased(width, 3*units), gates: unbiased(units, 2*units), candidate: unbiased(units, units),
	}
}

func (u *gru) layers() []*linear { return []*linear{&u.input, &u.gates, &u.candidate} }
func (u *gru) outputs() int      { return u.units }

func (u *gru) forward(h, x []float32) {
	n, size := u.units, len(h)
	rows := size / n
	u.input.apply(sized(&u.projected, 3*size*u.steps), x)
	clear(h)
	for t := range u.trace {
		s := &u.trace[t]
		gates, reset, c := sized(&s.gates, 2*size), sized(&s.reset, size), sized(&s.c, size)
		copy(sized(&s.before, size), h)
		if t == 0 { // h is zero
			clear(gates)
			clear(c)
		} else {
			u.gates.apply(gates, h)
		}
		for i := range rows {
			kernel.Add(part(gates, i, 2*n), part(u.projected, i*u.steps+t, 3*n))
		}
		kernel.Sigmoid(gates)
		if t > 0 {
			for i := range rows {
				r, h, reset := part(gates, 2*i, n), part(h, i, n), part(reset, i, n)
				for j := range reset {
					reset[j] = r[j] * h[j]
				}
			}
			u.candidate.apply(c, reset)
		}
		for i := range rows {
			kernel.Add(part(c, i, n), part(u.projected, i*u.steps+t, 3*n)[2*n:])
		}
		kernel.Tanh(c)
		for i := range rows {
			z, c, h := part(gates, 2*i+1, n), part(c, i, n), part(h, i, n)
			for j := range h {
				h[j] += z[j] * (c[j] - h[j])
			}
		}
	}
}

func (u *gru) backward(dx, dw, dy, x, _ []float32) {
	n, size := u.units, len(dy)
	rows := size / n
	dProjected, dh, dGates := sized(&u.dProjected, 3*size*u.steps), sized(&u.dh, size), sized(&u.dGates, 2*size)
	dc, dReset := sized(&u.dc, size), sized(&u.dReset, size)
	u.gates.turn()
	u.candidate.turn()
	clear(dw)
	copy(dh, dy)
	for t := u.steps - 1; t >= 0; t-- {
		s := &u.trace[t]
		for i := range rows {
			z, c, h := part(s.gates, 2*i+1, n), part(s.c, i, n), part(s.before, i, n)
			dz, dc, dh := part(dGates, 2*i+1, n), part(dc, i, n), part(dh, i, n)
			for j, d := range dh {
				taken := d * z[j]
				dc[j], dz[j], dh[j] = taken*(1-c[j]*c[j]), taken*(1-z[j])*(c[j]-h[j]), d-taken
			}
		}
		if t > 0 {
			u.candidate.addGradient(dw, s.reset, dc)
			u.candidate.back.Forward(dReset, dc)
		}
		for i := range rows {
			r, h := part(s.gates, 2*i, n), part(s.before, i, n)
			dr, dReset, dh := part(dGates, 2*i, n), part(dReset, i, n), part(dh, i, n)
			for j, d := range dReset { // stale at step 0, where h is zero
				kept := d * r[j]
				dr[j], dh[j] = kept*(1-r[j])*h[j], dh[j]+kept
			}
			all := part(dProjected, i*u.steps+t, 3*n)
			copy(all, part(dGates, i, 2*n))
			copy(all[2*n:], part(dc, i, n))
		}
		if t > 0 {
			u.gates.addGradient(dw, s.before, dGates)
			u.gates.back.Forward(dReset, dGates)
			kernel.Add(dh, dReset)
		}
	}
	u.input.descend(dx, dw, dProjected, x)
}

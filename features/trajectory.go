package features

import (
	"iter"
	"math"

	"icsdqn/record"
)

// A Trajectory is sampled so fast that its thousands of values are a few
// movements. They say little about where the next movement ends, and much
// about how far one sample lies from the last.
const (
	// trajectoryMargin is the share of its span allowed beyond each end.
	trajectoryMargin = 0.5
	// A command has jumped when it moves this many big steps at once. A reading
	// gets twice as many, since replies go missing.
	jumpSteps = 4
	// jumpFloor is the share of its span that is never a jump.
	jumpFloor = 0.002
)

// stream adapts what was concluded about a point to a process image, or to a
// point that the engineer calls a trajectory.
func (s *pointStudy) stream(p *Point, id BlockID, options Options) {
	if id.Table == record.WorkingCounters {
		p.Low, p.High, p.Habits = p.Min, p.Max, nil
		return
	}
	bigStep := max(s.steps.quantile(0.99), s.longestStep/2)
	streamed := id.Table.Cyclic() && p.Kind == Analog && (!id.Written || !p.sedate() || bigStep <= p.span()/16)
	if declared := p.Declared != nil && p.Declared.Trajectory && id.Written; p.Changes < habitEvidence || !streamed && !declared {
		return
	}
	margin := trajectoryMargin * p.span()
	if !id.Written {
		margin = max(p.span(), -p.Min, p.Max) * options.DriftBound
		if p.Min >= 0 && p.Max <= math.MaxUint8 {
			bigStep = math.MaxUint8 // it may be one byte of something wider, and wrap
		}
	}
	p.Kind, p.Habits, p.BigStep, p.Low, p.High = Trajectory, nil, bigStep, p.Min-margin, p.Max+margin
}

// glide takes a Trajectory's next value. In normal motion it adds nothing to
// the state, and that is all that it costs.
func (h *history) glide(p *Point, v float64, m *moment, state *State, finding *Finding) {
	reach := jumpSteps*p.BigStep*m.stride + jumpFloor*p.span()
	g := writtenAnalog
	if !m.written {
		reach, g = 2*reach, readAnalog
	}
	before, moved := h.last, math.Abs(v-h.last)
	jumped, breach := h.seen && !m.paused && moved > reach, !p.withinLimits(v)
	h.seen, h.last, h.breach, h.signals[leap] = true, v, breach, 0
	if !jumped && !breach {
		return
	}
	if jumped {
		h.signals[leap] = 0.5 + logScale(moved/reach-1, 4)/2
	}
	state.pool(g, &signals{outside: flag(breach), leap: h.signals[leap], away: h.signals[leap]})
	finding.note(Finding{Cause: h.cause(), Point: p, Value: v, Against: before})
}

func (t target) gliding() bool { return t.Kind == Trajectory }

// jump moves a trajectory aside, by anything from a few steps to its whole span.
func jump(t target, _ float64) forgery {
	by := t.signed(jumpSteps*t.BigStep, max(t.span(), 4*jumpSteps*t.BigStep))
	return func(_ int, real float64) float64 { return real + by }
}

// rejoins reports whether a Record is only remarkable because a drill has
// ended, and its trajectory has jumped back.
func (f Finding) rejoins() bool { return f.Cause == Jumped && f.Point.Kind == Trajectory }

// Suspects yields the addresses of the points that give cause for doubt in the
// Record that was last observed. A Finding names only the most telling.
func (t *Tracker) Suspects(r *record.Record, f Finding) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		_, op := t.lookUp(r, new(Finding))
		if op == nil || f.Point == nil {
			return
		}
		side := &op.sides[int(flag(r.Reply))]
		for i := side.from; i < side.to; i++ {
			p, h := &side.block.Points[i], &side.histories[i]
			if (p == f.Point || p == f.Other || h.breach || h.cause() == f.Cause) && !yield(p.Address) {
				return
			}
		}
	}
}

// Read returns the value that a Record gives the point, and whether it gives
// one. Where it holds only half of the value, the other half is that of previous.
func (e Encoding) Read(r *record.Record, previous float64) (float64, bool) {
	if span := r.Span(); hasValues(r) && e.Address < span.End() && e.end() > span.Start {
		return e.read(span, r.Values, previous), true
	}
	return previous, false
}

package features

import "math"

const (
	// memory is the number of samples for which a change stays in the state.
	memory = 48
	// A value that was reached by a leap is trusted after this many calm
	// samples, and a reading outside its range after that many.
	trustAfter = 12
	adaptAfter = 100
	// surprising is the Surprise from which a new value is a cause for doubt.
	surprising = 0.75
)

// A history is the recent past of one point, as one client has seen it.
type history struct {
	seen   bool
	breach bool // the last value broke the limits
	last   float64
	held   int // samples since the value changed

	// anchor is the last value that gave no cause for doubt. An attack takes
	// a point away from it, and the point returns when the attack ends.
	anchor float64
	away   int // samples since then
	calm   int // samples since the last leap or odd value
	steady int // the same, not counting being outside the range
	strays int // readings in a row that were off the grid

	// low and high are the range, which follows a drifting reading as far as
	// slack, which time replenishes, pays for.
	low, high, slack float64

	signals signals
}

// A moment is what a point's history needs to know about the Record.
type moment struct {
	written bool
	elapsed float64 // seconds since the operation last carried values
	paused  bool    // too long for the last value to say much about this one
	hurried bool    // much sooner than usual
	// stride is how many usual intervals that is, and at least 1. A value
	// moves further in a longer time.
	stride  float64
	offBeat float32
}

// idle reports whether v leaves the history with nothing to say.
func (h *history) idle(p *Point, v float64) bool {
	return same(v, h.last) && h.seen && !h.breach &&
		(p.Habits == nil || h.held >= memory && h.away == 0 && p.Habits.LongestHold == 0)
}

// checkLimits notes whether v breaks the point's limits. A counter outgrows
// any learned limit, so it only has to go on counting.
func (h *history) checkLimits(p *Point, v float64, m moment) {
	switch {
	case p.withinLimits(v):
		h.breach = false
	case p.Kind != Counter || p.Declared.limited() || exoticOf(v) != 0:
		h.breach = true
	case !h.seen || m.paused && !m.written:
		h.breach = false // it has gone on counting unseen
	case !same(v, h.last):
		rise := p.advance(h.last, v)
		h.breach = rise < 0 || rise > 16*p.BigStep*m.stride
	}
}

// follow takes the point's next value, and brings the signals up to date.
func (h *history) follow(p *Point, v float64, m moment) {
	h.checkLimits(p, v, m)
	if p.Habits == nil {
		h.signals[outside] = flag(h.breach)
	} else {
		if !h.seen || m.paused {
			h.restart(p, v)
		}
		h.compare(p, v, m)
	}
	h.seen, h.last = true, v
}

// restart forgets how the point has been moving, but not how far it drifted.
func (h *history) restart(p *Point, v float64) {
	if !h.seen {
		// Nothing says how long ago the range was learned.
		h.low, h.high, h.slack = p.Min, p.Max, math.MaxFloat64
		h.anchor = p.Min
	}
	if p.withinLimits(v) && exoticOf(v) == 0 && !p.Habits.Grid.off(v) {
		h.anchor = v
	}
	h.last, h.held, h.away, h.calm, h.steady = v, memory, 0, 0, 0
	h.signals = signals{}
}

func (h *Habits) frozenAfter() int { return 4*h.LongestHold + 2*memory }

// distance is |a-b| less the leeway, and huge if either is not a number.
func (h *Habits) distance(a, b float64) float64 {
	d := math.Abs(a - b)
	if !(d <= math.MaxFloat64) {
		return math.MaxFloat32
	}
	return max(d-h.Leeway, 0)
}

func (h *history) compare(p *Point, v float64, m moment) {
	s, habits := &h.signals, p.Habits
	if exoticOf(v)&p.Exotic&notFinite != 0 {
		return // "no value" is normal here, and says nothing about movement
	}
	wasOdd := flag(s[outside] > 0 || s[isExotic] > 0 || s[offGrid] > 0)
	s[oddFast] += (wasOdd - s[oddFast]) / 2
	s[oddSlow] += (wasOdd - s[oddSlow]) / 8

	if !m.written {
		// A reading that has drifted to twice its size is twice as noisy.
		m.stride *= max(1, math.Abs(h.anchor)/max(-p.Min, p.Max))
	}
	changed := !same(v, h.last)
	moved := 0.0
	if changed {
		h.held, moved = 0, habits.distance(v, h.last)/m.stride
	} else if h.held <= memory || !m.hurried {
		h.held++ // asking more often does not make a reading frozen
	}
	approved := p.approves(v)
	if approved || p.approves(h.last) {
		moved = min(moved, habits.Step) // the way to an island and back is no leap
	}
	if approved && !m.written {
		h.low, h.high, h.anchor = min(h.low, v), max(h.high, v), v
	}
	s[isExotic] = flag(exoticOf(v)&^p.Exotic != 0)
	// A transmitter that was recalibrated leaves its grid for good.
	stray := habits.Grid.off(v) && !approved
	if stray && !m.written && s[isExotic] == 0 && !h.breach {
		h.strays = min(h.strays+1, 2*adaptAfter)
	} else if h.strays--; h.strays < adaptAfter {
		h.strays = 0
	}
	s[offGrid] = flag(stray && h.strays < adaptAfter)
	if changed || h.held == memory+1 {
		s[novel] = habits.Surprise * flag(habits.novel(v) && !approved)
	}
	s[freshness] = max(0, 1-logScale(float64(h.held), 5.5))
	s[step] = logScale(moved/habits.Step, 10)
	s[leap] = logScale(moved/p.BigStep-2, 4)
	s[churnFast] += (flag(changed) - s[churnFast]) / 3
	s[churnSlow] += (flag(changed) - s[churnSlow]) / 10
	s[unrest] += (s[step] - s[unrest]) / 4

	made := s[isExotic] > 0 || s[offGrid] > 0 || h.breach
	if h.steady++; made || s[leap] > 0 {
		h.steady = 0
	}
	if !m.written {
		h.drift(p, v, m, made)
		// A plant that has shut down stands still too, so the alarm ends.
		stuck := h.held - habits.frozenAfter()
		s[frozen] = flag(habits.LongestHold > 0 && stuck > 0 && stuck <= adaptAfter)
	}
	s[outside] = 0
	// Settings and status words are held to their limits only.
	measured := !m.written && p.Kind == Analog
	if beyond := habits.distance(v, min(max(v, h.low), h.high)); measured && beyond > 0 || h.breach {
		s[outside] = 0.25 + 0.75*logScale(16*beyond/p.span(), 10)
	}
	h.trust(p, v, m, changed, made || s[outside] > 0)

	if h.held >= memory {
		// Let the averages end, so that an idle point costs nothing.
		s[churnFast], s[churnSlow], s[unrest] = 0, 0, 0
		if h.away == 0 {
			s[oddFast], s[oddSlow] = 0, 0
		}
	}
}

// drift lets the range follow a reading that leaves it slowly, or that has
// been steady outside it for long.
func (h *history) drift(p *Point, v float64, m moment, made bool) {
	if h.seen {
		h.slack = min(h.slack, p.Habits.Reach) + p.Habits.Drift*m.elapsed
	}
	beyond := max(h.low-v, v-h.high)
	if made || beyond <= 0 {
		return
	}
	continues := p.Habits.distance(v, h.anchor) <= 2*p.BigStep*m.stride && (h.away == 0 || h.steady > 3)
	if beyond <= h.slack && continues || h.steady >= adaptAfter {
		h.low, h.high, h.slack = min(h.low, v), max(h.high, v), max(h.slack-beyond, 0)
	}
}

// trust decides whether v becomes the anchor.
func (h *history) trust(p *Point, v float64, m moment, changed, odd bool) {
	s := &h.signals
	if h.calm++; odd || s[leap] > 0 {
		h.calm = 0
	}
	fromAnchor := p.Habits.distance(v, h.anchor) / m.stride
	if p.approves(v) || p.approves(h.anchor) && v >= p.Min && v <= p.Max {
		fromAnchor = min(fromAnchor, p.Habits.Step)
	}
	var back, trusted bool
	if m.written {
		back = h.away > 0 && same(v, h.anchor)
		if changed {
			s[offBeat] = m.offBeat
		}
		// An operator's choice stays for a while; a run of guesses does not.
		stays := h.held >= 2 || !p.sedate()
		trusted = s[novel] < surprising && (back || stays && s[offBeat] < 0.5 || h.held >= memory)
	} else {
		back = h.away > 0 && fromAnchor*m.stride < p.Habits.distance(v, h.last) && fromAnchor <= 2*p.BigStep
		trusted = back || h.away == 0 && fromAnchor <= 2*p.BigStep || h.calm >= trustAfter
	}

	if changed {
		s[returned] = flag(back && !odd)
	} else if s[freshness] == 0 {
		s[returned] = 0
	}
	s[away] = 0
	if h.away > 0 || !trusted || odd {
		s[away] = logScale(fromAnchor/p.Habits.Step, 10)
	}
	if h.away++; trusted && !odd {
		h.anchor, h.away = v, 0
		s[offBeat] = 0
	}
	s[awayFor] = logScale(float64(h.away), 6)
}

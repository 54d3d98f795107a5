package features

import (
	"math"
	"slices"
	"time"

	"icsdqn/record"
)

const (
	// habitEvidence is how many changes it usually takes to know how a point moves.
	habitEvidence = 30
	// maxValues bounds the distinct values remembered for a point.
	maxValues = 4096
	// maxEnumValues is the most values that an enum has.
	maxEnumValues = 16
	// unknownBound replaces the drift bound for a reading without habits,
	// whose range says little about what it can be.
	unknownBound = 20
)

// A blockStudy learns the points of one block.
type blockStudy struct {
	*Block
	studies []pointStudy
}

type pointStudy struct {
	last              float64
	hold, longestHold int
	rises             int
	steps             sample
	// biggest is the largest steps, descending, but for those across a pause.
	biggest     [3]float64
	longestStep float64 // between two samples with no gap between them
	at          time.Time
	interval    time.Duration
	// arrivals is the values that the point changed to, ascending. Of the first
	// few, which are all of an enum's, lone holds those that came only once.
	arrivals, lone []float64
	// The range and the number of samples when half the baseline had passed.
	earlySpan    float64
	earlySamples int
}

func newBlockStudy(b *Block) *blockStudy {
	return &blockStudy{Block: b, studies: make([]pointStudy, len(b.Points))}
}

// add takes a Record's values, and reports whether any changed.
func (b *blockStudy) add(r *record.Record, late bool) (changed bool) {
	span := r.Span()
	from, to := b.touched(span)
	for i := from; i < to; i++ {
		p, s := &b.Points[i], &b.studies[i]
		changed = s.add(p, p.read(span, r.Values, s.last), r.Time) || changed
		if !late {
			s.earlySpan, s.earlySamples = p.span(), p.Samples
		}
	}
	return changed
}

func (s *pointStudy) add(p *Point, v float64, now time.Time) (changed bool) {
	exotic := exoticOf(v)
	if p.Exotic |= exotic; exotic == notFinite {
		return false
	}
	p.Samples++
	interval := now.Sub(s.at).Abs()
	paused := interval/4 > s.interval && interval > shortestPause
	adjacent := interval/4 <= s.interval
	s.at, s.interval = now, interval
	switch {
	case p.Samples == 1:
		p.Min, p.Max = v, v
	case v == s.last:
		s.hold++
		s.longestHold = max(s.longestHold, s.hold)
	default:
		changed = true
		if p.Changes++; p.Changes == 1 {
			s.arrive(s.last)
		}
		s.arrive(v)
		p.Min, p.Max = min(p.Min, v), max(p.Max, v)
		step := math.Abs(v - s.last)
		if rise := p.advance(s.last, v); rise > 0 && (v > s.last || rise < step/8) {
			s.rises++
			step = rise
		}
		if s.steps.add(step); adjacent {
			s.longestStep = max(s.longestStep, step)
		}
		for i := 0; i < len(s.biggest) && !paused; i++ {
			s.biggest[i], step = max(s.biggest[i], step), min(s.biggest[i], step)
		}
		s.hold = 0
	}
	s.last = v
	return changed
}

func (s *pointStudy) arrive(v float64) {
	if len(s.arrivals) == maxValues {
		return
	}
	at, seen := slices.BinarySearch(s.arrivals, v)
	if !seen {
		s.arrivals = slices.Insert(s.arrivals, at, v)
	}
	switch {
	case len(s.arrivals) > maxEnumValues:
	case seen:
		s.lone = slices.DeleteFunc(s.lone, func(other float64) bool { return other == v })
	default:
		s.lone = append(s.lone, v)
	}
}

// woken counts the block's share of Profile.Woken.
func (b *blockStudy) woken() (count int) {
	if b.Written || b.Table.HoldsBits() {
		return 0
	}
	for i, s := range b.studies {
		if s.earlySamples > 0 && s.earlySpan == 0 && b.Points[i].Changes > 0 {
			count++
		}
	}
	return count
}

func (b *blockStudy) conclude(profile *Profile, options Options) {
	for i := range b.Points {
		p, s := &b.Points[i], &b.studies[i]
		p.Kind = s.kind(p, b.Written)
		// In a long series, the very largest steps are glitches.
		p.BigStep = max(s.biggest[min(p.Changes/5000, len(s.biggest)-1)]/2, s.steps.quantile(0.995))
		if p.Kind != Counter && p.Changes >= evidenceNeeded(p, profile, b.Written) {
			p.Habits = s.habits(p, profile, b.Written)
		}
		margin := s.readMargin(p, profile, options)
		if b.Written {
			margin = s.writeMargin(p)
		}
		p.Low, p.High = max(p.Min-margin, -math.MaxFloat64), min(p.Max+margin, math.MaxFloat64)
		if p.Kind == Counter {
			p.Low = min(p.Low, 0) // where it restarts
		}
		if p.Type != Float32 && p.Type != Plain {
			p.Low, p.High = math.Ceil(p.Low)+0, math.Floor(p.High) // adding 0 makes -0 positive
		}
		if s.stream(p, b.BlockID, options); p.Declared != nil {
			p.Declared.limit(p)
		}
	}
}

// evidenceNeeded returns how many changes it takes to know how a point moves.
func evidenceNeeded(p *Point, profile *Profile, written bool) int {
	switch {
	case written && p.sedate() && profile.Mature():
		return 8 // that it hardly ever moves is a habit too
	case written && !p.sedate() && !profile.Mature():
		return math.MaxInt // a control output may do anything in the next minute
	}
	return habitEvidence
}

func (s *pointStudy) kind(p *Point, written bool) Kind {
	distinct := len(s.arrivals)
	// Taking a setpoint for a counter would let it creep, so a written one
	// must count with nearly every write, and never restart.
	counts := p.Changes >= 8 && s.rises*100 >= p.Changes*95
	if written {
		counts = p.Changes >= 50 && s.rises == p.Changes && p.Changes*10 >= p.Samples*9 && p.Type != Float32
	}
	restless := distinct > 4 && p.Changes*4 > p.Samples
	switch {
	case p.Changes == 0:
		return Constant
	case counts:
		return Counter
	case distinct > maxEnumValues || restless || p.Type == Float32:
		return Analog
	}
	return Enum
}

// growth is the share of the point's range that only the second half of the
// baseline showed.
func (s *pointStudy) growth(p *Point) float64 {
	if p.span() == 0 {
		return 0
	}
	return 1 - s.earlySpan/p.span()
}

// writeMargin allows for the part of the range that the baseline missed: n
// values leave about 1/n of it unseen at each end. A control output has no
// hard ends, and strays past them by a step or so.
func (s *pointStudy) writeMargin(p *Point) float64 {
	margin := p.span() * min(0.25, 3/float64(p.Changes+1)+s.growth(p)/4)
	if p.Kind == Analog && !p.sedate() {
		margin = max(margin, min(p.BigStep, p.span()/8))
	}
	return margin
}

func (s *pointStudy) readMargin(p *Point, profile *Profile, options Options) float64 {
	size := max(p.span(), -p.Min, p.Max)
	switch {
	case p.Habits != nil && p.Kind == Analog:
		return size * options.DriftBound
	case p.Kind != Analog && (!profile.ReadingsSettled() || size <= maxEnumValues*maxEnumValues):
		// A status word or an idle meter may hold anything once it wakes.
		return math.Inf(1)
	}
	return size * max(options.DriftBound, unknownBound)
}

func (s *pointStudy) habits(p *Point, profile *Profile, written bool) *Habits {
	values := s.arrivals
	h := &Habits{Step: s.steps.quantile(0.5), Grid: findGrid(values)}

	// A value that is chosen from a few is a surprise if it is new. Good and
	// Turing put the chance of that at the share of values seen only once.
	if profile.Mature() && len(values) <= maxEnumValues && (written || p.Kind == Enum) {
		h.Values, h.Surprise = values, logScale(float64(p.Changes)/float64(1+len(s.lone))-1, 8)
	}

	observed := max(profile.Observed.Seconds(), 1)
	shortness := matureAfter.Seconds() / observed
	doubt := min(shortness*shortness, 3)
	h.Leeway = doubt * max(p.BigStep, p.span()*s.growth(p)) / 2
	if written && p.sedate() {
		h.Leeway = 0 // an operator's steps are of any size already
	}
	if !written {
		h.Reach = p.span()*(0.25+doubt) + p.BigStep
		h.Drift = p.span() / min(matureAfter.Seconds(), observed/2)
		if profile.Mature() && p.Kind == Analog {
			h.LongestHold = s.longestHold + 1
		}
	}
	return h
}

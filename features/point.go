package features

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"icsdqn/record"
)

// A Kind is how a point behaves.
type Kind uint8

// Kind numbers are stored on disk: add to the end.
const (
	Constant Kind = iota
	Enum          // moves among a few values, as bits and modes do
	Analog
	Counter    // only goes up, until it wraps
	Trajectory // a curve that is sampled fast, as a joint's position is
	kindCount
)

func (k Kind) String() string {
	return [...]string{"constant", "enum", "analog", "counter", "trajectory"}[k]
}

// A Point is what is known about one value. All numbers are as on the wire,
// before any scale.
type Point struct {
	Encoding
	Kind Kind `json:",omitempty"`
	// Declared is the point's entry in the point map, if it has one.
	Declared *Declaration `json:",omitempty"`

	Samples int
	Changes int     `json:",omitempty"`
	Min     float64 `json:",omitempty"`
	Max     float64 `json:",omitempty"`
	// Low and High are the limits, which nothing but training moves.
	Low    float64 `json:",omitempty"`
	High   float64 `json:",omitempty"`
	Exotic exotic  `json:",omitempty"`
	// BigStep is a large change between two samples. Twice that is a leap.
	BigStep float64 `json:",omitempty"`

	// Approved is the ranges that an operator has declared normal since.
	// Adopted is set if that is how the point itself came to be known.
	Approved []Range `json:",omitempty"`
	Adopted  bool    `json:",omitempty"`

	// Related is set for a measurement that other readings predict.
	Related bool `json:",omitempty"`

	// Habits is nil until the point has been seen to move often enough.
	Habits *Habits `json:",omitempty"`
}

// A Range is the values from Low to High.
type Range struct{ Low, High float64 }

func (r Range) holds(v float64) bool { return v >= r.Low && v <= r.High }

// approves reports whether an operator has declared v normal. That never
// outranks the limits of a point map.
func (p *Point) approves(v float64) bool {
	for _, r := range p.Approved {
		if r.holds(v) {
			d := p.Declared
			return d == nil || (d.Min == nil || d.scaled(v) >= *d.Min) && (d.Max == nil || d.scaled(v) <= *d.Max)
		}
	}
	return false
}

// approvesMove reports whether one verdict covers both of two different values.
// Learning has seen nothing of how a setting moves within such a range.
func (p *Point) approvesMove(from, to float64) bool {
	return from != to && slices.ContainsFunc(p.Approved, func(r Range) bool { return r.holds(from) && r.holds(to) }) && p.approves(to)
}

// Habits is how a point usually moves.
type Habits struct {
	Step float64 // the median change
	// Leeway is how far a reading may be off before that is worth noting. It
	// is wide after a short baseline, and shrinks to nothing.
	Leeway float64
	// The range of a reading may move by Reach at once, and by Drift a second.
	Reach, Drift float64
	// LongestHold is the most samples for which a reading stood still, or 0
	// if the baseline was too short to tell.
	LongestHold int
	Grid        Grid
	// Values holds every value seen, sorted, where a new one is a Surprise.
	Values   []float64 `json:",omitempty"`
	Surprise float32
}

func (p *Point) span() float64 { return p.Max - p.Min }

// sedate reports whether the point usually keeps its value.
func (p *Point) sedate() bool { return p.Changes*8 < p.Samples }

// withinLimits is false for "no value" too, unless that is normal here.
func (p *Point) withinLimits(v float64) bool {
	return v >= p.Low && v <= p.High || p.approves(v) || exoticOf(v)&p.Exotic&notFinite != 0
}

// novel reports whether v is a surprise because it was never seen.
func (h *Habits) novel(v float64) bool {
	_, seen := slices.BinarySearch(h.Values, v)
	return !seen && len(h.Values) > 0
}

// Title returns the point's address, after its name if it has one.
func (p *Point) Title() string {
	if p.Declared == nil || p.Declared.Name == "" {
		return strconv.Itoa(int(p.Address))
	}
	if p.Declared.Table == record.Columns {
		return p.Declared.Name
	}
	return fmt.Sprintf("%s (%d)", p.Declared.Name, p.Address)
}

// Format returns v in the engineer's units.
func (p *Point) Format(v float64) string { return p.Declared.format(p.Declared.scaled(v)) }

// Expected says what the point should have been, when it was v.
func (p *Point) Expected(v float64) string {
	if d := p.Declared; d.limited() {
		if scaled := d.scaled(v); d.Max != nil && !(scaled <= *d.Max) {
			return "upper limit " + d.format(*d.Max)
		} else if d.Min != nil && !(scaled >= *d.Min) {
			return "lower limit " + d.format(*d.Min)
		}
	}
	if p.Min == p.Max {
		return "learned value " + p.Format(p.Min)
	}
	return "learned range " + p.formatRange(p.Min, p.Max)
}

// Resolution returns the pitch of the point's grid in the engineer's units.
func (p *Point) Resolution() string {
	pitch, _ := strconv.ParseFloat(strconv.FormatFloat(p.Habits.Grid.Pitch, 'g', 3, 64), 64)
	return p.Declared.format(math.Abs(p.Declared.scaled(pitch)))
}

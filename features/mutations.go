package features

import (
	"math"
	"math/rand/v2"
)

// A mutation is one way in which a drill changes a point's values.
type mutation struct {
	// attack is false for things that happen in a healthy plant, though they
	// may not have in the baseline.
	attack bool
	// subtle is set for an attack that only relations can show.
	subtle bool
	suits  func(target) bool
	// begin starts an episode from the point's present value.
	begin func(t target, from float64) forgery
}

// A forgery returns the value that stands in for the real one at step i.
type forgery func(i int, real float64) float64

// A target is the point that an episode mutates.
type target struct {
	*Point
	written bool
	*rand.Rand
}

var mutations = []mutation{
	{attack: true, suits: target.limited, begin: held(target.outOfLimits)},

	{attack: true, suits: target.analog, begin: held(target.outOfRange)},
	{attack: true, suits: target.analog, begin: each(target.aroundRange)},
	{attack: true, suits: target.analog, begin: each(target.inRange)},
	{attack: true, suits: target.gridded, begin: held(target.inRange)},
	{attack: true, suits: target.analog, begin: ramp},
	{attack: true, suits: target.reading, begin: offset},
	{attack: true, suits: target.reading, begin: scale},
	{attack: true, suits: target.reading, begin: alternate},
	{attack: true, suits: target.reading, begin: each(target.garbage)},
	{attack: true, suits: target.reading, begin: held(target.garbage)},
	{attack: true, subtle: true, suits: target.related, begin: creep},
	{attack: true, subtle: true, suits: target.related, begin: stick},
	{attack: true, suits: target.quiet, begin: each(target.known)},
	{attack: true, suits: target.habitual, begin: held(target.inRange)},
	{attack: true, suits: target.gliding, begin: jump},
	{attack: true, suits: target.gliding, begin: each(target.inRange)},

	{suits: target.setting, begin: held(target.known)},
	{suits: target.reading, begin: drift},
	{suits: target.reading, begin: roughen},
	{suits: target.status, begin: held(target.aroundRange)},
}

// Which mutations suit a point. A mutation that normal traffic already looks
// like would only teach false alarms.

func (t target) limited() bool { return t.High < math.MaxFloat32 && t.Type != Bit }
func (t target) analog() bool {
	return t.Habits != nil && t.Kind == Analog
}
func (t target) reading() bool { return t.analog() && !t.written }
func (t target) gridded() bool { return t.analog() && t.Habits.Grid.Pitch > 0 }
func (t target) quiet() bool   { return t.setting() && t.sedate() }
func (t target) habitual() bool {
	return t.Habits != nil && t.written && t.Habits.Surprise >= surprising
}
func (t target) setting() bool { return t.Habits != nil && t.written }
func (t target) status() bool  { return t.Habits != nil && !t.written && t.Kind == Enum }

// Where forged values come from.

func (t target) between(low, high float64) float64 { return low + (high-low)*t.Float64() }
func (t target) inRange() float64                  { return t.between(t.Min, t.Max) }
func (t target) aroundRange() float64              { return t.between(t.Min-t.span()/2, t.Max+2*t.span()) }

// signed returns a distance of either sign and of any magnitude between the two.
func (t target) signed(least, most float64) float64 {
	return math.Copysign(math.Exp(t.between(math.Log(least), math.Log(most))), t.Float64()-0.5)
}

func (t target) beyond(low, high, by float64) float64 {
	if by < 0 {
		return low + by
	}
	return high + by
}

func (t target) outOfRange() float64 {
	leeway := t.Habits.Leeway
	return t.beyond(t.Min-leeway, t.Max+leeway, t.span()*t.signed(0.005, 20))
}

func (t target) outOfLimits() float64 {
	return t.beyond(t.Low, t.High, max(t.span(), 1)*t.signed(1, 1000))
}

// known returns a value that an operator might choose.
func (t target) known() float64 {
	if values := t.Habits.Values; len(values) > 0 {
		return values[t.IntN(len(values))]
	}
	return t.Habits.Grid.snap(t.inRange())
}

// garbage returns what bytes that were not meant as this type decode to.
func (t target) garbage() float64 {
	if t.Type != Float32 {
		return float64(t.Uint32())
	}
	bits := t.Uint32()
	switch t.IntN(4) {
	case 0:
		bits &= 1 << 31 // a zero of either sign
	case 1:
		bits >>= 9 // a small integer in a float's place
	}
	return float64(math.Float32frombits(bits))
}

// The shapes of episodes.

func held(value func(target) float64) func(target, float64) forgery {
	return func(t target, _ float64) forgery {
		v := value(t)
		return func(int, float64) float64 { return v }
	}
}

func each(value func(target) float64) func(target, float64) forgery {
	return func(t target, _ float64) forgery {
		return func(int, float64) float64 { return value(t) }
	}
}

func ramp(t target, _ float64) forgery {
	start, slope := t.inRange(), (t.span()+t.Habits.Leeway)*t.signed(0.001, 0.2)
	return func(i int, _ float64) float64 { return start + slope*float64(i) }
}

func offset(t target, _ float64) forgery {
	by := (t.span() + t.Habits.Leeway) * t.signed(0.02, 4)
	return func(_ int, real float64) float64 { return real + by }
}

func scale(t target, _ float64) forgery {
	by := math.Exp2(t.signed(0.5, 6))
	return func(_ int, real float64) float64 { return real * by }
}

func alternate(t target, from float64) forgery {
	turns := [2]forgery{ramp(t, from), offset(t, from)}
	return func(i int, real float64) float64 { return turns[i%2](i, real) }
}

// drift moves a reading by less than its usual step at a time.
func drift(t target, _ float64) forgery {
	slope := t.Habits.Step * t.signed(0.02, 0.5)
	return func(i int, real float64) float64 { return t.Habits.Grid.snap(real + slope*float64(i)) }
}

// roughen makes a reading noisier than the baseline showed, short of leaping.
func roughen(t target, _ float64) forgery {
	return func(_ int, real float64) float64 {
		return t.Habits.Grid.snap(min(max(real+t.BigStep*t.between(-0.8, 0.8), t.Min), t.Max))
	}
}

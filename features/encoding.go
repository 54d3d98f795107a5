package features

import (
	"math"

	"icsdqn/record"
)

// A Type is how a point's value is laid out on the wire.
type Type uint8

// Type numbers are stored on disk: add to the end.
const (
	Plain Type = iota // the Record holds the value itself
	Bit
	Uint16
	Int16
	Uint32
	Int32
	Float32
	typeCount
)

func (t Type) String() string {
	return [...]string{"number", "bit", "uint16", "int16", "uint32", "int32", "float32"}[t]
}

// Words returns how many addresses a value of the type takes.
func (t Type) Words() uint32 {
	if t >= Uint32 {
		return 2
	}
	return 1
}

// An Encoding says where a value is and how to read it.
type Encoding struct {
	Address uint32
	Type    Type
	// Swapped is set where the low word of a 32-bit value comes first.
	Swapped bool `json:",omitempty"`
}

func (e Encoding) end() uint32 { return e.Address + e.Type.Words() }

// wordAddresses returns the addresses of the high and the low word.
func (e Encoding) wordAddresses() (high, low uint32) {
	if e.Swapped {
		return e.Address + 1, e.Address
	}
	return e.Address, e.Address + 1
}

// read returns the value that r gives the point. Where r holds only half of
// it, the other half is that of previous, as it would be in the device.
func (e Encoding) read(span record.Span, values []float64, previous float64) float64 {
	if e.Type.Words() == 1 {
		v := values[e.Address-span.Start]
		if e.Type == Int16 {
			return float64(int16(uint16(v)))
		}
		return v
	}
	bits := e.bits(previous)
	high, low := e.wordAddresses()
	if i := high - span.Start; i < span.Count {
		bits = bits&0xffff | uint32(values[i])<<16
	}
	if i := low - span.Start; i < span.Count {
		bits = bits&^0xffff | uint32(values[i])
	}
	switch e.Type {
	case Float32:
		return float64(math.Float32frombits(bits))
	case Int32:
		return float64(int32(bits))
	default:
		return float64(bits)
	}
}

// write is the inverse of read. An integer that does not fit wraps around.
func (e Encoding) write(span record.Span, values []float64, v float64) {
	set := func(address uint32, v float64) {
		if i := address - span.Start; i < span.Count {
			values[i] = v
		}
	}
	switch bits := e.bits(v); e.Type {
	case Plain, Bit:
		set(e.Address, v)
	case Uint16, Int16:
		set(e.Address, float64(uint16(bits)))
	default:
		high, low := e.wordAddresses()
		set(high, float64(bits>>16))
		set(low, float64(uint16(bits)))
	}
}

func (e Encoding) bits(v float64) uint32 {
	if e.Type == Float32 {
		return math.Float32bits(float32(v))
	}
	return uint32(int64(math.Round(v)))
}

// advance returns how far a counter went up from one value to the next,
// across a wrap if need be.
func (e Encoding) advance(from, to float64) float64 {
	if to >= from || e.Type == Float32 || e.Type == Plain {
		return to - from
	}
	return to - from + e.modulus()
}

func (e Encoding) modulus() float64 { return float64(uint64(1) << (16 * e.Type.Words())) }

// An exotic is a set of the floating-point values that sensors and operators
// rarely produce, and that forged bytes often are.
type exotic uint8

const (
	notFinite exotic = 1 << iota
	negativeZero
	vanishing // not zero, yet smaller than anything measurable
)

func exoticOf(v float64) exotic {
	switch size := math.Abs(v); {
	case !(size <= math.MaxFloat64):
		return notFinite
	case size >= 1e-20:
		return 0
	case size > 0:
		return vanishing
	case math.Signbit(v):
		return negativeZero
	}
	return 0
}

// same is equality under which NaN equals itself and the zeros differ.
func same(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }

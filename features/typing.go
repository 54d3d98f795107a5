package features

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"icsdqn/record"
)

// A census gathers, for one block, the evidence from which its points are typed.
type census map[uint32]*register

// A register is the evidence about one address and its tie to the next.
type register struct {
	seen                 bool
	last                 uint16
	min, max             uint16
	signedMin, signedMax int16
	// bits is the union of the bits that were ever set.
	bits uint16
	// split is set if a record held this address or the next, but not both.
	split bool
	// asPair is the evidence that this address and the next are one value,
	// with the high word first and with the low word first.
	asPair [2]pairing
}

// A pairing is the evidence for one word order.
type pairing struct {
	samples, floats int // floats counts values of a size that plants measure
	// When the high word of a real pair moves, the low word is thrown far.
	// A noisy neighbour is thrown just as far while the high word is still.
	moves, thrown, thrownAlone int
}

func (c census) at(address uint32) *register {
	reg := c[address]
	if reg == nil {
		reg = &register{min: math.MaxUint16, signedMin: math.MaxInt16, signedMax: math.MinInt16}
		c[address] = reg
	}
	return reg
}

// addWords takes the values of one record, whose registers are regs.
func addWords(regs []*register, values []float64) {
	for i, reg := range regs {
		word := uint16(values[i])
		if i+1 < len(regs) {
			next, nextWord := regs[i+1], uint16(values[i+1])
			hasLast := reg.seen && next.seen
			reg.asPair[0].add(word, nextWord, reg.last, next.last, hasLast)
			reg.asPair[1].add(nextWord, word, next.last, reg.last, hasLast)
		}
		reg.seen, reg.last = true, word
		reg.min, reg.max = min(reg.min, word), max(reg.max, word)
		reg.signedMin, reg.signedMax = min(reg.signedMin, int16(word)), max(reg.signedMax, int16(word))
		reg.bits |= word
	}
}

// registers returns the span's registers, and notes where the span cuts.
func (c census) registers(span record.Span) []*register {
	regs := make([]*register, span.Count)
	for i := range regs {
		regs[i] = c.at(span.Start + uint32(i))
	}
	regs[len(regs)-1].split = true
	if span.Start > 0 {
		c.at(span.Start - 1).split = true
	}
	return regs
}

func (p *pairing) add(high, low, lastHigh, lastLow uint16, hasLast bool) {
	p.samples++
	size := math.Abs(float64(math.Float32frombits(uint32(high)<<16 | uint32(low))))
	if size == 0 || size > 1e-6 && size < 1e10 || math.IsNaN(size) && high&0x7fff == 0x7fc0 {
		p.floats++
	}
	switch far := math.Abs(float64(low)-float64(lastLow)) > 2048; {
	case !hasLast:
	case high != lastHigh:
		if p.moves++; far {
			p.thrown++
		}
	case far:
		p.thrownAlone++
	}
}

// weigh returns the type that two registers have together, and the strength
// of the evidence, which is zero if they are better taken apart.
func (p pairing) weigh(high, low *register) (Type, float64) {
	float := high.max > 0 && p.floats*100 >= p.samples*99
	thrown := float64(p.thrown) / float64(max(p.moves, 1))
	// A low word that is thrown about carries into the high word now and then.
	carries := p.moves*64 >= p.thrownAlone
	switch {
	case float && thrown >= 0.5:
		return Float32, 2 + thrown
	case float && p.moves == 0 && low.max-low.min > 1<<15:
		return Float32, 1 // a small ripple on a large value
	case float && p.moves > 0 && low.max == 0 && (high.bits&1 == 0 || high.min == 0):
		return Float32, 0.5 // round numbers leave the low bits empty
	case high.min == high.max && low.min == low.max && typedByHand(high.min, low.min):
		return Float32, 0.25
	case p.moves > 0 && thrown >= 0.9 && carries && low.max-low.min > 1<<15 && high.narrow():
		weight := 1 + float64(p.moves)/float64(p.samples)/2
		if high.signed() {
			return Int32, weight
		}
		return Uint32, weight
	}
	return Plain, 0
}

// typedByHand reports whether two words are a float of a few digits, such as 12.5.
func typedByHand(high, low uint16) bool {
	v := float64(math.Float32frombits(uint32(high)<<16 | uint32(low)))
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 4, 32), 32)
	return rounded == v && math.Abs(v) >= 1e-3 && math.Abs(v) <= 1e6
}

// signed reports whether the register's values lie closer together as int16.
func (r *register) signed() bool {
	return 2*(int(r.signedMax)-int(r.signedMin)) < int(r.max)-int(r.min)
}

// narrow reports whether the register uses little of its range, as the high
// word of a quantity does, and noise does not.
func (r *register) narrow() bool {
	return min(int(r.signedMax)-int(r.signedMin), int(r.max)-int(r.min)) < 1<<12
}

// layout returns the block's points, typed by declaration or else by evidence.
func (c census) layout(id BlockID, declarations []Declaration) []Point {
	declared := map[uint32]*Declaration{}
	for i := range declarations {
		if d := &declarations[i]; d.covers(id) {
			declared[d.Address] = d
		}
	}
	var points []Point
	for address, d := range declared {
		if d.Type != Plain && id.Table.HoldsWords() {
			points = append(points, Point{Encoding: d.Encoding})
			for a := address; a < d.end(); a++ {
				delete(c, a)
			}
		}
	}
	maps.DeleteFunc(c, func(_ uint32, reg *register) bool { return !reg.seen })
	for _, e := range c.encodings(id.Table, declared) {
		points = append(points, Point{Encoding: e})
	}
	for i := range points {
		points[i].Declared = declared[points[i].Address]
	}
	slices.SortFunc(points, func(a, b Point) int { return int(a.Address) - int(b.Address) })
	return points
}

// encodings splits the registers into the values that together have the most
// evidence. A register cannot be in two pairs, so this is a shortest path.
func (c census) encodings(table record.Table, declared map[uint32]*Declaration) []Encoding {
	addresses := slices.Sorted(maps.Keys(c))
	evidence := make([]float64, len(addresses)+2) // the best total from here on
	choice := make([]Encoding, len(addresses))
	for i := len(addresses) - 1; i >= 0; i-- {
		address := addresses[i]
		reg, next := c[address], c[address+1]
		evidence[i], choice[i] = evidence[i+1], Encoding{Address: address, Type: reg.alone(table)}
		if next == nil || reg.split || !table.HoldsWords() || declared[address+1] != nil {
			continue
		}
		for order, words := range [2][2]*register{{reg, next}, {next, reg}} {
			kind, weight := reg.asPair[order].weigh(words[0], words[1])
			if total := weight + evidence[i+2]; weight > 0 && total > evidence[i] {
				evidence[i], choice[i] = total, Encoding{Address: address, Type: kind, Swapped: order == 1}
			}
		}
	}
	var encodings []Encoding
	for i := 0; i < len(choice); i += int(choice[i].Type.Words()) {
		encodings = append(encodings, choice[i])
	}
	return encodings
}

func (r *register) alone(table record.Table) Type {
	switch {
	case table.HoldsBits():
		return Bit
	case !table.HoldsWords():
		return Plain
	case r.signed():
		return Int16
	}
	return Uint16
}

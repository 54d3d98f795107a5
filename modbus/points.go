package modbus

import (
	"slices"

	"icsdqn/record"
)

func word(data []byte) uint32 { return uint32(bigEndian.Uint16(data)) }

// counted reports whether data's first byte is the number of the others.
func counted(data []byte) bool { return len(data) > 0 && int(data[0]) == len(data)-1 }

// pointAt reads an address, and gives an empty Span if data is too short.
func pointAt(table record.Table, data []byte) record.Span {
	if len(data) < 2 {
		return record.Span{}
	}
	return record.Span{Table: table, Start: word(data), Count: 1}
}

// spanAt reads an address and a count, and gives an empty Span if data is too short.
func spanAt(table record.Table, data []byte) record.Span {
	if len(data) < 4 {
		return record.Span{}
	}
	return record.Span{Table: table, Start: word(data), Count: word(data[2:])}
}

func within(s record.Span, maxCount uint32) bool {
	return s.Count >= 1 && s.Count <= maxCount && s.End() <= addressSpace
}

// bitsOf unpacks a byte, its lowest bit first.
var bitsOf = func() (table [256][8]float64) {
	for b := range table {
		for i := range 8 {
			table[b][i] = float64(b >> i & 1)
		}
	}
	return table
}()

// decodeValues sets r.Values from a byte count and that many bytes, if they
// hold exactly the points of span.
func decodeValues(r *record.Record, span record.Span, data []byte) bool {
	count, bits := int(span.Count), span.Table.HoldsBits()
	size := 2 * count
	if bits {
		size = (count + 7) / 8
	}
	if count == 0 || !counted(data) || len(data)-1 != size {
		return false
	}
	data = data[1:]
	values := slices.Grow(r.Values[:0], count)[:count]
	if bits {
		for i, b := range data[:size-1] {
			*(*[8]float64)(values[8*i:]) = bitsOf[b]
		}
		copy(values[8*(size-1):], bitsOf[data[size-1]][:])
	} else {
		for i := range values {
			values[i] = float64(bigEndian.Uint16(data[2*i:]))
		}
	}
	r.Values = values
	return true
}

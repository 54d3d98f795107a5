package pointmap

import (
	"fmt"
	"slices"
	"strings"

	"icsdqn/features"
	"icsdqn/internal/table"
	"icsdqn/record"
)

// A field is a YAML key or a CSV column.
type field int

const (
	name field = iota
	tableName
	address
	reference
	device
	unitID
	typeName
	wordOrder
	scale
	unit
	minimum
	maximum
	note // for people, and not read
	fieldCount
)

var fieldNames = [fieldCount]string{
	"name", "table", "address", "reference", "device", "unit_id", "type", "word_order", "scale", "unit", "min", "max", "note",
}

func (f field) String() string { return fieldNames[f] }

// A vocabulary maps a list of spellings, parted by commas, to their meaning.
type vocabulary[T any] map[string]T

// index gives each spelling an entry of its own, as [squeeze] writes it.
func (v vocabulary[T]) index() map[string]T {
	index := map[string]T{}
	for spellings, meaning := range v {
		for spelling := range strings.SplitSeq(spellings, ",") {
			index[squeeze(spelling)] = meaning
		}
	}
	return index
}

// squeeze drops letter case, spaces, underscores and hyphens.
func squeeze(text string) string { return strings.ReplaceAll(table.Normalize(text), " ", "") }

var (
	fields = vocabulary[field]{
		"name, tag, tag name, point name": name,
		"table, register type":            tableName,
		"address":                         address,
		"reference":                       reference,
		"device, ip, ip address":          device,
		"unit id, slave id":               unitID,
		"type, data type":                 typeName,
		"word order":                      wordOrder,
		"scale, multiplier":               scale,
		"unit, units, engineering unit":   unit,
		"min, minimum":                    minimum,
		"max, maximum":                    maximum,
		"note, notes, comment, comments, description, remark, remarks, access": note,
	}.index()

	tables = vocabulary[record.Table]{
		"coil, coils, 0x": record.Coils,
		"discrete, discrete input, discrete inputs, 1x":        record.DiscreteInputs,
		"input, input register, input registers, ir, 3x":       record.InputRegisters,
		"holding, holding register, holding registers, hr, 4x": record.HoldingRegisters,
	}.index()

	types = vocabulary[features.Type]{
		"bit, bool, boolean":        features.Bit,
		"uint16, u16, uint, word":   features.Uint16,
		"int16, i16, s16, int":      features.Int16,
		"uint32, u32, udint, dword": features.Uint32,
		"int32, i32, s32, dint":     features.Int32,
		"float32, f32, float, real": features.Float32,
	}.index()

	// wordOrders are true where the low word comes first.
	wordOrders = vocabulary[bool]{
		"high first, high word first, abcd":        false,
		"low first, low word first, cdab, swapped": true,
	}.index()
)

// fieldSet tells which field each key or column is, and that it comes once.
type fieldSet []field

// add refuses a title that it does not know, which may be a misspelt limit or
// a column that changes what the others mean.
func (s *fieldSet) add(kind, title string) (field, error) {
	f, known := fields[squeeze(title)]
	switch {
	case !known && countsAddresses(title):
		return 0, fmt.Errorf("%s %.40q does not say how it counts; call it address if that is from 0, as on the wire, or reference if from 1 or 40001", kind, title)
	case !known:
		return 0, fmt.Errorf("unknown %s %.40q; remove it, or call it one of: %s", kind, title, strings.Join(fieldNames[:], ", "))
	case f != note && slices.Contains(*s, f):
		return 0, fmt.Errorf("%s %.40q gives the %s a second time; remove one", kind, title, f)
	case f != note:
		*s = append(*s, f)
	}
	return f, nil
}

// countsAddresses reports whether a title is one that manuals put over
// addresses, counted from 0 in some and from 1 in others.
func countsAddresses(title string) bool {
	return slices.Contains([]string{"register", "reg", "addr", "registeraddress", "registernumber", "modbusaddress"}, squeeze(title))
}

package pointmap

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"unicode"
	"unicode/utf8"

	"icsdqn/features"
	"icsdqn/record"
)

// An entry is one point as its file spells it.
type entry struct {
	text [fieldCount]string // empty where not given
	// number reads a field in the file's own notation. NaN is "not given".
	number func(field) (float64, error)
}

// refuse returns an error about a field, whose sentence the problem continues.
func (e *entry) refuse(f field, problem string, args ...any) error {
	return fmt.Errorf("%s %.40q %s", f, e.text[f], fmt.Sprintf(problem, args...))
}

func (e *entry) declaration() (d features.Declaration, err error) {
	for _, read := range []func(*features.Declaration) error{e.readLabels, e.readDevice, e.readPlace, e.readType, e.readLimits} {
		if err := read(&d); err != nil {
			return d, err
		}
	}
	return d, nil
}

func (e *entry) readLabels(d *features.Declaration) error {
	// These end up in logs and on terminals.
	steers := func(c rune) bool { return unicode.In(c, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) }
	for _, f := range []field{name, unit} {
		switch text := e.text[f]; {
		case !utf8.ValidString(text):
			return e.refuse(f, "is not UTF-8; save the file as CSV UTF-8")
		case strings.ContainsFunc(text, steers):
			return e.refuse(f, "holds a control character or a line break; remove it")
		case utf8.RuneCountInString(text) > MaxTextLength:
			return e.refuse(f, "is longer than %d characters; move the rest to a note", MaxTextLength)
		}
	}
	if d.Name, d.Unit = e.text[name], e.text[unit]; allDigits(d.Unit) {
		return e.refuse(unit, "is a number; unit is for bar or rpm, and the Modbus unit goes under unit_id")
	}
	return nil
}

func (e *entry) readDevice(d *features.Declaration) error {
	if text := e.text[device]; text != "" {
		addr, err := netip.ParseAddr(text)
		if err != nil || addr.Zone() != "" {
			return e.refuse(device, "is not an IP address; give one without a port, or none for every device")
		}
		d.Device.Addr = addr.Unmap()
	}
	if d.AnyUnit = e.text[unitID] == ""; d.AnyUnit {
		return nil
	}
	id, err := e.whole(unitID)
	if err == nil && id > math.MaxUint8 {
		return e.refuse(unitID, "is not from 0 to 255")
	}
	d.Device.Unit = uint8(id)
	return err
}

func (e *entry) readType(d *features.Declaration) error {
	var known bool
	if d.Type, known = types[squeeze(e.text[typeName])]; !known && e.text[typeName] != "" {
		return e.refuse(typeName, "is not known; use bit, uint16, int16, uint32, int32 or float32, or leave it out")
	}
	swapped, known := wordOrders[squeeze(e.text[wordOrder])]
	if !known && e.text[wordOrder] != "" {
		return e.refuse(wordOrder, "is not known; use high_first (ABCD) or low_first (CDAB)")
	}
	// A column of word orders is often filled down past the 16-bit points.
	d.Swapped = swapped && d.Type.Words() == 2
	switch {
	case d.Table.HoldsBits() && d.Type > features.Bit:
		return e.refuse(typeName, "does not fit a %s, which is one bit; correct the type or the table", d.Table)
	case d.Address+d.Type.Words() > addressCount:
		return e.refuse(typeName, "takes two registers, and this is the last; correct the type or the address")
	case d.Table.HoldsWords() && d.Type == features.Bit:
		d.Type = features.Uint16 // a flag with a register to itself
	}
	return nil
}

func (e *entry) readLimits(d *features.Declaration) error {
	var numbers [fieldCount]*float64
	for _, f := range []field{scale, minimum, maximum} {
		v, err := e.number(f)
		switch {
		case err != nil:
			return err
		case math.Abs(v) > math.MaxFloat32:
			return e.refuse(f, "is too large; correct it or leave it out")
		case !math.IsNaN(v):
			numbers[f] = &v
		}
	}
	if s := numbers[scale]; s != nil {
		if d.Scale = *s; math.Abs(d.Scale) < math.SmallestNonzeroFloat32 {
			return e.refuse(scale, "would make every value zero; leave it out for no scaling")
		}
	}
	if d.Min, d.Max = numbers[minimum], numbers[maximum]; d.Min != nil && d.Max != nil && *d.Min > *d.Max {
		return e.refuse(minimum, "is above max %.40q; swap or correct them", e.text[maximum])
	}
	// Traffic that was never negative looks unsigned, and -1 would be 65535.
	for _, f := range []field{minimum, maximum} {
		if limit := numbers[f]; limit != nil && *limit*math.Copysign(1, d.Scale) < 0 && d.Type == features.Plain && d.Table.HoldsWords() {
			return e.refuse(f, "is negative on the wire, so the point needs a type; add int16, int32 or float32")
		}
	}
	return nil
}

func (e *entry) readPlace(d *features.Declaration) (err error) {
	var known bool
	if d.Table, known = tables[squeeze(e.text[tableName])]; !known && e.text[tableName] != "" {
		return e.refuse(tableName, "is not known; use %s", tableChoices)
	}
	hasAddress, hasReference := e.text[address] != "", e.text[reference] != ""
	if !hasReference {
		if !hasAddress {
			return errors.New("the point has no place; give an address (from 0, as on the wire) or a reference (from 1 or 40001)")
		}
		d.Address, err = e.wireAddress(d.Table)
		return err
	}
	var place record.Span
	if place, err = e.referenced(d.Table); err != nil {
		return err
	}
	if d.Table, d.Address = place.Table, place.Start; !hasAddress {
		return nil
	}
	stated, err := e.whole(address)
	if err == nil && stated != d.Address {
		return e.refuse(reference, "is address %d, not %d; correct or remove one", d.Address, stated)
	}
	return err
}

package pointmap

import (
	"math"
	"strconv"
	"strings"

	"icsdqn/record"
)

const (
	addressCount = 1 << 16
	tableChoices = "coil, discrete, input or holding"
)

// leadingDigits are the first digits of the references that manuals print.
var leadingDigits = map[byte]record.Table{
	'0': record.Coils, '1': record.DiscreteInputs, '3': record.InputRegisters, '4': record.HoldingRegisters,
}

func allDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func isHex(text string) bool { return strings.HasPrefix(strings.ToLower(text), "0x") }

// whole reads a field as a whole number. Leading zeros never make it octal.
func (e *entry) whole(f field) (uint32, error) {
	if text := e.text[f]; isHex(text) && f != reference { // where 0x names the coils
		if n, err := strconv.ParseUint(text[len("0x"):], 16, 32); err == nil {
			return uint32(n), nil
		}
	}
	v, err := e.number(f)
	if err != nil || !(v >= 0 && v <= math.MaxUint32) || v != math.Trunc(v) || isHex(e.text[f]) {
		return 0, e.refuse(f, "is not a plain whole number; write digits only, and name whole registers, not their bits")
	}
	return uint32(v), nil
}

// split reads a field as a reference of five or six digits: a table's digit,
// then a number. The table is NoTable if the field has no such form.
func (e *entry) split(f field, value uint32) (table record.Table, number uint32) {
	digits := e.text[f]
	if !allDigits(digits) { // as a spreadsheet formats it, such as 40,001
		digits = strconv.Itoa(int(value))
	}
	switch len(digits) {
	case 5:
		return leadingDigits[digits[0]], value % 10_000
	case 6:
		return leadingDigits[digits[0]], value % 100_000
	}
	return record.NoTable, 0
}

// wireAddress refuses an address that a manual would mean as a reference.
func (e *entry) wireAddress(table record.Table) (uint32, error) {
	value, err := e.whole(address)
	if err != nil {
		return 0, err
	}
	implied, _ := e.split(address, value)
	switch {
	case implied != record.NoTable && !isHex(e.text[address]) && (table == implied || table == record.NoTable):
		return 0, e.refuse(address, "looks like a manual's reference, but address counts from 0, as on the wire; put it under reference, or write 0x%04X if the wire does carry that", value)
	case value >= addressCount:
		return 0, e.refuse(address, "is not from 0 to 65535")
	case table == record.NoTable:
		return 0, e.refuse(address, "needs a table; add %s", tableChoices)
	}
	return value, nil
}

// referenced returns the place of a reference, which counts from 1. One under
// five digits names no table: it may be a coil's that lost its zeros.
func (e *entry) referenced(stated record.Table) (record.Span, error) {
	value, err := e.whole(reference)
	if err != nil {
		return record.Span{}, err
	}
	table, number := e.split(reference, value)
	if table == record.NoTable && value < 10_000 {
		table, number = stated, value
	}
	switch {
	case table == record.NoTable && value < 10_000:
		err = e.refuse(reference, "does not name its table; add %s, or write it as in 40001", tableChoices)
	case table == record.NoTable || number > addressCount:
		err = e.refuse(reference, "is not a reference; write 0, 1, 3 or 4 and then four or five digits, as in 40001 or 400001")
	case stated != record.NoTable && stated != table:
		err = e.refuse(reference, "is among the %ss, not the %ss; correct it or the table", table, stated)
	case number == 0:
		err = e.refuse(reference, "counts from 0, but references count from 1; use table and address")
	}
	return record.Span{Table: table, Start: number - 1}, err
}

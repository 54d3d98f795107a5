package dataset

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"icsdqn/internal/table"
	"icsdqn/modbus"
	"icsdqn/record"
)

// The gas pipeline dataset (Turnipseed and Morris, Mississippi State
// University, 2015) has a row for each Modbus frame. Its loader rebuilds the
// frames and decodes them as the gateway would, so that everything after it
// sees raw registers and has to find their types for itself.

// The columns, in the order of gasColumns.
const (
	colUnit = iota
	colFunction
	colSetpoint
	colGain
	colResetRate
	colDeadband
	colCycleTime
	colRate
	colSystemMode
	colControlScheme
	colPump
	colSolenoid
	colPressure
	colChecksum
	colCommand
	colBinary // the labels may be left out, for scanning
	colCategory
	colAttack
	gasNumbers
)

var gasColumns = [gasNumbers]string{
	"address", "function", "setpoint", "gain", "reset rate", "deadband", "cycle time", "rate",
	"system mode", "control scheme", "pump", "solenoid", "pressure measurement", "crc rate",
	"command response", "binary result", "categorized result", "specific result",
}

// gasCategories are the names of the attack categories, from number 1.
var gasCategories = []string{"NMRI", "CMRI", "MSCI", "MPCI", "MFCI", "DoS", "Recon"}

// The master's cycle is one read and one write.
const (
	readFunction, readStart, readCount    = 3, 2999, 9
	writeFunction, writeStart, writeCount = 16, 3049, 18
	exceptionBit                          = 0x80
)

type gasRow [gasNumbers]float64

// gasLimits are the largest values of the columns that hold whole numbers.
var gasLimits = gasRow{
	colUnit: 255, colFunction: 255, colGain: 255, colChecksum: 65535, colCommand: 1,
	colSystemMode: 65535, colControlScheme: 65535, colPump: 65535, colSolenoid: 65535,
	colBinary: 1, colCategory: 7, colAttack: 1000,
}

type gasReader struct {
	*table.Reader
	columns [gasNumbers]int // -1 for a label that the file lacks
	time    int

	record  record.Record
	pdu     []byte
	request modbus.Exchange
	asked   int // the function that awaits its reply, or -1
}

func isGas(names []string) bool {
	return slices.Contains(names, gasColumns[colFunction]) || slices.Contains(names, gasColumns[colCommand])
}

func readGas(file string, t *table.Reader, warn func(string), yield func(*record.Record, record.Label, Attack) error) error {
	g, err := openGas(file, t)
	if err != nil {
		return err
	}
	var row gasRow
	var stalls uint64
	for g.Next() {
		last := g.record.Time
		if err := g.parse(&row); err != nil {
			return err
		}
		if !g.record.Time.After(last) {
			stalls++
		}
		g.decode(&row)
		label, attack := row.label()
		if err := yield(&g.record, label, attack); err != nil {
			return err
		}
	}
	if g.Err() == nil && stalls > g.record.Origin.Frame/4 {
		warn(file + ": the time often stands still or runs backwards, which skews the verdicts; a spreadsheet may have rounded or sorted it, so use the original file")
	}
	return g.Err()
}

func openGas(file string, t *table.Reader) (*gasReader, error) {
	g := &gasReader{Reader: t, asked: -1}
	var missing []string
	find := func(name string, needed bool) int {
		column, found := t.Column(name)
		if !found && needed {
			missing = append(missing, name)
		}
		if !found {
			return -1
		}
		return column
	}
	for i, name := range gasColumns {
		g.columns[i] = find(name, i < colBinary)
	}
	if g.time = find("time", true); missing != nil {
		return nil, fmt.Errorf("%s: no column named %s; the gas pipeline dataset of 2015 has them, and another table needs --label or --time", file, strings.Join(missing, ", "))
	}
	return g, nil
}

// parse reads the current row's numbers, and its time into the Record.
func (g *gasReader) parse(row *gasRow) (err error) {
	for i, column := range g.columns {
		if row[i] = math.NaN(); column < 0 {
			continue
		}
		if row[i], err = g.Number(column); err != nil {
			return err
		}
		v, limit := row[i], gasLimits[i]
		if limit > 0 && (v < 0 || v > limit || v > math.Trunc(v)) {
			return g.CellError(column, fmt.Sprintf("is not a whole number from 0 to %g", limit))
		}
	}
	for i, v := range row {
		if math.IsNaN(v) && row.needs(i) {
			return g.CellError(g.columns[i], "is missing, though this kind of frame carries it")
		}
	}
	g.record.Time, err = timeOf(g.Reader, g.time)
	return err
}

func (row *gasRow) needs(column int) bool {
	switch column {
	case colUnit, colFunction, colCommand:
		return true
	case colPressure:
		return row[colFunction] == readFunction && row[colCommand] == 0
	case colChecksum, colBinary, colCategory, colAttack:
		return false
	}
	return row[colFunction] == writeFunction && row[colCommand] == 1
}

func (row *gasRow) label() (record.Label, Attack) {
	var attack Attack
	if row[colCategory] > 0 {
		attack.Category = gasCategories[int(row[colCategory])-1]
	}
	if row[colAttack] > 0 {
		attack.Number = int(row[colAttack])
	}
	switch {
	case row[colBinary] == 1 || attack != Attack{}:
		return record.Attack, attack
	case row[colBinary] == 0 || row[colCategory] == 0 || row[colAttack] == 0:
		return record.Normal, attack
	}
	return record.Unlabelled, attack
}

// decode fills the Record from the frame that the row describes.
func (g *gasReader) decode(row *gasRow) {
	r, unit, function := &g.record, uint8(row[colUnit]), int(row[colFunction])
	g.pdu = row.appendPDU(g.pdu[:0])
	switch {
	case row[colCommand] == 1:
		g.request, g.asked = modbus.Begin(r, unit, g.pdu), function
	case function&^exceptionBit == g.asked:
		g.request.Finish(r, g.pdu)
		g.asked = -1
	default:
		modbus.DecodeUnpaired(r, g.pdu)
	}
	// What a row does not hold is unknown, not malformed.
	r.Faults &^= record.Malformed
	if !wellFormedLRC(row[colChecksum]) {
		r.Faults |= record.BadChecksum
	}
	r.Device.Unit = unit
	r.Origin.Frame++
}

func (row *gasRow) appendPDU(pdu []byte) []byte {
	words := func(values ...float64) {
		for _, v := range values {
			pdu = binary.BigEndian.AppendUint16(pdu, uint16(v))
		}
	}
	floats := func(values ...float64) {
		for _, v := range values {
			pdu = binary.BigEndian.AppendUint32(pdu, math.Float32bits(float32(v)))
		}
	}
	function, command := byte(row[colFunction]), row[colCommand] == 1
	pdu = append(pdu, function)
	switch {
	case function == readFunction && command:
		words(readStart, readCount)
	case function == readFunction:
		pdu = append(pdu, 2*readCount)
		words(0, 0, 0, 0, 0, 0, 0) // the dataset keeps only the pressure
		floats(row[colPressure])
	case function == writeFunction:
		if words(writeStart, writeCount); command {
			pdu = append(pdu, 2*writeCount)
			words(row[colControlScheme], row[colSystemMode], row[colPump], row[colSolenoid], 0, 0)
			floats(row[colSetpoint])
			words(row[colGain]*256, 0)
			floats(row[colResetRate], row[colRate], row[colDeadband], row[colCycleTime])
		}
	case function&exceptionBit != 0 && !command:
		pdu = append(pdu, 1) // the dataset keeps no code; this device's is "illegal function"
	}
	return pdu
}

// wellFormedLRC reports whether the checksum, which the dataset stores as two
// ASCII characters in one integer, is two hex digits. Its value is not used.
func wellFormedLRC(checksum float64) bool {
	const digits = "0123456789ABCDEF"
	return math.IsNaN(checksum) ||
		strings.IndexByte(digits, byte(int(checksum)>>8)) >= 0 && strings.IndexByte(digits, byte(int(checksum))) >= 0
}

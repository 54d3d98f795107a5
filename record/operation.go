package record

import "fmt"

// An Operation is what a request asks for, without the values. It is
// comparable, so it can key a map.
type Operation struct {
	Protocol Protocol
	Function uint8
	// Changes is set if carrying out the request alters the device.
	Changes bool
	// Sub tells apart requests of one function that name no points, such as
	// a diagnostic's sub-function, or that alter them without carrying their
	// values, such as a mask write's two masks.
	Sub uint32
	// Write is the points that the request sets, and Read those that the
	// reply returns. Either may be empty.
	Write, Read Span
}

// A Protocol gives meaning to an Operation's Function and Sub.
type Protocol uint8

// Protocol numbers are stored on disk: add to the end.
const (
	Modbus Protocol = iota
	EtherCAT
	Tabular // the rows of a table, whose columns are points
)

// String returns the protocol's name as Suricata's app_proto spells it.
func (p Protocol) String() string {
	return [...]string{Modbus: "modbus", EtherCAT: "ethercat", Tabular: "table"}[p]
}

// A Span is a run of adjacent points in one table. Addresses count from 0,
// as on the wire.
type Span struct {
	Table        Table
	Start, Count uint32
}

// End returns the address after the last point.
func (s Span) End() uint32 { return s.Start + s.Count }

// String returns text such as "holding registers 3049-3066".
func (s Span) String() string {
	if s.Count > 1 {
		return fmt.Sprintf("%ss %d-%d", s.Table, s.Start, s.End()-1)
	}
	return fmt.Sprintf("%s %d", s.Table, s.Start)
}

// A Table is one of a device's address spaces.
type Table uint8

// Table numbers are stored on disk: add to the end.
const (
	NoTable Table = iota
	Coils
	DiscreteInputs
	HoldingRegisters
	InputRegisters
	DriveCommands // EtherCAT's outputs that move a drive
	Outputs       // its other outputs
	Inputs
	WorkingCounters
	Settings // its objects and registers
	Columns  // a table's
	tableCount
)

// Valid reports whether t, which may have come from a file, is a known table.
func (t Table) Valid() bool { return t < tableCount }

// HoldsBits reports whether every value in the table is 0 or 1.
func (t Table) HoldsBits() bool { return t == Coils || t == DiscreteInputs }

// HoldsWords reports whether the table's values are raw 16-bit words, which
// may be halves of something wider.
func (t Table) HoldsWords() bool { return t == HoldingRegisters || t == InputRegisters }

// Cyclic reports whether the table is a process image, which is sent whole at
// a high rate. There a value of NaN stands for one that has no effect.
func (t Table) Cyclic() bool { return t >= DriveCommands && t <= WorkingCounters }

// String returns the name of one of the table's points.
func (t Table) String() string {
	return [...]string{
		NoTable:          "point",
		Coils:            "coil",
		DiscreteInputs:   "discrete input",
		HoldingRegisters: "holding register",
		InputRegisters:   "input register",
		DriveCommands:    "drive command",
		Outputs:          "output",
		Inputs:           "input",
		WorkingCounters:  "working counter",
		Settings:         "setting",
		Columns:          "column",
	}[t]
}

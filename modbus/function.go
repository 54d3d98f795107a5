package modbus

import (
	"fmt"

	"icsdqn/record"
)

// The public function codes, and the one vendor function with a known sub-code.
const (
	ReadCoils             = 1
	ReadDiscreteInputs    = 2
	ReadHoldingRegisters  = 3
	ReadInputRegisters    = 4
	WriteCoil             = 5
	WriteRegister         = 6
	ReadExceptionStatus   = 7
	Diagnostics           = 8
	GetEventCounter       = 11
	GetEventLog           = 12
	WriteCoils            = 15
	WriteRegisters        = 16
	ReportServerID        = 17
	ReadFileRecord        = 20
	WriteFileRecord       = 21
	MaskWriteRegister     = 22
	ReadWriteRegisters    = 23
	ReadFIFOQueue         = 24
	EncapsulatedInterface = 43
	UMAS                  = 90 // Schneider Electric

	exceptionBit = 0x80
)

// Exception codes.
const (
	IllegalFunction = 0x01
	IllegalAddress  = 0x02
	IllegalValue    = 0x03
	DeviceFailure   = 0x04
	NoPath          = 0x0A // a gateway cannot reach the device
	NoAnswer        = 0x0B // the device behind a gateway did not reply
)

// deviceIdentification is the only MEI type of function 43 that just reads.
const deviceIdentification = 14

// functions lists the public functions. Any other may alter the device.
var functions = [256]struct {
	name     string
	table    record.Table
	harmless bool
}{
	ReadCoils:             {"read coils", record.Coils, true},
	ReadDiscreteInputs:    {"read discrete inputs", record.DiscreteInputs, true},
	ReadHoldingRegisters:  {"read holding registers", record.HoldingRegisters, true},
	ReadInputRegisters:    {"read input registers", record.InputRegisters, true},
	WriteCoil:             {"write coil", record.Coils, false},
	WriteRegister:         {"write holding register", record.HoldingRegisters, false},
	ReadExceptionStatus:   {"read exception status", record.NoTable, true},
	Diagnostics:           {"diagnostics", record.NoTable, false},
	GetEventCounter:       {"read event counter", record.NoTable, true},
	GetEventLog:           {"read event log", record.NoTable, true},
	WriteCoils:            {"write coils", record.Coils, false},
	WriteRegisters:        {"write holding registers", record.HoldingRegisters, false},
	ReportServerID:        {"report server ID", record.NoTable, true},
	ReadFileRecord:        {"read file records", record.NoTable, true},
	WriteFileRecord:       {"write file records", record.NoTable, false},
	MaskWriteRegister:     {"mask write holding register", record.HoldingRegisters, false},
	ReadWriteRegisters:    {"write and read holding registers", record.HoldingRegisters, false},
	ReadFIFOQueue:         {"read FIFO queue", record.NoTable, true},
	EncapsulatedInterface: {"encapsulated interface transport", record.NoTable, false},
}

// diagnostics lists the sub-functions of function 8. Any other may alter the device.
var diagnostics = map[uint32]struct {
	name     string
	harmless bool
}{
	0:  {"return query data", true},
	1:  {"restart communications", false},
	2:  {"read diagnostic register", true},
	3:  {"change ASCII delimiter", false},
	4:  {"force listen-only mode", false},
	10: {"clear counters", false},
	11: {"read bus message count", true},
	12: {"read bus error count", true},
	13: {"read bus exception count", true},
	14: {"read server message count", true},
	15: {"read server no-response count", true},
	16: {"read server NAK count", true},
	17: {"read server busy count", true},
	18: {"read bus overrun count", true},
	20: {"clear overrun counter", false},
}

// IsPublic reports whether the standard defines the function, so that the
// shape of its messages can be checked.
func IsPublic(function uint8) bool { return functions[function].name != "" }

// Describe says what an operation does in an engineer's words, such as
// "read holding registers 2999-3007 (function 3)".
func Describe(op record.Operation) string {
	what, detail := functions[op.Function].name, ""
	switch writes, reads := op.Write.Count > 0, op.Read.Count > 0; {
	case op.Function == MaskWriteRegister && writes:
		what = fmt.Sprintf("mask write %s with AND %04X, OR %04X", op.Write, op.Sub>>16, op.Sub&0xFFFF)
	case (op.Function == ReadFileRecord || op.Function == WriteFileRecord) && (writes || reads):
		what += fmt.Sprintf(" %d-%d of file %d", op.Read.Start+op.Write.Start, op.Read.End()+op.Write.End()-1, op.Sub>>16)
		if last := op.Sub & 0xFFFF; last != op.Sub>>16 {
			what += fmt.Sprintf(" to %d", last)
		}
	case writes && reads:
		what = fmt.Sprintf("write %s and read %s", op.Write, op.Read)
	case writes:
		what = "write " + op.Write.String()
	case reads:
		what = "read " + op.Read.String()
	case op.Function == Diagnostics:
		if known, ok := diagnostics[op.Sub]; ok {
			what = known.name
		}
		detail = fmt.Sprintf(", sub-function %d", op.Sub)
	case op.Function == EncapsulatedInterface:
		if op.Sub == deviceIdentification {
			what = "read device identification"
		}
		detail = fmt.Sprintf(", MEI type %d", op.Sub)
	case op.Function == ReadFIFOQueue:
		what += fmt.Sprintf(" at %d", op.Sub)
	case op.Function == UMAS:
		what, detail = "Schneider UMAS request", fmt.Sprintf(", sub-code 0x%02X", op.Sub)
	case what == "":
		what = "vendor or unknown function"
	}
	return fmt.Sprintf("%s (function %d%s)", what, op.Function, detail)
}

var exceptions = [256]string{
	IllegalFunction: "illegal function",
	IllegalAddress:  "illegal data address",
	IllegalValue:    "illegal data value",
	DeviceFailure:   "device failure",
	0x05:            "acknowledge",
	0x06:            "device busy",
	0x07:            "negative acknowledge",
	0x08:            "memory parity error",
	NoPath:          "gateway path unavailable",
	NoAnswer:        "gateway target failed to respond",
}

// DescribeException returns text such as "exception 02 (illegal data address)".
func DescribeException(code uint8) string {
	if exceptions[code] == "" {
		return fmt.Sprintf("exception %02X", code)
	}
	return fmt.Sprintf("exception %02X (%s)", code, exceptions[code])
}

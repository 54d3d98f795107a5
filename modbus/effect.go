package modbus

import "icsdqn/record"

// Values returns the values of r's Span, where the message alone decides them.
// That is r.Values, or the result of a mask write that keeps no bit.
func Values(r *record.Record) []float64 {
	if r.Op.Function == MaskWriteRegister && !r.Reply && r.Faults == 0 && r.Op.Sub>>16 == 0 {
		return []float64{float64(r.Op.Sub)}
	}
	return r.Values
}

// MayRead returns the points whose values the reply to op can disclose.
func MayRead(op record.Operation) record.Span {
	if op.Function == ReadFIFOQueue {
		return record.Span{Table: record.HoldingRegisters, Start: op.Sub, Count: 1 + maxQueue}
	}
	return op.Read
}

// HasSubCode reports whether an Operation's Sub means anything for the function.
func HasSubCode(function uint8) bool {
	switch function {
	case Diagnostics, ReadFileRecord, WriteFileRecord, MaskWriteRegister, ReadFIFOQueue, EncapsulatedInterface, UMAS:
		return true
	}
	return false
}

// Plausible reports whether op, which may be what could be read of a malformed
// request, names a function and the points that it takes.
func Plausible(op record.Operation) bool {
	needsPoints := functions[op.Function].table != record.NoTable
	return op.Function != 0 && op.Function&exceptionBit == 0 && max(op.Read.End(), op.Write.End()) <= addressSpace &&
		(!needsPoints || op.Read.Count+op.Write.Count > 0)
}

// Answers reports whether pdu is a reply to the function, or its exception.
func Answers(pdu []byte, function uint8) bool {
	return len(pdu) > 0 && pdu[0]|exceptionBit == function|exceptionBit
}

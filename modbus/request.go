package modbus

import "icsdqn/record"

// The most points that one request may name.
const (
	maxReadBits       = 2000
	maxReadWords      = 125
	maxWriteBits      = 1968
	maxWriteWords     = 123
	maxReadWriteWords = 121 // written by function 23
	maxQueue          = 31  // registers in a FIFO queue
	addressSpace      = 1 << 16
)

// The two values that function 5 may write.
const coilOff, coilOn = 0x0000, 0xFF00

// referenceType starts every range of a file record message.
const referenceType = 6

// DecodeRequest sets r's Op, Values, Faults, Reply and Exception from a
// request's PDU. A malformed request keeps as much of its Op as could be
// read, and has no Values.
func DecodeRequest(r *record.Record, pdu []byte) {
	r.Op = record.Operation{Protocol: record.Modbus, Changes: true}
	r.Reply, r.Exception, r.Faults, r.Values = false, 0, 0, r.Values[:0]
	if len(pdu) == 0 || !decodeRequest(r, pdu[0], pdu[1:]) {
		r.Faults, r.Values = record.Malformed, r.Values[:0]
	}
}

// decodeRequest reports whether data is what the function calls for.
func decodeRequest(r *record.Record, function uint8, data []byte) bool {
	op, table := &r.Op, functions[function].table
	op.Function, op.Changes = function, !functions[function].harmless

	switch function {
	case ReadCoils, ReadDiscreteInputs:
		op.Read = spanAt(table, data)
		return len(data) == 4 && within(op.Read, maxReadBits)
	case ReadHoldingRegisters, ReadInputRegisters:
		op.Read = spanAt(table, data)
		return len(data) == 4 && within(op.Read, maxReadWords)
	case WriteCoil:
		op.Write = pointAt(table, data)
		if len(data) != 4 {
			return false
		}
		r.Values = append(r.Values, float64(data[2]&1))
		return word(data[2:]) == coilOff || word(data[2:]) == coilOn
	case WriteRegister:
		op.Write = pointAt(table, data)
		if len(data) != 4 {
			return false
		}
		r.Values = append(r.Values, float64(word(data[2:])))
		return true
	case WriteCoils:
		op.Write = spanAt(table, data)
		return within(op.Write, maxWriteBits) && decodeValues(r, op.Write, data[4:])
	case WriteRegisters:
		op.Write = spanAt(table, data)
		return within(op.Write, maxWriteWords) && decodeValues(r, op.Write, data[4:])
	case MaskWriteRegister:
		op.Write = pointAt(table, data)
		if len(data) >= 6 {
			op.Sub = bigEndian.Uint32(data[2:])
		}
		return len(data) == 6
	case ReadWriteRegisters:
		if len(data) < 8 {
			return false
		}
		op.Read, op.Write = spanAt(table, data), spanAt(table, data[4:])
		return within(op.Read, maxReadWords) && within(op.Write, maxReadWriteWords) &&
			decodeValues(r, op.Write, data[8:])
	case ReadExceptionStatus, GetEventCounter, GetEventLog, ReportServerID:
		return len(data) == 0
	case Diagnostics:
		if len(data) < 2 {
			return false
		}
		op.Sub = word(data)
		known, ok := diagnostics[op.Sub]
		op.Changes = !known.harmless
		// Sub-function 0 echoes any data; the other known ones take one word.
		return op.Sub == 0 || !ok || len(data) == 4
	case ReadFileRecord:
		op.Sub, op.Read = fileRanges(data, false)
		return op.Read.Count > 0
	case WriteFileRecord:
		op.Sub, op.Write = fileRanges(data, true)
		return op.Write.Count > 0
	case ReadFIFOQueue:
		op.Sub = pointAt(table, data).Start
		return len(data) == 2
	case EncapsulatedInterface:
		if len(data) == 0 {
			return false
		}
		op.Sub = uint32(data[0])
		op.Changes = op.Sub != deviceIdentification
		// Identification takes an access code of 1 to 4, and an object.
		return op.Changes || len(data) == 3 && data[1] >= 1 && data[1] <= 4
	case UMAS:
		if len(data) < 2 {
			return false
		}
		op.Sub = uint32(data[1]) // data[0] is a session key, which varies
		return true
	}
	return function != 0 && function&exceptionBit == 0
}

// fileRanges checks the sub-requests of function 20 or 21, and returns the
// smallest box around them: the lowest and the highest file, in the halves of
// files, and the records. Unlike a digest, a box cannot be made to match
// another place. It is empty if data is malformed.
func fileRanges(data []byte, withValues bool) (files uint32, records record.Span) {
	const rangeSize = 7
	if !counted(data) || len(data) == 1 {
		return 0, records
	}
	lowest, highest, start, end := uint32(addressSpace), uint32(0), uint32(addressSpace), uint32(0)
	for data = data[1:]; len(data) > 0; {
		if len(data) < rangeSize || data[0] != referenceType {
			return 0, records
		}
		file, s, size := word(data[1:]), spanAt(record.NoTable, data[3:]), rangeSize
		if withValues {
			size += 2 * int(s.Count)
		}
		if len(data) < size || !within(s, addressSpace) {
			return 0, records
		}
		lowest, highest, start, end = min(lowest, file), max(highest, file), min(start, s.Start), max(end, s.End())
		data = data[size:]
	}
	return lowest<<16 | highest, record.Span{Start: start, Count: end - start}
}

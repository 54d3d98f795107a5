package modbus

import "icsdqn/record"

// DecodeReply sets r's Op, Values, Faults, Reply and Exception from the PDU
// that answers request. A reply that does not fit the request is malformed,
// and has no Values.
func DecodeReply(r *record.Record, request record.Operation, pdu []byte) {
	r.Op = request
	r.Reply, r.Exception, r.Faults, r.Values = true, 0, 0, r.Values[:0]
	var fits bool
	switch {
	case len(pdu) == 0:
	case pdu[0]&exceptionBit != 0:
		r.Exception = exceptionCode(pdu)
		fits = len(pdu) == 2 && r.Exception != 0 && pdu[0] == request.Function|exceptionBit
	default:
		fits = pdu[0] == request.Function && decodeReply(r, pdu[1:])
	}
	if !fits {
		r.Faults, r.Values = record.Malformed, r.Values[:0]
	}
}

// DecodeUnpaired is DecodeReply for a reply whose request was not seen. Its
// Op holds only what the reply itself tells, which is never the points read.
func DecodeUnpaired(r *record.Record, pdu []byte) {
	op := record.Operation{Protocol: record.Modbus, Changes: true}
	if len(pdu) > 0 {
		op = impliedRequest(r, pdu)
	}
	DecodeReply(r, op, pdu)
	r.Op.Read, r.Values = record.Span{}, r.Values[:0]
	r.Faults |= record.Unpaired
	r.Exchange = 0
}

// impliedRequest returns a request that pdu would answer if it is well
// formed. It uses r as scratch space.
func impliedRequest(r *record.Record, pdu []byte) record.Operation {
	function := pdu[0] &^ exceptionBit
	op := record.Operation{Protocol: record.Modbus, Function: function, Changes: !functions[function].harmless}
	switch pdu[0] {
	case ReadCoils, ReadDiscreteInputs, ReadHoldingRegisters, ReadInputRegisters, ReadWriteRegisters:
		size := uint32(max(len(pdu)-2, 0))
		op.Read = record.Span{Table: functions[function].table, Count: size / 2}
		if op.Read.Table.HoldsBits() {
			op.Read.Count = size * 8
		}
	case WriteCoil, WriteRegister, WriteCoils, WriteRegisters, MaskWriteRegister,
		Diagnostics, WriteFileRecord, EncapsulatedInterface:
		DecodeRequest(r, pdu) // these replies start with a copy of the request
		op = r.Op
	}
	return op
}

func exceptionCode(pdu []byte) uint8 {
	if len(pdu) < 2 {
		return 0
	}
	return pdu[1]
}

// decodeReply reports whether data is what r.Op calls for.
func decodeReply(r *record.Record, data []byte) bool {
	op := &r.Op
	switch op.Function {
	case ReadCoils, ReadDiscreteInputs, ReadHoldingRegisters, ReadInputRegisters, ReadWriteRegisters:
		return decodeValues(r, op.Read, data)
	case WriteCoil:
		return len(data) == 4 && word(data) == op.Write.Start &&
			(word(data[2:]) == coilOff || word(data[2:]) == coilOn)
	case WriteRegister:
		return len(data) == 4 && word(data) == op.Write.Start
	case WriteCoils, WriteRegisters:
		return len(data) == 4 && spanAt(op.Write.Table, data) == op.Write
	case MaskWriteRegister:
		return len(data) == 6 && word(data) == op.Write.Start && bigEndian.Uint32(data[2:]) == op.Sub
	case ReadExceptionStatus:
		return len(data) == 1
	case Diagnostics:
		return len(data) >= 2 && word(data) == op.Sub
	case GetEventCounter:
		return len(data) == 4
	case GetEventLog:
		return counted(data) && data[0] >= 6 // status and two counters, then the events
	case ReportServerID:
		return counted(data)
	case ReadFileRecord:
		return fileContentsFit(data)
	case WriteFileRecord:
		files, records := fileRanges(data, true)
		return records.Count > 0 && files == op.Sub && records == op.Write
	case ReadFIFOQueue:
		return len(data) >= 4 && int(word(data)) == len(data)-2 &&
			word(data[2:]) <= maxQueue && 2*int(word(data[2:])) == len(data)-4
	case EncapsulatedInterface:
		return len(data) > 0 && uint32(data[0]) == op.Sub &&
			(op.Sub != deviceIdentification || identificationFits(data[1:]))
	}
	return op.Function != 0
}

// fileContentsFit checks function 20's reply: for each range a length, the
// reference type and whole registers.
func fileContentsFit(data []byte) bool {
	if !counted(data) || len(data) == 1 {
		return false
	}
	for data = data[1:]; len(data) > 0; {
		size := 1 + int(data[0])
		if size%2 != 0 || len(data) < size || data[1] != referenceType {
			return false
		}
		data = data[size:]
	}
	return true
}

// identificationFits checks a device identification: five bytes that end in
// the number of objects, then for each an id, a length and a value.
func identificationFits(data []byte) bool {
	if len(data) < 5 {
		return false
	}
	objects := data[4]
	for data = data[5:]; objects > 0 && len(data) >= 2 && len(data) >= 2+int(data[1]); objects-- {
		data = data[2+int(data[1]):]
	}
	// A list that continues in another reply may state its whole length.
	return len(data) == 0
}

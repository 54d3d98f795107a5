package modbus

import "icsdqn/record"

// AppendRequest appends a PDU that decodes to r. A Record keeps only points and
// sub-functions, so whatever else the request had is missing or zero, and one
// that was malformed is cut short after its address.
func AppendRequest(pdu []byte, r *record.Record) []byte {
	op := r.Op
	pdu = append(pdu, op.Function)
	switch op.Function {
	case ReadCoils, ReadDiscreteInputs, ReadHoldingRegisters, ReadInputRegisters:
		return appendWords(pdu, op.Read.Start, op.Read.Count)
	case WriteCoil, WriteRegister:
		return appendSingle(appendWords(pdu, op.Write.Start), r)
	case WriteCoils, WriteRegisters:
		return appendValues(appendWords(pdu, op.Write.Start, op.Write.Count), r)
	case ReadWriteRegisters:
		return appendValues(appendWords(pdu, op.Read.Start, op.Read.Count, op.Write.Start, op.Write.Count), r)
	}
	return appendSub(pdu, op)
}

// AppendReply is AppendRequest for a reply. The value that the reply to a single
// write echoes is taken from request, and is zero if that is nil.
func AppendReply(pdu []byte, r, request *record.Record) []byte {
	op := r.Op
	if r.Exception != 0 {
		return append(pdu, op.Function|exceptionBit, r.Exception)
	}
	pdu = append(pdu, op.Function)
	switch op.Function {
	case ReadCoils, ReadDiscreteInputs, ReadHoldingRegisters, ReadInputRegisters, ReadWriteRegisters:
		return appendValues(pdu, r)
	case WriteCoil, WriteRegister:
		if request == nil || len(request.Values) == 0 {
			return appendWords(pdu, op.Write.Start, 0)
		}
		return appendSingle(appendWords(pdu, op.Write.Start), request)
	case WriteCoils, WriteRegisters:
		return appendWords(pdu, op.Write.Start, op.Write.Count)
	}
	return appendSub(pdu, op)
}

func appendSub(pdu []byte, op record.Operation) []byte {
	switch op.Function {
	case MaskWriteRegister:
		return appendWords(pdu, op.Write.Start, op.Sub>>16, op.Sub)
	case Diagnostics:
		return appendWords(pdu, op.Sub, 0)
	case ReadFIFOQueue, UMAS:
		return appendWords(pdu, op.Sub)
	case EncapsulatedInterface:
		return append(pdu, uint8(op.Sub))
	}
	return pdu
}

func appendSingle(pdu []byte, r *record.Record) []byte {
	switch {
	case len(r.Values) == 0:
		return pdu
	case r.Op.Function == WriteCoil:
		return appendWords(pdu, uint32(r.Values[0])*coilOn)
	}
	return appendWords(pdu, uint32(r.Values[0]))
}

// appendValues appends a byte count and the values.
func appendValues(pdu []byte, r *record.Record) []byte {
	pdu = append(pdu, 0)
	start := len(pdu)
	for i, value := range r.Values {
		switch {
		case !r.Span().Table.HoldsBits():
			pdu = appendWords(pdu, uint32(value))
		case i%8 == 0:
			pdu = append(pdu, uint8(value))
		default:
			pdu[len(pdu)-1] |= uint8(value) << (i % 8)
		}
	}
	pdu[start-1] = uint8(len(pdu) - start)
	return pdu
}

func appendWords(pdu []byte, words ...uint32) []byte {
	for _, w := range words {
		pdu = bigEndian.AppendUint16(pdu, uint16(w))
	}
	return pdu
}

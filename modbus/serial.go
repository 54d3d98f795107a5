package modbus

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
)

// Broadcast is the unit that every device on a serial line obeys, and none answers.
const Broadcast = 0

const (
	crcSize      = 2
	minRTUSize   = 2 + crcSize
	maxRTUSize   = maxLength + crcSize
	maxASCIISize = len(":\r\n") + 2*(maxLength+1)
)

// MaxNoise is how many bytes may come before an RTU frame. A line that is not
// biased yields one or two when its driver turns on.
const MaxNoise = 3

// A Telegram is one message of a serial line, in RTU or ASCII framing.
type Telegram struct {
	Unit uint8
	PDU  []byte // empty if the frame was too damaged to have one
	// Intact is set if the checksum is right.
	Intact bool
}

var crcTable = func() (table [256]uint16) {
	for i := range table {
		table[i] = uint16(i)
		for range 8 {
			table[i] = table[i]>>1 ^ 0xA001*(table[i]&1)
		}
	}
	return table
}()

// crc is 0 over a frame that ends in its own checksum.
func crc(data []byte) uint16 {
	sum := uint16(0xFFFF)
	for _, b := range data {
		sum = sum>>8 ^ crcTable[byte(sum)^b]
	}
	return sum
}

// AppendRTU appends the RTU frame that carries pdu.
func AppendRTU(dst []byte, unit uint8, pdu []byte) []byte {
	start := len(dst)
	dst = append(append(dst, unit), pdu...)
	return binary.LittleEndian.AppendUint16(dst, crc(dst[start:]))
}

// NextRTUReply returns the reply that stream starts with, sharing its memory,
// and how many bytes it took, or 0 if more are needed.
//
// RTU ends a frame with a pause, which USB adapters and TCP do not preserve. So
// a public function's reply ends where its length says, and only another's, or a
// damaged one, needs the caller to say that the line has gone silent.
func NextRTUReply(stream []byte, silent bool) (Telegram, int) {
	return nextRTU(stream, silent, rtuReplySize)
}

// NextRTURequest is NextRTUReply for the other direction.
func NextRTURequest(stream []byte, silent bool) (Telegram, int) {
	return nextRTU(stream, silent, rtuRequestSize)
}

func nextRTU(stream []byte, silent bool, statedSize func([]byte) int) (Telegram, int) {
	size := statedSize(stream)
	whole := size > 0 && size <= len(stream)
	if whole && crc(stream[:size]) == 0 {
		return rtuTelegram(stream[:size], true), size
	}
	overlong := len(stream) > MaxNoise+maxRTUSize
	if !silent && !overlong {
		return Telegram{}, 0
	}
	for noise := 0; noise <= MaxNoise && noise+minRTUSize <= len(stream); noise++ {
		if frame := stream[noise:]; len(frame) <= maxRTUSize && statedSize(frame) <= len(frame) && crc(frame) == 0 {
			return rtuTelegram(frame, true), len(stream)
		}
	}
	if whole || overlong {
		return rtuTelegram(stream, false), len(stream)
	}
	return Telegram{}, 0
}

func rtuTelegram(frame []byte, intact bool) Telegram {
	return Telegram{frame[0], frame[1 : len(frame)-crcSize], intact}
}

// rtuReplySize returns the size that a reply states, or 0 if it states none.
func rtuReplySize(stream []byte) int {
	if len(stream) < minRTUSize {
		return minRTUSize
	}
	var data int
	switch function := stream[1]; function {
	case ReadCoils, ReadDiscreteInputs, ReadHoldingRegisters, ReadInputRegisters, ReadWriteRegisters,
		GetEventLog, ReportServerID, ReadFileRecord, WriteFileRecord:
		data = 1 + int(stream[2])
	case WriteCoil, WriteRegister, WriteCoils, WriteRegisters, GetEventCounter:
		data = 4
	case MaskWriteRegister:
		data = 6
	case ReadExceptionStatus:
		data = 1
	case ReadFIFOQueue:
		data = 2 + int(word(stream[2:]))
	default:
		if function&exceptionBit == 0 {
			return 0
		}
		data = 1
	}
	return min(minRTUSize+data, maxRTUSize)
}

// rtuRequestSize returns the size that a request states, or 0 if it states none.
func rtuRequestSize(stream []byte) int {
	if len(stream) < minRTUSize {
		return minRTUSize
	}
	countedAfter := func(fixed int) int {
		if len(stream) <= 2+fixed {
			return fixed + 1
		}
		return fixed + 1 + int(stream[2+fixed])
	}
	data := 0
	switch stream[1] {
	case ReadExceptionStatus, GetEventCounter, GetEventLog, ReportServerID:
	case ReadFIFOQueue:
		data = 2
	case ReadCoils, ReadDiscreteInputs, ReadHoldingRegisters, ReadInputRegisters, WriteCoil, WriteRegister:
		data = 4
	case MaskWriteRegister:
		data = 6
	case ReadFileRecord, WriteFileRecord:
		data = countedAfter(0)
	case WriteCoils, WriteRegisters:
		data = countedAfter(4)
	case ReadWriteRegisters:
		data = countedAfter(8)
	default:
		return 0
	}
	return min(minRTUSize+data, maxRTUSize)
}

// lrc is 0 over a message that ends in its own checksum.
func lrc(data []byte) (sum byte) {
	for _, b := range data {
		sum -= b
	}
	return sum
}

// AppendASCII appends the ASCII frame that carries pdu.
func AppendASCII(dst []byte, unit uint8, pdu []byte) []byte {
	const digits = "0123456789ABCDEF" // some devices take no lower case
	dst = append(dst, ':')
	for _, part := range [][]byte{{unit}, pdu, {lrc(pdu) - unit}} {
		for _, b := range part {
			dst = append(dst, digits[b>>4], digits[b&15])
		}
	}
	return append(dst, "\r\n"...)
}

// NextASCII returns the first message in stream, and how many bytes it took, or
// 0 if more are needed. It decodes in place, so those bytes are overwritten.
func NextASCII(stream []byte) (Telegram, int) {
	const longest = 2 * maxASCIISize // a frame, and as much noise
	taken := 0
	for line := range bytes.Lines(stream[:min(len(stream), longest)]) {
		taken += len(line)
		// A colon starts a frame afresh, and what lies between frames is noise.
		line, ended := bytes.CutSuffix(line, []byte("\n"))
		if start := bytes.LastIndexByte(line, ':'); ended && start >= 0 {
			return asciiTelegram(bytes.TrimSuffix(line[start+1:], []byte("\r"))), taken
		}
	}
	if taken == longest {
		return Telegram{}, taken
	}
	return Telegram{}, 0
}

func asciiTelegram(digits []byte) Telegram {
	size := len(digits)/2 - 1 // without the checksum
	n, err := hex.Decode(digits, digits)
	if size < minLength || size > maxLength || n < size {
		return Telegram{}
	}
	return Telegram{digits[0], digits[1:size], err == nil && lrc(digits[:n]) == 0}
}

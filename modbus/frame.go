// Package modbus turns Modbus messages into Records: Modbus/TCP framing, the
// PDUs of the public functions, and the pairing of replies with requests.
// Nothing in it allocates per message, and no input makes it fail: what does
// not fit the protocol becomes a Record with a fault.
package modbus

import (
	"encoding/binary"
	"errors"
)

// Port is the registered port of Modbus/TCP.
const Port = 502

const (
	headerSize = 7 // transaction, protocol, length, unit
	// The length field counts the unit and the PDU. The standard ends at 254,
	// but Schneider's function 90 sends 255.
	minLength, maxLength = 2, 255

	// MaxFrameSize is the size of the longest Frame.
	MaxFrameSize = headerSize - 1 + maxLength
)

// The ways in which bytes can fail to be Modbus/TCP.
var (
	ErrProtocol = errors.New("not Modbus/TCP: the protocol identifier is not 0")
	ErrLength   = errors.New("not Modbus/TCP: the length field is not between 2 and 255")
)

var bigEndian = binary.BigEndian

// A Frame is one whole Modbus/TCP message: the MBAP header, then a PDU of at
// least one byte.
type Frame []byte

// NextFrame returns the frame that stream starts with, sharing its memory, or
// nil if more bytes are needed. After an error, nothing tells where in the
// stream the next frame starts.
func NextFrame(stream []byte) (Frame, error) {
	if len(stream) >= 4 && bigEndian.Uint16(stream[2:]) != 0 {
		return nil, ErrProtocol
	}
	if len(stream) < headerSize-1 {
		return nil, nil
	}
	length := int(bigEndian.Uint16(stream[4:]))
	if length < minLength || length > maxLength {
		return nil, ErrLength
	}
	size := headerSize - 1 + length
	if len(stream) < size {
		return nil, nil
	}
	return stream[:size:size], nil
}

// AppendFrame appends the frame that carries pdu.
func AppendFrame(dst []byte, transaction uint16, unit uint8, pdu []byte) []byte {
	dst = bigEndian.AppendUint16(dst, transaction)
	dst = bigEndian.AppendUint16(dst, 0)
	dst = bigEndian.AppendUint16(dst, uint16(1+len(pdu)))
	return append(append(dst, unit), pdu...)
}

// AppendException appends the frame that refuses a request with code.
func AppendException(dst []byte, transaction uint16, unit, function, code uint8) []byte {
	return AppendFrame(dst, transaction, unit, []byte{function | exceptionBit, code})
}

// Transaction returns the identifier that a reply copies from its request.
func (f Frame) Transaction() uint16 { return bigEndian.Uint16(f) }

// Unit returns the unit identifier.
func (f Frame) Unit() uint8 { return f[headerSize-1] }

// PDU returns the function code and its data.
func (f Frame) PDU() []byte { return f[headerSize:] }

// Function returns the function code without the exception bit.
func (f Frame) Function() uint8 { return f[headerSize] &^ exceptionBit }

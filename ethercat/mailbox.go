package ethercat

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

// An Object is an index and a sub-index of a slave's object dictionary.
type Object uint32

// NewObject returns the Object with the given index and sub-index.
func NewObject(index uint16, sub uint8) Object { return Object(index)<<8 | Object(sub) }

func (o Object) Index() uint16  { return uint16(o >> 8) }
func (o Object) Sub() uint8     { return uint8(o) }
func (o Object) String() string { return fmt.Sprintf("0x%04X:%02X", o.Index(), o.Sub()) }

// MarshalText writes the Object as manuals do, in hexadecimal.
func (o Object) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads text such as "0x7000:01" or "6040".
func (o *Object) UnmarshalText(text []byte) error {
	indexText, subText, hasSub := strings.Cut(strings.ToLower(string(text)), ":")
	if !hasSub {
		subText = "0"
	}
	index, err := strconv.ParseUint(strings.TrimPrefix(indexText, "0x"), 16, 16)
	sub, subErr := strconv.ParseUint(strings.TrimPrefix(subText, "0x"), 16, 8)
	if err != nil || subErr != nil {
		return fmt.Errorf("%q is not an object; write its index and sub-index in hexadecimal, as in 0x7000:01", text)
	}
	*o = NewObject(uint16(index), uint8(sub))
	return nil
}

// A Mail is the content of a mailbox.
type Mail struct {
	Protocol uint8
	Body     []byte
}

// Mailbox protocols.
const (
	CoE = 3
	FoE = 4
	SoE = 5
)

const mailHeaderSize = 6

// ParseMail reports whether b holds a whole message.
func ParseMail(b []byte) (Mail, bool) {
	if len(b) < mailHeaderSize || len(b) < mailHeaderSize+int(le.Uint16(b)) {
		return Mail{}, false
	}
	return Mail{Protocol: b[5] & 0x0F, Body: b[mailHeaderSize:][:le.Uint16(b)]}, true
}

// An SDO is one step of a transfer to or from the object dictionary.
type SDO struct {
	Step     Step
	Response bool
	// Object, Complete and Size belong to the step that starts a transfer.
	// Complete access takes all sub-indexes from the Object's on.
	Object   Object
	Complete bool
	Size     int
	// Data is this step's share of the value.
	Data []byte
}

// A Step is the kind of an SDO message.
type Step uint8

// The steps, numbered as a request's command specifier.
const (
	DownloadSegment Step = iota
	Download
	Upload
	UploadSegment
	Abort
	unknownStep
)

// CoE services, and the sizes of an SDO's parts.
const (
	sdoRequest, sdoResponse, sdoInformation = 2, 3, 8

	coeHeaderSize, sdoSize, expeditedSize = 2, 8, 4
	expeditedBit, sizedBit, completeBit   = 0x02, 0x01, 0x10
)

// responseSteps is the Step of each of a response's command specifiers.
var responseSteps = [8]Step{UploadSegment, DownloadSegment, Upload, Download, Abort, unknownStep, unknownStep, unknownStep}

func (m Mail) service() uint8 {
	if m.Protocol != CoE || len(m.Body) < coeHeaderSize {
		return 0
	}
	return m.Body[1] >> 4
}

// SDO returns the message as an SDO, if it is one.
func (m Mail) SDO() (s SDO, ok bool) {
	service := m.service()
	if service != sdoRequest && service != sdoResponse || len(m.Body) < coeHeaderSize+sdoSize {
		return s, false
	}
	b := m.Body[coeHeaderSize:]
	if s.Step, s.Response = Step(b[0]>>5), service == sdoResponse; s.Response {
		s.Step = responseSteps[s.Step]
	}
	if s.Step == DownloadSegment || s.Step == UploadSegment {
		if s.Data = b[1:]; len(b) == sdoSize {
			s.Data = b[1 : sdoSize-int(b[0]>>1&7)]
		}
		return s, true
	}
	s.Object, s.Complete = NewObject(le.Uint16(b[1:]), b[3]), b[0]&completeBit != 0
	switch {
	case !s.hasValue():
	case b[0]&expeditedBit != 0:
		s.Size = expeditedSize - int(b[0]>>2&3*(b[0]&sizedBit))
		s.Data = b[4:][:s.Size]
	default:
		s.Size = int(min(le.Uint32(b[4:]), 1<<30))
		s.Data = b[sdoSize:][:min(s.Size, len(b)-sdoSize)]
	}
	return s, s.Step < unknownStep
}

func (s SDO) hasValue() bool {
	return s.Step == Download && !s.Response || s.Step == Upload && s.Response
}

// AppendMail appends the message of a transfer that takes one step, or of an Abort.
func (s SDO) AppendMail(b []byte) []byte {
	service, specifier := byte(sdoRequest), byte(s.Step)
	if s.Response && s.Step != Abort {
		if service = sdoResponse; s.Step == Download {
			specifier = 3
		}
	}
	command, value, rest := specifier<<5, [expeditedSize]byte{}, []byte(nil)
	if s.Complete {
		command |= completeBit
	}
	if n := len(s.Data); n > 0 && n <= expeditedSize {
		command |= byte(expeditedSize-copy(value[:], s.Data))<<2 | expeditedBit | sizedBit
	} else if s.hasValue() {
		command, rest = command|sizedBit, s.Data
		le.PutUint32(value[:], uint32(n))
	}
	b = append(le.AppendUint16(b, uint16(coeHeaderSize+sdoSize+len(rest))), 0, 0, 0, CoE, 0, service<<4, command)
	b = append(le.AppendUint16(b, s.Object.Index()), s.Object.Sub())
	return append(append(b, value[:]...), rest...)
}

// digest is the value of up to four bytes, and the checksum of more.
func digest(data []byte) uint32 {
	if len(data) > expeditedSize {
		return crc32.ChecksumIEEE(data)
	}
	var value [expeditedSize]byte
	copy(value[:], data)
	return le.Uint32(value[:])
}

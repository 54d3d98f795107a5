package ethercat

import "strconv"

// The registers of a slave controller that matter here.
const (
	RegStation       = 0x0010
	RegControl       = 0x0120 // AL control: the State that the master requests
	RegStatus        = 0x0130
	RegWatchdog      = 0x0400
	RegEEPROMControl = 0x0502
	RegEEPROMAddress = 0x0504
	RegEEPROMData    = 0x0508
	RegFMMUs         = 0x0600
	RegSyncManagers  = 0x0800
	RegSystemTime    = 0x0910

	watchdogEnd = 0x0440
	// firstBuffer is the lowest address of process data: the digital outputs.
	firstBuffer = 0x0F00
)

// A slave has up to Units FMMUs and as many sync managers, of these sizes.
const (
	Units           = 16
	FMMUSize        = 16
	SyncManagerSize = 8
)

// A State is a step of a slave's start-up.
type State uint8

// The states. Only in Op does a slave act on its outputs.
const (
	Init   State = 1
	PreOp  State = 2
	Boot   State = 3
	SafeOp State = 4
	Op     State = 8
)

func (s State) String() string {
	if names := [...]string{Init: "INIT", PreOp: "PREOP", Boot: "BOOT", SafeOp: "SAFEOP", Op: "OP"}; s <= Op && names[s] != "" {
		return names[s]
	}
	return strconv.Itoa(int(s))
}

// requestedState returns the state that a write asks for, if it does.
func (d Datagram) requestedState() (State, bool) {
	if !d.overlaps(RegControl, RegControl+1) {
		return 0, false
	}
	return State(d.Data()[RegControl-d.Offset()] & 0x0F), true
}

// An FMMU maps a run of bits of the process image onto a slave's memory.
// Its addresses and its length count bits.
type FMMU struct {
	Number   uint8  `json:"number"`
	Logical  uint64 `json:"logical"`
	Physical uint32 `json:"physical"`
	Bits     uint32 `json:"bits"`
	Reads    bool   `json:"reads,omitempty"`
	Writes   bool   `json:"writes,omitempty"`
}

// ParseFMMU reads an FMMU's registers, and reports whether it maps anything.
func ParseFMMU(number int, b []byte) (FMMU, bool) {
	length, first, last := int(le.Uint16(b[4:])), int(b[6]&7), int(b[7]&7)
	bits := 8*(length-1) + last + 1 - first
	return FMMU{
		Number:  uint8(number),
		Logical: 8*uint64(le.Uint32(b)) + uint64(first), Physical: 8*uint32(le.Uint16(b[8:])) + uint32(b[10]&7),
		Bits: uint32(bits), Reads: b[11]&1 != 0, Writes: b[11]&2 != 0,
	}, b[12]&1 != 0 && b[11]&3 != 0 && bits > 0
}

// Registers is the inverse of ParseFMMU.
func (f FMMU) Registers() (b [FMMUSize]byte) {
	last := f.Logical + uint64(f.Bits) - 1
	le.PutUint32(b[:], uint32(f.Logical/8))
	le.PutUint16(b[4:], uint16(last/8-f.Logical/8+1))
	le.PutUint16(b[8:], uint16(f.Physical/8))
	b[6], b[7], b[10], b[12] = byte(f.Logical%8), byte(last%8), byte(f.Physical%8), 1
	if f.Reads {
		b[11] |= 1
	}
	if f.Writes {
		b[11] |= 2
	}
	return b
}

func (f FMMU) carries(output bool) bool { return output && f.Writes || !output && f.Reads }

// A SyncManager guards a stretch of a slave's memory: a mailbox, or a buffer
// of process data.
type SyncManager struct {
	Number  uint8  `json:"number"`
	Start   uint16 `json:"start"`
	Length  uint16 `json:"length"`
	Output  bool   `json:"output,omitempty"` // the master writes it
	Mailbox bool   `json:"mailbox,omitempty"`
}

// ParseSyncManager reads a sync manager's registers, and reports whether it is in use.
func ParseSyncManager(number int, b []byte) (SyncManager, bool) {
	m := SyncManager{Number: uint8(number), Start: le.Uint16(b), Length: le.Uint16(b[2:]), Output: b[4]>>2&3 == 1, Mailbox: b[4]&3 == 2}
	return m, b[6]&1 != 0 && m.Length > 0
}

// Registers is the inverse of ParseSyncManager.
func (m SyncManager) Registers() (b [SyncManagerSize]byte) {
	le.PutUint16(b[:], m.Start)
	le.PutUint16(b[2:], m.Length)
	b[4], b[6] = 0x20, 1
	if m.Output {
		b[4] |= 0x04
	}
	if m.Mailbox {
		b[4] |= 0x02
	}
	return b
}

func (m SyncManager) end() int { return int(m.Start) + int(m.Length) }

package ethercat

import "strconv"

// A Datagram is one command: header, data and working counter. If it is not
// Whole, only Command and SetCommand may be used.
type Datagram []byte

const (
	headerSize = 10
	overhead   = headerSize + 2
	lengthMask = 1<<11 - 1
	moreBit    = 0x80
)

// Whole reports whether the frame had room for all that the header announces.
func (d Datagram) Whole() bool { return len(d) >= overhead && len(d) >= overhead+d.Length() }

func (d Datagram) Command() Command { return Command(d[0]) }
func (d Datagram) Index() uint8     { return d[1] }

// Address is a logical address, or Slave in the low half and Offset in the high.
func (d Datagram) Address() uint32 { return le.Uint32(d[2:]) }

// Slave is a station address, or a position that every slave adds one to.
func (d Datagram) Slave() uint16 { return le.Uint16(d[2:]) }

// Offset is a place in a slave's memory.
func (d Datagram) Offset() int { return int(le.Uint16(d[4:])) }

func (d Datagram) Length() int            { return int(le.Uint16(d[6:]) & lengthMask) }
func (d Datagram) Data() []byte           { return d[headerSize : len(d)-2] }
func (d Datagram) WorkingCounter() uint16 { return le.Uint16(d[len(d)-2:]) }
func (d Datagram) more() bool             { return d[7]&moreBit != 0 }

func (d Datagram) SetCommand(c Command)       { d[0] = byte(c) }
func (d Datagram) SetSlave(slave uint16)      { le.PutUint16(d[2:], slave) }
func (d Datagram) SetWorkingCounter(n uint16) { le.PutUint16(d[len(d)-2:], n) }

// Physical returns the Address of a place in one slave's memory.
func Physical(slave uint16, offset int) uint32 { return uint32(offset)<<16 | uint32(slave) }

// overlaps reports whether a physical datagram touches memory from one offset
// up to another.
func (d Datagram) overlaps(from, to int) bool {
	return d.Offset() < to && d.Offset()+d.Length() > from && d.Length() > 0
}

// within reports whether it touches nothing else.
func (d Datagram) within(from, to int) bool {
	return d.Offset() >= from && d.Offset()+d.Length() <= to
}

// copyTo copies the part of the data that belongs in memory that starts at base.
func (d Datagram) copyTo(memory []byte, base int) bool {
	if !d.overlaps(base, base+len(memory)) {
		return false
	}
	copy(memory[max(d.Offset()-base, 0):], d.Data()[max(base-d.Offset(), 0):])
	return true
}

// A Command says which slaves a datagram is for, and what they do with it.
type Command uint8

// The commands address by position (AP), by station (FP), everyone (B) or the
// process image (L). In the last two, one slave reads and all others write.
const (
	NOP Command = iota
	APRD
	APWR
	APRW
	FPRD
	FPWR
	FPRW
	BRD
	BWR
	BRW
	LRD
	LWR
	LRW
	ARMW
	FRMW
)

var commandNames = [...]string{"NOP", "APRD", "APWR", "APRW", "FPRD", "FPWR", "FPRW", "BRD", "BWR", "BRW", "LRD", "LWR", "LRW", "ARMW", "FRMW"}

func (c Command) String() string {
	if c > FRMW {
		return "command " + strconv.Itoa(int(c))
	}
	return commandNames[c]
}

// Reads reports whether slaves put data into the datagram.
func (c Command) Reads() bool { return c != NOP && c <= FRMW && (c%3 != 2 || c == FRMW) }

// Writes reports whether slaves take data from the datagram.
func (c Command) Writes() bool { return c != NOP && c <= FRMW && (c%3 != 1 || c == ARMW) }

// Logical reports whether the address is in the process image.
func (c Command) Logical() bool { return c >= LRD && c <= LRW }

// Positional reports whether the address counts slaves along the wire.
func (c Command) Positional() bool { return c >= APRD && c <= APRW || c == ARMW }

// Broadcast reports whether every slave takes part.
func (c Command) Broadcast() bool { return c >= BRD && c <= BRW || c.relays() }

// relays reports whether what is written comes from a slave, not the master.
func (c Command) relays() bool { return c == ARMW || c == FRMW }

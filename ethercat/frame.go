// Package ethercat reads EtherCAT as the slaves do: frames and datagrams,
// mailbox traffic, and the process image with its CiA 402 drives.
//
// Process data does not describe itself. A [Layout] says what its bits mean,
// and comes from a start-up on the wire, from [ReadENI] or from [Declare]. A
// [Decoder] follows both directions of one segment, compares each start-up
// with the Layout, and turns datagrams into Records.
package ethercat

import "encoding/binary"

// EtherType marks an EtherCAT frame, and is also EtherCAT's UDP port.
const EtherType = 0x88A4

const (
	macsSize        = 12
	frameHeaderSize = 2
	datagramsType   = 1 // the frame type that slave controllers process
)

var le, be = binary.LittleEndian, binary.BigEndian

// A Frame is the datagrams of one Ethernet frame. They share its memory.
type Frame struct {
	Datagrams []Datagram
	checksum  []byte // UDP's, if that is what carries them
}

// Parse reports whether an Ethernet frame holds datagrams: directly, behind
// VLAN tags or in UDP. It reuses f's memory.
func (f *Frame) Parse(ethernet []byte) bool {
	if len(ethernet) < macsSize+2 {
		return f.ParsePayload(0, nil)
	}
	return f.ParsePayload(be.Uint16(ethernet[macsSize:]), ethernet[macsSize+2:])
}

// ParsePayload is Parse for what follows a link header of any kind.
func (f *Frame) ParsePayload(etherType uint16, b []byte) bool {
	const ipv4, vlan, serviceVLAN, oldServiceVLAN = 0x0800, 0x8100, 0x88A8, 0x9100
	f.Datagrams, f.checksum = f.Datagrams[:0], nil
	for (etherType == vlan || etherType == serviceVLAN || etherType == oldServiceVLAN) && len(b) >= 4 {
		etherType, b = be.Uint16(b[2:]), b[4:]
	}
	if etherType == ipv4 {
		b = f.openUDP(b)
	} else if etherType != EtherType {
		return false
	}
	if len(b) <= frameHeaderSize || b[1]>>4 != datagramsType {
		return false
	}
	// Slaves follow the "more" bits and ignore the header's length, which some
	// masters get wrong.
	for b = b[frameHeaderSize:]; len(b) > 0; {
		d := Datagram(b)
		if !d.Whole() {
			f.Datagrams = append(f.Datagrams, d)
			break
		}
		size := overhead + d.Length()
		if f.Datagrams, b = append(f.Datagrams, d[:size:size]), b[size:]; !d.more() {
			break
		}
	}
	return true
}

// openUDP checks no more than a slave does, which knows nothing of IP's
// lengths, checksums or fragments.
func (f *Frame) openUDP(ip []byte) []byte {
	const shortestHeader, udp, udpHeaderSize = 20, 17, 8
	if len(ip) < shortestHeader || ip[9] != udp {
		return nil
	}
	b := ip[min(max(4*int(ip[0]&0x0F), shortestHeader), len(ip)):]
	if len(b) < udpHeaderSize || be.Uint16(b[2:]) != EtherType {
		return nil
	}
	f.checksum = b[6:udpHeaderSize]
	return b[udpHeaderSize:]
}

// Rewritten must be called after a change to a datagram. It clears the UDP
// checksum, if there is one, as the first slave would.
func (f *Frame) Rewritten() { clear(f.checksum) }

// A Builder makes frames.
type Builder struct {
	frame []byte
	last  int // where the last datagram starts
}

// Start begins a frame from the given address to everyone.
func (b *Builder) Start(source [6]byte) {
	b.frame = append(append(b.frame[:0], 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF), source[:]...)
	b.frame, b.last = append(be.AppendUint16(b.frame, EtherType), 0, 0), 0
}

// Add appends a datagram.
func (b *Builder) Add(c Command, index uint8, address uint32, data []byte) {
	if b.last > 0 {
		b.frame[b.last+7] |= moreBit
	}
	b.last = len(b.frame)
	b.frame = le.AppendUint32(append(b.frame, byte(c), index), address)
	b.frame = append(le.AppendUint16(b.frame, uint16(len(data))), 0, 0)
	b.frame = append(append(b.frame, data...), 0, 0)
	const header = macsSize + 2
	le.PutUint16(b.frame[header:], datagramsType<<12|uint16(len(b.frame)-header-frameHeaderSize))
}

// Frame returns the frame so far, which is valid until the next Start.
func (b *Builder) Frame() []byte { return b.frame }

package capture

import (
	"encoding/binary"
	"time"

	"github.com/gopacket/gopacket"

	"icsdqn/modbus"
)

const (
	maxDatagrams    = 128
	maxDatagramSize = 1 << 16
	fragmentUnit    = 8 // bytes; offsets count in these
	// maxFragmentWait is how long Linux waits for the rest of a datagram.
	maxFragmentWait = 30 * time.Second
)

// A fragment is a piece of an IPv4 or IPv6 datagram.
type fragment struct {
	id     uint32
	next   gopacket.LayerType
	offset int // in fragmentUnits
	more   bool
	data   []byte
}

// A reassembler joins fragments, or else whoever sent them could hide a
// message. Where they overlap the first copy counts, as in a TCP stream.
//
// gopacket's defragmenters set no limit on the datagrams that they await, and do
// not tell which they give up.
type reassembler struct {
	datagrams map[datagramKey]*datagram
	tally     *tally
}

type datagramKey struct {
	flow flow // without its ports
	id   uint32
	next gopacket.LayerType
}

type datagram struct {
	began  stamp
	data   []byte
	filled []bool // by fragmentUnit
	prefix int    // the units that are filled from the start
	size   int    // 0 until the last fragment has come
}

// add returns the datagram's payload once it is whole, and nil until then.
func (r *reassembler) add(s *segment, f fragment) []byte {
	start := f.offset * fragmentUnit
	if f.offset == 0 && !f.more {
		return f.data
	}
	if start+len(f.data) > maxDatagramSize || f.more && len(f.data)%fragmentUnit != 0 {
		return nil // no host takes it
	}
	key := datagramKey{s.flow, f.id, f.next}
	d := r.datagrams[key]
	if d != nil && s.time.Sub(d.began.time) > maxFragmentWait {
		r.giveUp(key)
		d = nil
	}
	if d == nil {
		if len(r.datagrams) == maxDatagrams {
			r.giveUp(r.oldest())
		}
		d = &datagram{began: s.stamp}
		r.datagrams[key] = d
	}
	if !f.more && d.size == 0 {
		d.size = start + len(f.data)
	}
	d.fill(f)
	if d.size == 0 || d.prefix*fragmentUnit < d.size {
		return nil
	}
	delete(r.datagrams, key)
	return d.data[:d.size]
}

func (d *datagram) fill(f fragment) {
	units := (len(f.data) + fragmentUnit - 1) / fragmentUnit
	if lacking := f.offset + units - len(d.filled); lacking > 0 {
		d.filled, d.data = append(d.filled, make([]bool, lacking)...), append(d.data, make([]byte, lacking*fragmentUnit)...)
	}
	for i := range units {
		if unit := f.offset + i; !d.filled[unit] {
			d.filled[unit] = true
			copy(d.data[unit*fragmentUnit:][:fragmentUnit], f.data[i*fragmentUnit:])
		}
	}
	for d.prefix < len(d.filled) && d.filled[d.prefix] {
		d.prefix++
	}
}

func (r *reassembler) oldest() (key datagramKey) {
	var first *datagram
	for k, d := range r.datagrams {
		if first == nil || d.began.frame < first.began.frame {
			key, first = k, d
		}
	}
	return key
}

// giveUp forgets a datagram, and counts it if its ports say that it was Modbus.
func (r *reassembler) giveUp(key datagramKey) {
	d := r.datagrams[key]
	if d.prefix > 0 && (binary.BigEndian.Uint16(d.data) == modbus.Port || binary.BigEndian.Uint16(d.data[2:]) == modbus.Port) {
		r.tally.fragments.add(d.began.frame)
	}
	delete(r.datagrams, key)
}

func (r *reassembler) flush() {
	for len(r.datagrams) > 0 {
		r.giveUp(r.oldest())
	}
}

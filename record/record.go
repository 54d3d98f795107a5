// Package record defines the one value that icsdqn judges. Wires, captures
// and datasets all become Records, and nothing downstream can tell them apart.
package record

import (
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// A Record is one message: who sent it, what it asks or answers, and the
// point values that it carries. It has no label, so no detector can read one.
//
// Producers reuse a Record and its Values. Whoever keeps one takes a Clone.
type Record struct {
	Time   time.Time
	Client netip.Addr // the zero Addr where the source names none
	Device Device

	// Op is what the request asked for, in the reply as well.
	Op    Operation
	Reply bool
	// Exchange is shared by a request and its reply, and by no other Record
	// of the same stream. It is zero in a reply whose request was not seen.
	Exchange uint64
	// Exception is the device's error code in a reply that has one.
	Exception uint8
	Faults    Faults

	// Values holds one value for each point of Span, or is empty.
	Values []float64

	Origin Origin
}

// Span returns the points that Values belongs to.
func (r *Record) Span() Span {
	if r.Reply {
		return r.Op.Read
	}
	return r.Op.Write
}

// Clone returns a copy that shares no memory with r.
func (r *Record) Clone() Record {
	clone := *r
	clone.Values = slices.Clone(r.Values)
	return clone
}

// CopyFrom is Clone that reuses the memory of r's Values.
func (r *Record) CopyFrom(other *Record) {
	values := append(r.Values[:0], other.Values...)
	*r = *other
	r.Values = values
}

// A Device is one unit behind one address.
type Device struct {
	Addr netip.Addr // the zero Addr where the source names none
	Unit uint8
}

// String returns text such as "192.0.2.7 unit 4".
func (d Device) String() string {
	if !d.Addr.IsValid() {
		return fmt.Sprintf("unit %d", d.Unit)
	}
	return fmt.Sprintf("%s unit %d", d.Addr, d.Unit)
}

// Origin tells a person where to find a Record. No verdict depends on it.
type Origin struct {
	ClientPort, DevicePort uint16
	// Frame is the 1-based capture frame that completed the message, or the
	// dataset row. It is zero on a live connection.
	Frame uint64
}

// Faults is the set of things that are wrong with a message itself.
type Faults uint8

// The faults that a parser can find.
const (
	Malformed   Faults = 1 << iota // the content does not fit the function or the request
	BadChecksum                    // the frame's own check failed
	Unpaired                       // a reply whose request was not seen
)

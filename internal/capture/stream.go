package capture

import (
	"bytes"
	"slices"
	"time"
)

const (
	// A segment further than this from the expected one belongs to a new
	// connection between the same ports.
	maxJump = 1 << 20
	// What may wait for a missing segment, in one stream and in all of them.
	maxHeldSegments = 512
	maxHeldBytes    = 16 << 20
	maxHeldTime     = 5 * time.Second
)

// A stream puts one direction of a TCP connection in order. Where segments
// overlap, the first copy counts.
//
// gopacket's assemblers can leave a gap only by a timer or a size, which would
// deliver requests long after their replies. A stream leaves it as soon as the
// other side acknowledges the missing bytes: they will never be sent again.
type stream struct {
	started, acked bool
	next           uint32    // the first byte not yet delivered
	ack            uint32    // the other side's latest acknowledgement
	held           []segment // segments after a gap, by sequence number
}

// ahead returns how far seq is past the next byte, across wrap-around.
func (st *stream) ahead(seq uint32) int { return int(int32(seq - st.next)) }

// take returns the part of s that is new. s must not be ahead.
func (st *stream) take(s *segment) []byte {
	data := s.payload[min(-st.ahead(s.seq), len(s.payload)):]
	st.next += uint32(len(data))
	return data
}

// hold keeps a copy of s until the gap before it closes or is given up.
func (st *stream) hold(s *segment) {
	kept := *s
	kept.payload = bytes.Clone(s.payload)
	i := len(st.held)
	for i > 0 && st.ahead(st.held[i-1].seq) > st.ahead(s.seq) {
		i--
	}
	st.held = slices.Insert(st.held, i, kept)
}

// hopeless reports whether waiting for the gap before held[0] is pointless.
func (st *stream) hopeless() bool {
	return st.acked && st.ahead(st.ack) >= st.ahead(st.held[0].seq) || len(st.held) > maxHeldSegments
}

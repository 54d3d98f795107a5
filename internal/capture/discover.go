package capture

import (
	"bytes"
	"slices"
	"time"

	"icsdqn/modbus"
	"icsdqn/record"
)

const (
	maxServers    = 1 << 16
	maxSamples    = 1 << 12
	maxSampleSize = 4 << 10
	// How far ahead discovery reads for the proof that a segment is Modbus.
	maxLookahead      = 10 * time.Second
	maxLookaheadBytes = 8 << 20
	// Where no reply is seen, this many requests in a row are proof.
	requestsAsProof = 3
)

// A discovery passes on the segments to and from Modbus servers, in order.
// Port 502 is taken at its word. Any other endpoint has to prove itself, by
// answering a well-formed public request with a reply that fits it. The
// request comes before its proof, so it waits, and all later segments with it.
type discovery struct {
	pass    func(s *segment, toServer bool)
	servers *recent[endpoint, struct{}]
	samples *recent[flow, *sample]

	waiting      []segment
	waitingBytes int
	scratch      record.Record
}

// A sample is the latest bytes of a flow that could still be Modbus.
type sample struct {
	data []byte
	next uint32 // the sequence number after data
}

func newDiscovery(pass func(*segment, bool)) *discovery {
	return &discovery{
		pass:    pass,
		servers: newRecent[endpoint, struct{}](maxServers),
		samples: newRecent[flow, *sample](maxSamples),
	}
}

func (d *discovery) add(s *segment) {
	toServer, known := d.direction(s)
	switch {
	case known && len(d.waiting) == 0:
		d.pass(s, toServer)
		return
	case known || len(s.payload) > 0 && d.examine(s):
		kept := *s
		kept.payload = bytes.Clone(s.payload)
		d.waiting = append(d.waiting, kept)
		d.waitingBytes += kept.size()
	}
	d.expire(s.time)
}

func (d *discovery) expire(now time.Time) {
	for len(d.waiting) > 0 && !d.worthWaiting(&d.waiting[0], now) {
		d.release()
	}
}

// size is about what a kept segment costs in memory.
func (s *segment) size() int { return 128 + len(s.payload) }

func (d *discovery) worthWaiting(s *segment, now time.Time) bool {
	_, known := d.direction(s)
	_, sampled := d.samples.get(s.flow)
	return !known && sampled && now.Sub(s.time) < maxLookahead && d.waitingBytes < maxLookaheadBytes
}

func (d *discovery) release() {
	s := &d.waiting[0]
	if toServer, known := d.direction(s); known {
		d.pass(s, toServer)
	}
	d.waitingBytes -= s.size()
	d.waiting = d.waiting[1:]
}

func (d *discovery) flush() {
	for len(d.waiting) > 0 {
		d.release()
	}
}

// direction tells whether s goes to a Modbus server or comes from one.
func (d *discovery) direction(s *segment) (toServer, known bool) {
	to, from := s.to.port == modbus.Port, s.from.port == modbus.Port
	if !to && !from {
		_, to = d.servers.get(s.to)
		_, from = d.servers.get(s.from)
	}
	return to, to || from
}

// examine adds s to its flow's sample and looks for proof. It reports whether
// s may be Modbus.
func (d *discovery) examine(s *segment) bool {
	sm, _ := d.samples.get(s.flow)
	if sm != nil && !s.udp && s.seq+uint32(len(s.payload)) == sm.next {
		return true // sent again
	}
	continues := sm != nil && (s.udp || s.seq == sm.next) && len(sm.data) < maxSampleSize
	if continues {
		sm.data = append(sm.data, s.payload...)
		_, continues = framed(sm.data)
	}
	if !continues {
		if _, ok := framed(s.payload); !ok {
			d.samples.remove(s.flow)
			return false
		}
		sm = &sample{data: bytes.Clone(s.payload[:min(len(s.payload), maxSampleSize)])}
		d.samples.put(s.flow, sm)
	}
	sm.next = s.seq + uint32(len(s.payload))

	if asked, ok := d.samples.get(s.reversed()); ok && d.answers(sm.data, asked.data) {
		d.found(s.reversed())
	} else if d.onlyRequests(sm.data) {
		d.found(s.flow)
	}
	return true
}

func (d *discovery) found(toServer flow) {
	d.servers.put(toServer.to, struct{}{})
	d.samples.remove(toServer)
	d.samples.remove(toServer.reversed())
}

// answers reports whether one of replies fits one of requests.
func (d *discovery) answers(replies, requests []byte) bool {
	r := &d.scratch
	for request := range frames(requests) {
		if !wellFormed(r, request, true) {
			continue
		}
		exchange := modbus.Begin(r, request.Unit(), request.PDU())
		for reply := range frames(replies) {
			if reply.Transaction() == request.Transaction() && reply.Unit() == request.Unit() {
				if exchange.Finish(r, reply.PDU()); r.Faults == 0 {
					return true
				}
			}
		}
	}
	return false
}

// onlyRequests reports whether data is enough requests, not all of which
// could be echoes.
func (d *discovery) onlyRequests(data []byte) bool {
	all := slices.Collect(frames(data))
	return len(all) >= requestsAsProof &&
		!slices.ContainsFunc(all, func(f modbus.Frame) bool { return !wellFormed(&d.scratch, f, true) }) &&
		slices.ContainsFunc(all, func(f modbus.Frame) bool { return !wellFormed(&d.scratch, f, false) })
}

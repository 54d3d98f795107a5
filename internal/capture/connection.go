package capture

import (
	"net/netip"
	"time"

	"icsdqn/modbus"
	"icsdqn/record"
)

// maxConnections is how many connections are sure to be remembered at once.
// One that was forgotten is joined midway again.
const maxConnections = 1 << 14

// A connection is a client's talk with a Modbus server, over TCP or UDP.
type connection struct {
	client, server    netip.AddrPort
	requests, replies half
	conversation      modbus.Conversation

	firstSeq uint32 // of the client's SYN
	opened   bool   // that SYN was seen, and no FIN or RST since
	foreign  bool   // it has been counted as carrying something else
}

// A half is one direction of a connection.
type half struct {
	stream
	framer
	of *connection
}

// connections turns the segments of Modbus servers into Messages.
type connections struct {
	table *recent[flow, *connection] // by the flow to the server

	// stalls lists, oldest first, the halves that began to hold segments.
	stalls    []stall
	heldBytes int

	message Message
	yield   func(*Message) error
	err     error // yield's first
	tally   *tally
}

type stall struct {
	half  *half
	next  uint32
	since time.Time
}

func newConnections(t *tally, yield func(*Message) error) *connections {
	return &connections{table: newRecent[flow, *connection](maxConnections), yield: yield, tally: t}
}

func (cs *connections) expire(now time.Time) {
	for len(cs.stalls) > 0 && (now.Sub(cs.stalls[0].since) > maxHeldTime ||
		cs.heldBytes > maxHeldBytes || len(cs.stalls) > maxConnections) {
		cs.endStall()
	}
}

func (cs *connections) add(s *segment, toServer bool) {
	cs.expire(s.time)
	h, other := cs.find(s, toServer)
	switch {
	case h == nil:
	case s.udp:
		h.restart(true)
		cs.deliver(h, s.payload, s.stamp)
	default:
		// What s acknowledges came before it.
		if s.hasAck {
			other.ack, other.acked = s.ack, true
			cs.drain(other, nil)
		}
		cs.addTCP(h, s)
	}
}

// find returns the half that s travels in and the opposite one, or nil if s
// is too empty to start a connection.
func (cs *connections) find(s *segment, toServer bool) (h, other *half) {
	if s.from.port == modbus.Port && s.to.port == modbus.Port {
		toServer = cs.sentByClient(s)
	}
	key := s.flow
	if !toServer {
		key = s.reversed()
	}
	c, ok := cs.table.get(key)
	opens := toServer && s.syn && !s.hasAck
	if ok && opens && (!c.opened || c.firstSeq != s.seq) {
		cs.abandon(&c.requests)
		cs.abandon(&c.replies)
		ok = false
	}
	if !ok {
		if len(s.payload) == 0 && !s.syn {
			return nil, nil
		}
		c = &connection{
			client:   netip.AddrPortFrom(key.from.ip(), key.from.port),
			server:   netip.AddrPortFrom(key.to.ip(), key.to.port),
			firstSeq: s.seq, opened: opens,
		}
		c.requests.of, c.replies.of = c, c
		cs.table.put(key, c)
	}
	if toServer {
		return &c.requests, &c.replies
	}
	return &c.replies, &c.requests
}

// sentByClient tells the sides apart where both use port 502.
func (cs *connections) sentByClient(s *segment) bool {
	if s.syn {
		return !s.hasAck
	}
	if _, ok := cs.table.get(s.flow); ok {
		return true
	}
	if _, ok := cs.table.get(s.reversed()); ok {
		return false
	}
	var scratch record.Record
	first, _ := modbus.NextFrame(s.payload)
	return first == nil || wellFormed(&scratch, first, true) || !wellFormed(&scratch, first, false)
}

func (cs *connections) addTCP(h *half, s *segment) {
	if s.closes {
		h.of.opened = false
	}
	if s.syn {
		s.seq++
	} else if len(s.payload) == 0 {
		return
	}
	if ahead := h.ahead(s.seq); !h.started || ahead > maxJump || ahead < -maxJump {
		cs.abandon(h)
		h.started, h.next = true, s.seq
		h.restart(s.syn)
	}
	switch {
	case len(s.payload) == 0:
	case h.ahead(s.seq) <= 0:
		cs.deliver(h, h.take(s), s.stamp)
		cs.drain(h, &s.stamp)
	default:
		h.hold(s)
		cs.heldBytes += s.size()
		if cs.drain(h, nil); len(h.held) == 1 {
			cs.stalls = append(cs.stalls, stall{h, h.next, s.time})
		}
	}
}

// drain delivers the held segments that need wait no longer. Those that the
// segment at filled has let through are completed by it.
func (cs *connections) drain(h *half, filled *stamp) {
	before := h.next
	for len(h.held) > 0 && (h.ahead(h.held[0].seq) <= 0 || h.hopeless()) {
		cs.deliverHeld(h, filled)
	}
	if len(h.held) > 0 && (h.next != before || filled != nil) {
		cs.stalls = append(cs.stalls, stall{h, h.next, h.held[0].time})
	}
}

// deliverHeld delivers the first held segment, across a gap if there is one.
func (cs *connections) deliverHeld(h *half, filled *stamp) {
	s := &h.held[0]
	if h.ahead(s.seq) > 0 {
		cs.tally.gaps.add(s.frame)
		h.next = s.seq
		h.restart(false)
	}
	if filled == nil {
		filled = &s.stamp
	}
	cs.deliver(h, h.take(s), *filled)
	cs.heldBytes -= s.size()
	if h.held = h.held[1:]; len(h.held) == 0 {
		h.held = nil
	}
}

// abandon stops waiting for anything that h lacks.
func (cs *connections) abandon(h *half) {
	for len(h.held) > 0 {
		cs.deliverHeld(h, nil)
	}
}

func (cs *connections) endStall() {
	if oldest := cs.stalls[0]; oldest.half.next == oldest.next {
		cs.abandon(oldest.half)
	}
	cs.stalls = cs.stalls[1:]
}

func (cs *connections) flush() {
	for len(cs.stalls) > 0 {
		cs.endStall()
	}
}

// deliver yields the messages that data completes.
func (cs *connections) deliver(h *half, data []byte, at stamp) {
	if len(data) == 0 {
		return
	}
	c, m := h.of, &cs.message
	requests := h == &c.requests
	foreign := h.feed(data, requests, func(f modbus.Frame) {
		if cs.err != nil {
			return
		}
		m.Modbus, m.Time, m.Client, m.Device.Addr = f, at.time, c.client.Addr(), c.server.Addr()
		m.Origin = record.Origin{ClientPort: c.client.Port(), DevicePort: c.server.Port(), Frame: at.frame}
		if requests {
			c.conversation.Request(&m.Record, f)
		} else {
			c.conversation.Reply(&m.Record, f)
		}
		cs.tally.messages++
		cs.err = cs.yield(m)
	})
	if foreign && !c.foreign {
		c.foreign = true
		cs.tally.foreign.add(at.frame)
	}
}

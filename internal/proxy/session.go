package proxy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"icsdqn/modbus"
	"icsdqn/record"
)

// What a client is told when the judge blocks. Modbus/TCP Security also
// refuses with "illegal function". Neither code invites a retry.
const (
	requestBlocked = modbus.IllegalFunction
	replyBlocked   = modbus.DeviceFailure
)

var (
	errIdle     = errors.New("no request came")
	errHalfSent = errors.New("a frame never ended")
)

// A session serves one client's connection. Its goroutine carries requests,
// and its line's carries replies.
type session struct {
	proxy   *Proxy
	device  *device
	conn    net.Conn
	client  *peer
	address netip.AddrPort
	own     *line // used unless the device's line is shared

	heard       atomic.Int64  // when bytes last came, in Unix nanoseconds
	interrupted atomic.Bool   // it takes no more requests
	evicted     bool          // guarded by the Proxy's lock
	ended       chan struct{} // closed when run has returned

	// Only the session's own goroutine uses these.
	buffer, unread []byte
	since          time.Time // the last frame was taken or, in the middle of one, it began
	armed          time.Time // the read deadline
	line           *line     // that the pending calls are on
	passed         []*call
	record         record.Record

	mu       sync.Mutex
	queue    queue
	shrunk   sync.Cond // signalled when calls leave the queue
	reset    bool      // the connection is to end with a reset
	toClient []byte
}

func newSession(p *Proxy, d *device, conn net.Conn, address netip.AddrPort) *session {
	s := &session{
		proxy: p, device: d, conn: conn, client: p.newPeer(conn), address: address, own: newLine(p, d, false),
		ended: make(chan struct{}),
	}
	s.shrunk.L = &s.mu
	s.heard.Store(time.Now().UnixNano())
	return s
}

// run takes requests until the client is done or the device is retired, and
// then delivers the replies that are owed.
func (s *session) run() {
	defer context.AfterFunc(s.device.stopping, s.interrupt)()
	defer context.AfterFunc(s.device.stopped, s.client.close)()

	switch err := s.relayRequests(); {
	case errors.Is(err, modbus.ErrProtocol), errors.Is(err, modbus.ErrLength):
		s.fail(NotModbus, "closed a connection that is not Modbus/TCP", "error", err)
	case errors.Is(err, errHalfSent):
		s.fail(HalfSentFrame, "closed a connection whose frame never ended")
	case errors.Is(err, errIdle):
		s.fail(Idle, "closed an idle connection")
	}

	s.mu.Lock()
	s.awaitFewerThan(1)
	reset := s.reset
	s.mu.Unlock()
	s.own.close()
	if s.client.awaitFlush(); s.client.stalled.Load() {
		s.fail(SlowClient, "closed a connection that did not take its replies")
	}
	if tcp, ok := s.conn.(*net.TCPConn); ok && reset {
		_ = tcp.SetLinger(0) // without it, the connection merely closes
	}
	s.client.close()
}

func (s *session) interrupt() {
	s.interrupted.Store(true)
	_ = s.conn.SetReadDeadline(time.Now()) // if this fails, so does Read
}

func (s *session) awaitFewerThan(calls int) (waited bool) {
	for ; len(s.queue.calls) >= calls; waited = true {
		s.shrunk.Wait()
	}
	return waited
}

// relayRequests reads for as long as the limits allow.
func (s *session) relayRequests() error {
	for s.since = time.Now(); ; s.armed = (time.Time{}) {
		err := s.expectMore()
		if err == nil {
			err = s.client.receive(s.take)
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		switch now := time.Now(); {
		case now.Before(s.due()):
		case len(s.unread) > 0:
			return errHalfSent
		case !s.proxy.settings.Load().mayBeUrgent(s.address.Addr()):
			return errIdle
		default: // a connection that is kept for a shutdown command may be silent for ever
			s.since = now
		}
	}
}

func (s *session) due() time.Time {
	limits := &s.proxy.settings.Load().Limits
	if len(s.unread) > 0 {
		return s.since.Add(limits.HalfSentFrame)
	}
	return s.since.Add(limits.Idle)
}

// expectMore sees to it that reading stops when it is due, or sooner. Moving a
// deadline costs too much to do it every time.
func (s *session) expectMore() error {
	if due := s.due(); s.armed.IsZero() || due.Before(s.armed) {
		s.armed = due
		_ = s.conn.SetReadDeadline(due) // if this fails, so does Read
	}
	if s.interrupted.Load() {
		return context.Canceled
	}
	return nil
}

func (s *session) take(data []byte) (settled bool, err error) {
	now, midFrame := time.Now(), len(s.unread) > 0
	s.heard.Store(now.UnixNano())
	s.buffer = append(append(s.buffer[:0], s.unread...), data...)
	s.unread = s.buffer
	for more := true; more && !s.interrupted.Load(); {
		if more, err = s.relayBatch(&now); err != nil {
			return false, err
		}
	}
	if !midFrame || len(s.unread) < len(s.buffer) {
		s.since = now
	}
	return len(s.unread) == 0, s.expectMore()
}

// relayBatch judges the requests that have been received, as many as may be in
// flight, and hands on those that pass. It reports whether there may be more.
func (s *session) relayBatch(now *time.Time) (more bool, err error) {
	line, room := s.own, MaxInFlight
	settings := s.device.settings.Load()
	if settings.Shared {
		line = s.device.shared
	}
	if line != s.line { // requests keep their order when a reload changes the line
		s.line, room = line, 1
	}
	waited := s.client.awaitFlush()

	s.mu.Lock()
	if s.awaitFewerThan(room) || waited {
		*now = time.Now()
	}
	s.passed = s.passed[:0]
	s.identify(&s.record, settings)
	for more = true; more && len(s.queue.calls) < MaxInFlight && !s.interrupted.Load(); {
		var request modbus.Frame
		request, err = modbus.NextFrame(s.unread)
		if more = request != nil; more {
			s.unread = s.unread[len(request):]
			s.admit(request, *now)
		}
	}
	s.deliver()
	s.mu.Unlock()

	if len(s.passed) > 0 {
		line.submit(s.passed, *now)
	}
	return more, err
}

// identify says in r between whom it passes.
func (s *session) identify(r *record.Record, d *Device) {
	r.Client, r.Device.Addr = s.address.Addr(), d.KnownAs
	r.Origin = record.Origin{ClientPort: s.address.Port(), DevicePort: d.Address.Port()}
}

// admit queues a request, and adds it to those passed if it may go on.
func (s *session) admit(request modbus.Frame, now time.Time) {
	c, r, settings := s.queue.add(), &s.record, s.proxy.settings.Load()
	r.Time = now
	c.Exchange = modbus.Begin(r, request.Unit(), request.PDU())
	c.session, c.state, c.clientID = s, pending, request.Transaction()
	s.device.requests.Add(1)
	if s.proxy.blocks(s.device, r) {
		s.refuse(c, settings.Actions.Blocked, requestBlocked)
		return
	}
	c.request, c.urgent = append(c.request[:0], request.PDU()...), settings.Urgent != nil && settings.Urgent(r)
	s.passed = append(s.passed, c)
}

// blocks shows r to the judge, and reports whether it is to be withheld.
func (p *Proxy) blocks(d *device, r *record.Record) bool {
	block := p.judge(r)
	if r.Faults&record.Malformed != 0 {
		d.count(Malformed)
		// The acknowledgement of a write is never withheld.
		block = block || p.settings.Load().Actions.BlockMalformed && (!r.Reply || !r.Op.Changes)
	}
	if block {
		d.count(Blocked)
	}
	return block
}

// refuse ends a call without the device's reply. s.mu must be held.
func (s *session) refuse(c *call, how Refusal, code uint8) {
	c.state, c.reply = refused, c.reply[:0]
	switch how {
	case Exception:
		c.reply = modbus.AppendException(c.reply, c.clientID, c.Unit, c.Op.Function, code)
	case Reset: // once the replies that are owed have left
		s.reset = true
		s.interrupt()
	case Drop:
	}
}

// deliver sends the client the replies that may leave. s.mu must be held.
func (s *session) deliver() {
	s.toClient = s.queue.collect(s.toClient[:0])
	s.client.send(s.toClient)
	s.shrunk.Signal()
}

func (s *session) fail(kind Failure, message string, args ...any) {
	s.device.count(kind)
	s.proxy.log.warn(message, append([]any{"client", s.address, "device", s.device.settings.Load().Name}, args...)...)
}

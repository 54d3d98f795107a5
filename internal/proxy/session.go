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

// A session serves one client's connection. Its own goroutine carries requests,
// and one for each link carries replies.
type session struct {
	*Proxy
	device  *device
	timeout time.Duration
	ended   chan struct{}
	evicted bool
	heard   atomic.Int64
	client  *peer
	address netip.AddrPort

	// Only the session's own goroutine uses these.
	toDevice []byte
	redial   backoff
	links    sync.WaitGroup

	mu       sync.Mutex
	queue    queue
	shrunk   sync.Cond // signalled when calls leave the queue
	link     *link     // nil while there is no connection to the device
	record   record.Record
	toClient []byte
}

func newSession(p *Proxy, d *device, conn net.Conn, address netip.AddrPort) *session {
	settings := d.settings.Load()
	s := &session{Proxy: p, device: d, timeout: settings.Timeout, address: address, ended: make(chan struct{})}
	s.client = newPeer(conn, s.patience())
	s.shrunk.L = &s.mu
	s.record.Client, s.record.Device.Addr = address.Addr(), settings.KnownAs
	s.record.Origin = record.Origin{ClientPort: address.Port(), DevicePort: settings.Address.Port()}
	return s
}

// patience is how long a frame may take to arrive or to leave.
func (s *session) patience() time.Duration { return s.timeout + time.Second }

// run takes requests until the client is done or stopping ends, and then
// delivers the replies that are owed, unless stopped ends first.
func (s *session) run() {
	stopping, stopped := s.device.stopping, s.device.stopped
	defer context.AfterFunc(stopping, func() { _ = s.client.SetReadDeadline(time.Now()) })()
	defer context.AfterFunc(stopped, func() { _ = s.client.Close() })()

	switch err := s.relayRequests(stopping, stopped); {
	case stopping.Err() != nil:
	case errors.Is(err, modbus.ErrProtocol), errors.Is(err, modbus.ErrLength):
		s.warn("closed a connection that is not Modbus/TCP", "error", err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		s.warn("closed a connection whose frame never ended", "waited", s.patience())
	}

	s.mu.Lock()
	for len(s.queue.calls) > 0 {
		s.shrunk.Wait()
	}
	if s.link != nil {
		s.unlink(s.link)
	}
	s.mu.Unlock()
	_ = s.client.Close()
	s.links.Wait()
}

func (s *session) relayRequests(stopping, stopped context.Context) error {
	midFrame := false
	for stopping.Err() == nil {
		if err := s.client.receive(); err != nil {
			return err
		}
		received := len(s.client.unread)
		for more := true; more && stopping.Err() == nil; {
			var err error
			if more, err = s.relayBatch(stopped); err != nil {
				return err
			}
		}

		// A client may be idle for ever, but not in the middle of a frame.
		switch left := len(s.client.unread); {
		case left > 0 && (!midFrame || left < received):
			midFrame = true
			_ = s.client.SetReadDeadline(time.Now().Add(s.patience())) // if this fails, so does Read
		case left == 0 && midFrame:
			midFrame = false
			_ = s.client.SetReadDeadline(time.Time{})
		}
	}
	return nil
}

// relayBatch judges the requests that have been received, as many as may be in
// flight, and sends on those that pass. It reports whether there may be more.
func (s *session) relayBatch(stopped context.Context) (more bool, err error) {
	s.mu.Lock()
	for len(s.queue.calls) == MaxInFlight {
		s.shrunk.Wait()
	}
	now, passed := time.Now(), false
	for more = true; more && len(s.queue.calls) < MaxInFlight; {
		var request modbus.Frame
		request, err = s.client.take()
		if more = request != nil; more && s.admit(request, now) {
			passed = true
		}
	}
	if passed && s.link == nil {
		s.connect(stopped)
		now = time.Now()
	}
	l := s.link
	if l != nil {
		s.toDevice = l.dispatch(s.toDevice[:0], now)
	} else {
		s.queue.refuseAll(admitted, modbus.NoPath)
	}
	s.deliver(now)
	s.mu.Unlock()

	if l != nil { // outside the lock, so that a device may reply before it has read everything
		_ = l.device.send(s.toDevice, now) // the link's goroutine reports a failure
	}
	return more, err
}

// admit queues a request, and reports whether the judge passed it.
func (s *session) admit(request modbus.Frame, now time.Time) bool {
	c := s.queue.add()
	s.record.Time = now
	c.Exchange = modbus.Begin(&s.record, request.Unit(), request.PDU())
	c.state, c.clientID, c.request = admitted, request.Transaction(), request.PDU()
	if s.judge(&s.record) {
		c.refuse(requestBlocked)
	}
	return c.state == admitted
}

// deliver sends the client the replies that may leave. s.mu must be held.
func (s *session) deliver(now time.Time) {
	s.toClient = s.queue.collect(s.toClient[:0])
	if errors.Is(s.client.send(s.toClient, now), os.ErrDeadlineExceeded) {
		s.warn("closed a connection that did not take its replies")
	}
	s.shrunk.Signal()
}

func (s *session) warn(message string, args ...any) {
	s.log.warn(message, append([]any{"client", s.address, "device", s.device.settings.Load().Name}, args...)...)
}

package proxy

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"time"

	"icsdqn/modbus"
)

const (
	// A link is given up after this many timeouts without a byte between
	// them, or with this many replies overdue.
	maxSilences = 3
	maxOverdue  = 4 * MaxInFlight

	minRedialPause = 10 * time.Millisecond
	maxRedialPause = 500 * time.Millisecond
)

var (
	errStalled = errors.New("the device stopped in the middle of a reply")
	errSilent  = errors.New("the device leaves requests unanswered")
)

// A link is one connection to the device. No request outlives it, so none is
// ever sent twice. Its fields are guarded by its session's lock.
type link struct {
	session *session
	device  *peer

	// overdue holds the requests that timed out. Their ids stay out of use, so
	// that a late reply cannot be taken for another request's.
	overdue  []overdueCall
	lastID   uint16 // the latest substitute id
	timing   bool   // a read deadline is set, no later than any call's
	silences int
}

type overdueCall struct {
	modbus.Exchange
	wireID uint16
}

// A backoff paces the attempts to reach a device that is down. A request waits
// for the next attempt, so it is never refused when the device is back.
type backoff struct {
	pause time.Duration
	next  time.Time
}

func (b *backoff) wait(ctx context.Context) {
	if pause := time.Until(b.next); pause > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (b *backoff) fail() {
	b.pause = min(max(2*b.pause, minRedialPause), maxRedialPause)
	b.next = time.Now().Add(b.pause)
}

// connect sets s.link, if the device can be reached before stopped ends.
func (s *session) connect(stopped context.Context) {
	s.redial.wait(stopped)
	dialer := net.Dialer{Timeout: s.timeout}
	conn, err := dialer.DialContext(stopped, "tcp", s.device.settings.Load().Address.String())
	if err != nil {
		if s.redial.pause == 0 && stopped.Err() == nil {
			s.warn("cannot reach the device; its clients get exception 0A", "error", err)
		}
		s.redial.fail()
		return
	}
	s.redial = backoff{}
	l := &link{session: s, device: newPeer(conn, s.patience())}
	s.link = l
	s.links.Go(func() {
		defer context.AfterFunc(stopped, func() { _ = conn.Close() })()
		for l.relayReplies() {
		}
	})
}

// unlink closes l and fails the requests that it carries.
func (s *session) unlink(l *link) {
	_ = l.device.Close()
	s.link = nil
	s.queue.refuseAll(sent, modbus.NoAnswer)
}

// dispatch appends the admitted requests to out. Each keeps the client's
// transaction id, unless the device already owes a reply with that one.
func (l *link) dispatch(out []byte, now time.Time) []byte {
	s := l.session
	for _, c := range s.queue.calls {
		if c.state != admitted {
			continue
		}
		id := c.clientID
		for s.queue.awaiting(id) != nil || l.findOverdue(id) >= 0 {
			l.lastID++
			id = l.lastID
		}
		c.state, c.wireID, c.deadline = sent, id, now.Add(s.timeout)
		out = modbus.AppendFrame(out, id, c.Unit, c.request)
		if !l.timing {
			l.setDeadline(c.deadline)
		}
	}
	return out
}

func (l *link) setDeadline(t time.Time) {
	l.timing = !t.IsZero()
	_ = l.device.SetReadDeadline(t) // if this fails, so does Read
}

func (l *link) findOverdue(wireID uint16) int {
	return slices.IndexFunc(l.overdue, func(c overdueCall) bool { return c.wireID == wireID })
}

// relayReplies waits for replies or a deadline, and tells the client what came
// of it. It reports whether the link is still up.
func (l *link) relayReplies() bool {
	err := l.device.receive()
	s, now := l.session, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link != l {
		return false
	}
	switch {
	case err == nil:
		err = l.takeReplies(now)
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = l.expire(now)
	case s.queue.oldestSent() == nil: // many devices close an idle connection
		s.unlink(l)
	}
	if err != nil && s.link == l {
		s.warn("lost the connection to the device", "error", err)
		s.unlink(l)
	}
	s.deliver(now)
	return err == nil
}

func (l *link) takeReplies(now time.Time) error {
	l.silences, l.session.record.Time = 0, now
	for {
		reply, err := l.device.take()
		if reply == nil {
			return err
		}
		if c := l.session.queue.awaiting(reply.Transaction()); c != nil {
			l.answer(c, reply)
		} else {
			l.drop(reply)
		}
	}
}

func (l *link) answer(c *call, reply modbus.Frame) {
	s := l.session
	if reply.Unit() != c.Unit {
		s.warn("the device does not echo the unit, so its reply counts as malformed", "sent", c.Unit, "got", reply.Unit())
	}
	c.Finish(&s.record, reply.PDU())
	if s.judge(&s.record) {
		c.refuse(replyBlocked)
	} else {
		c.reply = modbus.AppendFrame(c.reply[:0], c.clientID, reply.Unit(), reply.PDU())
	}
	c.state = answered
}

// drop shows the judge a reply that no client waits for.
func (l *link) drop(reply modbus.Frame) {
	s := l.session
	if i := l.findOverdue(reply.Transaction()); i >= 0 {
		l.overdue[i].Finish(&s.record, reply.PDU())
		l.overdue = slices.Delete(l.overdue, i, i+1)
		s.warn("dropped a reply that came after the timeout", "timeout", s.timeout)
	} else {
		modbus.DecodeUnpaired(&s.record, reply.PDU())
		s.record.Device.Unit = reply.Unit()
		s.warn("dropped a reply to no request; the device may not echo the transaction id", "id", reply.Transaction())
	}
	s.judge(&s.record)
}

// expire fails the calls whose time is up, and sets the next deadline. It
// returns an error if the link is no longer worth keeping.
func (l *link) expire(now time.Time) error {
	s, expired := l.session, false
	c := s.queue.oldestSent()
	for ; c != nil && !now.Before(c.deadline); c = s.queue.oldestSent() {
		l.overdue = append(l.overdue, overdueCall{c.Exchange, c.wireID})
		c.refuse(modbus.NoAnswer)
		expired = true
	}
	if c != nil {
		l.setDeadline(c.deadline)
	} else {
		l.setDeadline(time.Time{})
	}
	if !expired {
		return nil
	}
	s.warn("the device did not reply in time; its client gets exception 0B", "timeout", s.timeout)
	switch l.silences++; {
	case len(l.device.unread) > 0: // the next reply would be read as the rest of this one
		return errStalled
	case l.silences >= maxSilences && c == nil, len(l.overdue) >= maxOverdue:
		return errSilent
	}
	return nil
}

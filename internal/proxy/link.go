package proxy

import (
	"errors"
	"net"
	"slices"
	"time"

	"icsdqn/modbus"
	"icsdqn/record"
)

const (
	// A link is given up after this many timeouts without a byte between
	// them, or with this many replies overdue.
	maxSilences = 3
	maxOverdue  = 4 * MaxInFlight
)

var (
	errTimeout  = errors.New("the device did not reply in time")
	errStalled  = errors.New("the device stopped in the middle of a reply")
	errSilent   = errors.New("the device leaves requests unanswered")
	errUnpaired = errors.New("the device sent a reply to no request")
)

// A link is one connection to the device. Its line's lock guards it.
type link struct {
	Endpoint
	*peer
	inbox, outbox []byte
	silentAt      time.Time // when an RTU frame in inbox counts as ended

	// overdue holds the requests that timed out. Their ids stay out of use, so
	// that a late reply cannot be taken for another request's.
	overdue  []overdueCall
	lastID   uint16   // the latest substitute id
	asker    *session // of the latest request
	silences int
}

type overdueCall struct {
	modbus.Exchange
	session *session
	wireID  uint16
}

// A reply is a message from the device, in any framing.
type reply struct {
	modbus.Telegram
	transaction uint16
}

// frame adds a request to the outbox.
func (k *link) frame(c *call) {
	k.asker = c.session
	if k.Framing == TCP {
		k.outbox = modbus.AppendFrame(k.outbox, c.wireID, c.Unit, c.request)
		return
	}
	k.outbox = k.appendTelegram(k.outbox, c.Unit, c.request)
	k.inbox = k.inbox[:0] // what came before a request is no part of its reply
}

// next returns the first reply in stream and its size, or 0 if there is none.
func (k *link) next(stream []byte, silent bool) (r reply, size int, err error) {
	switch k.Framing {
	case RTU:
		r.Telegram, size = modbus.NextRTUReply(stream, silent)
	case ASCII:
		r.Telegram, size = modbus.NextASCII(stream)
	case TCP:
		var f modbus.Frame
		if f, err = modbus.NextFrame(stream); f != nil {
			r, size = reply{modbus.Telegram{Unit: f.Unit(), PDU: f.PDU(), Intact: true}, f.Transaction()}, len(f)
		}
	}
	return r, size, err
}

func (k *link) findOverdue(wireID uint16) int {
	return slices.IndexFunc(k.overdue, func(c overdueCall) bool { return c.wireID == wireID })
}

// relayReplies returns when k is down.
func (l *line) relayReplies(k *link) {
	err := k.receive(func(data []byte) (bool, error) { return l.heard(k, data, nil) })
	_, _ = l.heard(k, nil, err)
}

// heard takes the result of a read. It returns an error if k was down already.
func (l *line) heard(k *link, data []byte, err error) (settled bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.link != k {
		return false, net.ErrClosed
	}
	now := time.Now()
	switch {
	case err == nil:
		k.inbox, k.silences = append(k.inbox, data...), 0
		l.loseOn(l.takeReplies(now, false), now)
	case len(l.sent) == 0: // many devices close an idle connection
		l.unlink(now)
	default:
		l.loseOn(err, now)
	}
	settled = len(l.sent) == 0
	l.advance(now)
	return settled, nil
}

func (l *line) takeReplies(now time.Time, silent bool) error {
	k, d := l.link, l.device.settings.Load()
	l.record.Time = now
	for unread := k.inbox; ; {
		r, size, err := k.next(unread, silent)
		if size > 0 {
			unread, err = unread[size:], l.take(&r, d, now)
			l.hold(now, d.pause())
		}
		if err != nil {
			return err
		}
		if size == 0 {
			k.inbox = append(k.inbox[:0], unread...)
			break
		}
	}
	if k.silentAt = (time.Time{}); len(k.inbox) > 0 && k.Framing != TCP && !silent {
		k.silentAt = now.Add(k.silence())
		l.hold(now, k.silence()) // the device is still talking
		l.wakeBy(k.silentAt)
	}
	return nil
}

// take gives a reply to its call, or else shows it to the judge and drops it.
func (l *line) take(r *reply, d *Device, now time.Time) error {
	k := l.link
	sent, late := l.pair(r)
	switch {
	case sent >= 0:
		c := l.sent[sent]
		l.sent = slices.Delete(l.sent, sent, sent+1)
		l.answer(c, r, d, now)
	case !r.Intact:
		l.device.count(BadChecksum)
		l.warn("dropped bytes that are no reply; check the framing, the baud rate, the parity and the wiring")
	case late >= 0:
		c := k.overdue[late]
		k.overdue = slices.Delete(k.overdue, late, late+1)
		c.session.identify(&l.record, d)
		c.Finish(&l.record, r.PDU)
		l.proxy.judge(&l.record)
		c.session.fail(LateReply, "dropped a reply that came after the timeout", "timeout", d.Timeout)
		if k.positional() {
			l.readyAt = now // it was this that the line was quiet for
		}
	default:
		return l.dropUnpaired(r, d)
	}
	return nil
}

// pair returns r's place among the sent calls and among the overdue, or -1.
func (l *line) pair(r *reply) (sent, late int) {
	k := l.link
	if !k.positional() {
		return l.findSent(r.transaction), k.findOverdue(r.transaction)
	}
	resembles := func(e *modbus.Exchange) bool {
		return (r.Unit == e.Unit || k.AnyUnit || k.Framing == TCP) && modbus.Answers(r.PDU, e.Op.Function)
	}
	fits := func(e *modbus.Exchange) bool {
		e.Finish(&l.record, r.PDU)
		return l.record.Faults == 0
	}
	sent, late = -1, -1
	if len(k.overdue) > 0 && resembles(&k.overdue[0].Exchange) {
		late = 0
	}
	if len(l.sent) > 0 && resembles(&l.sent[0].Exchange) && (late < 0 || fits(&l.sent[0].Exchange) || !fits(&k.overdue[0].Exchange)) {
		sent = 0
	}
	return sent, late
}

func (l *line) answer(c *call, r *reply, d *Device, now time.Time) {
	c.session.identify(&l.record, d)
	c.Finish(&l.record, r.PDU)
	if !r.Intact {
		l.record.Faults, l.record.Values = record.BadChecksum, l.record.Values[:0]
		l.proxy.judge(&l.record)
		l.warn("dropped a reply with a bad checksum; check the parity and the wiring", "unit", c.Unit)
		l.failed(c, BadChecksum, modbus.NoAnswer)
		return
	}
	l.device.replied(now)
	if l.link.AnyUnit {
		r.Unit = c.Unit
	} else if r.Unit != c.Unit {
		l.warn("the device does not echo the unit; if its clients mind, set tolerate: unit", "sent", c.Unit, "got", r.Unit)
	}
	if l.proxy.blocks(l.device, &l.record) {
		l.end(c, l.proxy.settings.Load().Actions.Blocked, replyBlocked)
		return
	}
	s := l.touch(c)
	s.mu.Lock()
	defer s.mu.Unlock()
	c.state, c.reply = answered, modbus.AppendFrame(c.reply[:0], c.clientID, r.Unit, r.PDU)
}

func (l *line) dropUnpaired(r *reply, d *Device) error {
	k := l.link
	if k.asker != nil {
		k.asker.identify(&l.record, d)
		modbus.DecodeUnpaired(&l.record, r.PDU)
		l.record.Device.Unit = r.Unit
		l.proxy.judge(&l.record)
	}
	l.device.count(UnpairedReply)
	switch {
	case len(l.sent) > 0 && !k.positional():
		l.warn("dropped a reply to no request; if the device does not echo the transaction id, set tolerate: transaction", "id", r.transaction)
	case len(l.sent) > 0 && r.Unit != l.sent[0].Unit:
		l.warn("dropped a reply from another unit; if the device does not echo the unit, set tolerate: unit", "sent", l.sent[0].Unit, "got", r.Unit)
	default:
		l.warn("dropped a reply to no request", "unit", r.Unit)
	}
	if l.proxy.settings.Load().Actions.ReconnectOnUnpaired {
		return errUnpaired
	}
	return nil
}

// expireSent fails the calls whose time is up. It returns an error if the link
// is no longer worth keeping.
func (l *line) expireSent(now time.Time) error {
	k, d, before := l.link, l.device.settings.Load(), len(l.sent)
	if now.Before(k.silentAt) {
		l.wakeBy(k.silentAt)
	} else if !k.silentAt.IsZero() {
		if err := l.takeReplies(now, true); err != nil {
			return err
		}
		before = len(l.sent)
	}
	l.sent = slices.DeleteFunc(l.sent, func(c *call) bool {
		if now.Before(c.deadline) {
			l.wakeBy(c.deadline)
			return false
		}
		if k.positional() {
			k.overdue = k.overdue[:0]
			l.hold(now, d.Quiet)
		}
		k.overdue = append(k.overdue, overdueCall{c.Exchange, c.session, c.wireID})
		l.warn(errTimeout.Error(), "unit", c.Unit, "timeout", d.Timeout)
		l.failed(c, Timeout, modbus.NoAnswer)
		return true
	})
	if len(l.sent) == before {
		return nil
	}
	l.device.down(errTimeout)
	switch k.silences++; {
	case k.Framing == TCP && len(k.inbox) > 0: // the next reply would be read as the rest of this one
		return errStalled
	case k.silences >= maxSilences && len(l.sent) == 0 && k.Address.IsValid(), len(k.overdue) >= maxOverdue:
		return errSilent
	}
	return nil
}

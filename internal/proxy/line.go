package proxy

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"icsdqn/modbus"
	"icsdqn/record"
)

// A line is the way to a device. It has no goroutine but its link's reader:
// whoever brings a request, a reply or a deadline moves it on, by advance.
type line struct {
	proxy  *Proxy
	device *device
	shared bool

	ctx    context.Context // ends when the line is closed
	cancel context.CancelFunc

	mu      sync.Mutex
	waiting []*call // by turn
	sent    []*call // on link, oldest first
	// Clients take turns, so that a greedy one delays only itself.
	turn     uint64                // of the last call that was sent
	lastTurn map[netip.Addr]uint64 // that each waiting client was given

	link        *link // nil while there is no connection
	former      *peer // the last link's
	dialing     bool
	redialPause time.Duration
	redialAt    time.Time
	readyAt     time.Time // nothing is sent before

	timer  *time.Timer
	wakeAt time.Time // zero unless the timer runs

	record  record.Record
	touched []*session // whose calls have ended since the last delivery
}

func newLine(p *Proxy, d *device, shared bool) *line {
	l := &line{proxy: p, device: d, shared: shared, lastTurn: map[netip.Addr]uint64{}}
	l.ctx, l.cancel = context.WithCancel(d.stopped)
	context.AfterFunc(l.ctx, l.close)
	return l
}

// close fails every call. The line takes no more.
func (l *line) close() {
	l.cancel()
	l.wake()
}

// submit takes calls that the judge has passed.
func (l *line) submit(calls []*call, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.device.settings.Load()
	// A command that is carried out long after its sender gave up does harm.
	deadline := now.Add(d.Timeout + d.ConnectDelay + d.Quiet)
	for _, c := range calls {
		c.deadline = deadline
		l.enqueue(c)
	}
	l.wakeBy(deadline)
	l.advance(now)
}

func (l *line) enqueue(c *call) {
	client := c.session.address.Addr()
	if c.turn = 0; !l.shared { // its one client's requests keep their order
		l.waiting = append(l.waiting, c)
		return
	}
	if c.urgent {
		// A shutdown must not overtake its sender's earlier command to start.
		for _, earlier := range l.waiting {
			if earlier.session == c.session || earlier.Op.Changes && earlier.session.address.Addr() == client {
				earlier.turn = 0
			}
		}
		slices.SortStableFunc(l.waiting, func(a, b *call) int { return int(int64(a.turn - b.turn)) })
	} else {
		c.turn = max(l.turn, l.lastTurn[client]) + 1
		l.lastTurn[client] = c.turn
	}
	i := len(l.waiting)
	for i > 0 && l.waiting[i-1].turn > c.turn {
		i--
	}
	l.waiting = slices.Insert(l.waiting, i, c)
}

// advance does all that is due, and tells the clients what came of it.
func (l *line) advance(now time.Time) {
	d := l.device.settings.Load()
	closed := l.ctx.Err() != nil
	// New settings take over between two requests.
	outdated := l.link != nil && (l.link.Endpoint != d.Endpoint || l.shared != d.Shared && len(l.waiting) == 0)
	if l.link != nil && (closed || outdated && len(l.sent) == 0) {
		l.unlink(now)
	}
	switch {
	case closed:
		l.refuseWaiting()
		if l.timer != nil {
			l.timer.Stop()
		}
	case len(l.waiting) == 0:
	case l.link == nil:
		l.dial()
	case !outdated:
		l.dispatch(d, now)
	}
	l.shed()

	for _, s := range l.touched {
		s.mu.Lock()
		s.deliver()
		s.mu.Unlock()
	}
	clear(l.touched)
	l.touched = l.touched[:0]
}

// dispatch sends the calls whose turn it is, in one write.
func (l *line) dispatch(d *Device, now time.Time) {
	k, n, earlier := l.link, 0, len(l.sent)
	rested := k.asker != nil && earlier == 0
	k.outbox = k.outbox[:0]
	for ; n < len(l.waiting) && len(l.sent) < d.InFlight; n++ {
		if now.Before(l.readyAt) {
			l.wakeBy(l.readyAt)
			break
		}
		c := l.waiting[n]
		l.turn, c.wireID = max(l.turn, c.turn), l.freeID(c)
		k.frame(c)
		l.hold(now, d.pause())
		if k.Framing != TCP && c.Unit == modbus.Broadcast && c.Op.Changes {
			l.hold(now, k.transmission(len(k.outbox))+turnaround)
			l.end(c, Drop, 0) // no device answers, so no reply is made up
			continue
		}
		l.sent = append(l.sent, c)
	}
	if l.waiting = slices.Delete(l.waiting, 0, n); len(l.waiting) == 0 {
		clear(l.lastTurn)
	}
	// A device may have reset the link after its last reply. A new link gets no
	// second try, or a device that resets them all would be dialled without end.
	if unsent := k.send(k.outbox); unsent && rested {
		l.waiting, l.sent = append(l.sent, l.waiting...), nil
		l.unlink(now)
		l.dial()
		return
	}
	for _, c := range l.sent[earlier:] {
		c.deadline = now.Add(d.Timeout)
		l.wakeBy(c.deadline)
	}
}

// freeID returns the client's transaction id, unless the device owes a reply
// with that one. On a shared line ids count up, so that even a duplicated reply
// reaches no other client.
func (l *line) freeID(c *call) uint16 {
	id, k := c.clientID, l.link
	for taken := l.shared; taken || l.findSent(id) >= 0 || k.findOverdue(id) >= 0; taken = false {
		k.lastID++
		id = k.lastID
	}
	return id
}

func (l *line) findSent(wireID uint16) int {
	return slices.IndexFunc(l.sent, func(c *call) bool { return c.wireID == wireID })
}

// hold keeps the line from sending for a while.
func (l *line) hold(now time.Time, pause time.Duration) {
	if pause > 0 && now.Add(pause).After(l.readyAt) {
		l.readyAt = now.Add(pause)
	}
}

// shed refuses the calls that wait in excess. They are the last in turn, and so
// those of the client that has sent most.
func (l *line) shed() {
	limit := l.proxy.settings.Load().Limits.Waiting
	for i := len(l.waiting) - 1; i >= 0 && len(l.waiting) > limit; i-- {
		if c := l.waiting[i]; !c.urgent {
			l.waiting = slices.Delete(l.waiting, i, i+1)
			if client := c.session.address.Addr(); c.turn > 0 && l.lastTurn[client] == c.turn {
				l.lastTurn[client]--
			}
			l.overloaded(c)
		}
	}
}

func (l *line) overloaded(c *call) {
	c.session.fail(Overload, "refused a request, because more are waiting than the device can answer")
	l.end(c, l.proxy.settings.Load().Actions.Overload, modbus.NoPath)
}

// failed ends a call that the device has let down.
func (l *line) failed(c *call, kind Failure, code uint8) {
	l.device.count(kind)
	l.end(c, l.proxy.settings.Load().Actions.DeviceDown, code)
}

func (l *line) refuseWaiting() {
	for _, c := range l.waiting {
		l.failed(c, DeviceDown, modbus.NoPath)
	}
	l.waiting = nil
	clear(l.lastTurn)
}

// end is the last that the line does with a call that gets no reply of the device's.
func (l *line) end(c *call, how Refusal, code uint8) {
	s := l.touch(c)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuse(c, how, code)
}

func (l *line) touch(c *call) *session {
	if last := len(l.touched) - 1; last < 0 || l.touched[last] != c.session {
		l.touched = append(l.touched, c.session)
	}
	return c.session
}

// wakeBy sees to it that wake runs at t or sooner. Moving a timer costs too
// much to do it for every request.
func (l *line) wakeBy(t time.Time) {
	switch {
	case !l.wakeAt.IsZero() && !t.Before(l.wakeAt):
		return
	case l.timer == nil:
		l.timer = time.AfterFunc(time.Until(t), l.wake)
	default:
		l.timer.Reset(time.Until(t))
	}
	l.wakeAt = t
}

// wake deals with deadlines and with new settings. It may run at any time.
func (l *line) wake() {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.wakeAt = time.Time{}
	if l.link != nil {
		l.loseOn(l.expireSent(now), now)
	}
	clear(l.lastTurn)
	l.waiting = slices.DeleteFunc(l.waiting, func(c *call) bool {
		switch client := c.session.address.Addr(); {
		case c.urgent:
			return false
		case now.Before(c.deadline):
			l.lastTurn[client] = c.turn
			l.wakeBy(c.deadline)
			return false
		case l.link == nil:
			l.failed(c, DeviceDown, modbus.NoPath)
		default:
			l.overloaded(c)
		}
		return true
	})
	l.advance(now)
}

func (l *line) warn(message string, args ...any) {
	l.proxy.log.warn(message, append([]any{"device", l.device.settings.Load().Name}, args...)...)
}

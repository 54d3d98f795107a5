package proxy

import (
	"context"
	"errors"
	"time"

	"icsdqn/internal/pause"
	"icsdqn/modbus"
)

const (
	minRedialPause = 10 * time.Millisecond
	maxRedialPause = 500 * time.Millisecond
)

// dial connects in the background, and goes on to read the device's replies.
// Requests wait for the attempt, so none is refused once the device is back.
func (l *line) dial() {
	if l.dialing {
		return
	}
	l.dialing = true
	wait, former := time.Until(l.redialAt), l.former
	l.proxy.running.Go(func() {
		if former != nil {
			former.close() // the device may take only one connection
		}
		pause.For(l.ctx, wait)
		if k := l.connect(); k != nil {
			l.relayReplies(k)
		}
	})
}

func (l *line) connect() *link {
	d := l.device.settings.Load()
	conn, err := d.open(l.ctx, d.Timeout)
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	defer l.advance(now)
	l.dialing = false
	if err != nil {
		if !errors.Is(err, context.Canceled) && l.device.down(err) {
			l.warn("cannot reach the device", "error", err)
		}
		l.redialPause = min(max(2*l.redialPause, minRedialPause), maxRedialPause)
		l.redialAt = now.Add(l.redialPause)
		l.refuseWaiting()
		return nil
	}
	l.link, l.redialPause = &link{Endpoint: d.Endpoint, peer: l.proxy.newPeer(conn)}, 0
	l.hold(now, d.ConnectDelay)
	return l.link
}

// unlink closes the connection, and fails the requests that it carries. So none
// is ever sent twice.
func (l *line) unlink(now time.Time) {
	l.link.abandon()
	if len(l.sent) > 0 && l.link.positional() { // a converter passes a late reply to its next connection
		l.hold(now, l.device.settings.Load().Quiet)
	}
	for _, c := range l.sent {
		l.failed(c, DeviceDown, modbus.NoAnswer)
	}
	l.former, l.link, l.sent = l.link.peer, nil, nil
}

// loseOn gives the connection up, if err is not nil.
func (l *line) loseOn(err error, now time.Time) {
	if err != nil {
		l.device.down(err)
		l.warn("lost the connection to the device", "error", err)
		l.unlink(now)
	}
}

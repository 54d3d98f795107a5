package events

import (
	"net/netip"
	"time"

	"golang.org/x/time/rate"

	"icsdqn/record"
)

const (
	// burstSeconds is how many seconds' worth of alerts may come at once.
	burstSeconds = 60
	// newsPeriod is how long a kind of alert stays old news.
	newsPeriod = time.Minute
)

// A limiter thins a flood of alerts. The first of each kind draws on an
// allowance of its own, so a flood of one kind cannot hide another.
type limiter struct {
	repeats, news *rate.Limiter
	// told is the kinds let through since a time. The allowance bounds it.
	told    map[topic]bool
	since   time.Time
	skipped uint64
}

// A topic leaves out the address, so that a sweep of addresses is one kind.
type topic struct {
	client    netip.Addr
	device    netip.Addr
	protocol  record.Protocol
	function  uint8
	signature string
}

func newLimiter(perSecond int) *limiter {
	allowance := func() *rate.Limiter { return rate.NewLimiter(rate.Limit(perSecond), perSecond*burstSeconds) }
	return &limiter{repeats: allowance(), news: allowance(), told: map[topic]bool{}}
}

// admit reports whether e is to be written, and if so sets its Suppressed.
func (l *limiter) admit(e *Event, now time.Time) bool {
	if now.Sub(l.since) > newsPeriod {
		clear(l.told)
		l.since = now
	}
	r := e.Record
	kind := topic{r.Client, r.Device.Addr, r.Op.Protocol, r.Op.Function, e.Verdict.Signature()}
	if !l.told[kind] && l.news.AllowN(now, 1) {
		l.told[kind] = true
	} else if !l.repeats.AllowN(now, 1) {
		l.skipped++
		return false
	}
	e.Suppressed, l.skipped = l.skipped, 0
	return true
}

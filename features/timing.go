package features

import (
	"sort"
	"time"

	"icsdqn/record"
)

const (
	// A client may go on at headroom times its peak rate, and burst past that
	// by floodBacklog requests, as it does when it catches up after a pause.
	headroom     = 4
	floodBacklog = 200
	// harmlessRate is the requests a second that are no flood at any site.
	harmlessRate = 30
	// A reply has stalled when it is this many times slower than any before,
	// and later than a retransmission explains.
	stallFactor   = 8
	shortestStall = 2 * time.Second
	// An operation has paused after this many of its usual intervals.
	pauseFactor   = 8
	shortestPause = time.Second
)

func (c *Conversation) floodLimit() float64 { return floodBacklog + headroom*c.PeakRate }

// pace counts a request against the client's rate, in a leaky bucket.
func (d *dialogue) pace(r *record.Record, state *State, finding *Finding) {
	drained := max(headroom*d.PeakRate, harmlessRate) * r.Time.Sub(d.asked).Abs().Seconds()
	limit := d.floodLimit()
	// The cap lets a client recover within moments of a flood's end.
	d.backlog = min(max(d.backlog-drained, 0)+1, limit+2+d.PeakRate/10)
	d.asked = r.Time
	if d.backlog > limit {
		state[backlog] = 1
		finding.note(Finding{Cause: Flooding, Against: d.PeakRate})
	} else if d.backlog > limit/2 {
		state[backlog] = float32(d.backlog/limit) - 0.5
	}
}

func (op *Operation) stallAfter() time.Duration {
	return max(stallFactor*op.SlowestReply, shortestStall)
}

// time measures a reply's delay.
func (e *exchange) time(r *record.Record, state *State, finding *Finding) {
	if !r.Reply {
		e.asked = r.Time
		return
	}
	if wait := r.Time.Sub(e.asked); wait > e.stallAfter() && !e.asked.IsZero() {
		state[stall] = 0.5 + logScale(float64(wait)/float64(e.stallAfter())-1, 4)/2
		finding.note(Finding{Cause: Stalled, Value: wait.Seconds(), Against: e.SlowestReply.Seconds()})
	}
}

// moment says how long it has been since the side last carried values.
func (e *exchange) moment(s *side, r *record.Record, state *State) moment {
	elapsed := r.Time.Sub(s.last).Abs()
	s.last = r.Time
	m := moment{
		written: !r.Reply,
		elapsed: elapsed.Seconds(),
		paused:  elapsed > max(pauseFactor*e.Interval, shortestPause),
		hurried: elapsed < e.Interval/2,
		stride:  min(max(float64(elapsed)/float64(e.Interval+1), 1), pauseFactor),
	}
	if state[afterPause] = flag(m.paused); !m.paused {
		state[lateness] = logScale(m.stride-2, 3)
	}
	return m
}

// offBeat is 1 if written values never change after such a wait, and 0 if
// they often do. The wait runs from the last change, or else from the last
// that was itself on the beat, since the one between may be an intruder's.
func (e *exchange) offBeat(now time.Time) float32 {
	if len(e.Beats) == 0 || e.beat.IsZero() {
		return 0
	}
	share := func(since time.Time) float64 {
		wait, within := now.Sub(since).Seconds(), 0.6*e.Interval.Seconds()
		near := sort.SearchFloat64s(e.Beats, wait+within) - sort.SearchFloat64s(e.Beats, wait-within)
		return float64(near) / float64(len(e.Beats))
	}
	if now.Sub(e.beat).Seconds() > e.Beats[len(e.Beats)*95/100] {
		return 0 // the beat is lost
	}
	return 1 - logScale(400*max(share(e.beat), share(e.changed)), 4)
}

func (e *exchange) keepBeat(now time.Time, changed, trusted, paused bool) {
	switch {
	case paused:
		e.beat = time.Time{}
	case trusted:
		e.changed, e.beat = now, now
	case changed:
		e.changed = now
	}
}

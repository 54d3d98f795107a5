package events

import (
	"sync/atomic"
	"time"

	"icsdqn/policy"
	"icsdqn/record"
)

const (
	queueLength = 8192
	maxBatch    = 256
	// drainTime is how long Close waits for a Sink that is stuck.
	drainTime = 2 * time.Second
)

// A Sink takes events in order. It may keep them, but not the slice.
type Sink func(batch []Event) error

// A Queue carries live events to a Sink, off the forwarding path.
type Queue struct {
	events chan Event    // Close closes it
	done   chan struct{} // the delivering goroutine closes it
	// Every event is added, and in the end dropped or delivered.
	added, dropped, delivered atomic.Uint64
}

// NewQueue starts delivering to sink.
func NewQueue(sink Sink) *Queue {
	q := &Queue{events: make(chan Event, queueLength), done: make(chan struct{})}
	go q.deliver(sink)
	return q
}

// Add queues a copy of r, or drops it if the Sink is too far behind.
func (q *Queue) Add(r *record.Record, v policy.Verdict) {
	clone := r.Clone()
	q.Put(Event{Record: &clone, Verdict: v})
}

// Put is Add for an event whose Record no longer changes. It reports whether
// there was room.
func (q *Queue) Put(e Event) bool {
	q.added.Add(1)
	select {
	case q.events <- e:
		return true
	default:
		q.dropped.Add(1)
		return false
	}
}

// Dropped returns how many events found the queue full or the Sink failing.
func (q *Queue) Dropped() uint64 { return q.dropped.Load() }

// Settle gives the Sink a moment to take all that has been added so far.
func (q *Queue) Settle() {
	added, start := q.added.Load(), time.Now()
	for q.delivered.Load()+q.dropped.Load() < added && time.Since(start) < drainTime {
		time.Sleep(time.Millisecond)
	}
}

// Close delivers what is queued, and returns how many events the Sink never
// took in all. No Add may overlap or follow it.
func (q *Queue) Close() (lost uint64) {
	close(q.events)
	select {
	case <-q.done:
	case <-time.After(drainTime):
	}
	return q.added.Load() - q.delivered.Load()
}

func (q *Queue) deliver(sink Sink) {
	defer close(q.done)
	var batch []Event
	for e := range q.events {
		if batch = append(batch, e); len(q.events) > 0 && len(batch) < maxBatch {
			continue
		}
		if sink(batch) == nil {
			q.delivered.Add(uint64(len(batch)))
		} else {
			q.dropped.Add(uint64(len(batch)))
		}
		batch = batch[:0]
	}
}

// Package bridge forwards Ethernet frames between a master's interface and the
// slaves', and shows each to an Inspector on the way. It never drops one.
package bridge

import (
	"sync/atomic"
	"time"
)

// An Inspector may rewrite frames in place, but not keep them. The two
// directions call it from two threads.
type Inspector interface {
	// Outgoing takes a frame for the slaves, which is sent when it returns.
	Outgoing(at time.Time, frame []byte)
	// Returning takes a frame for the master, and calls send exactly once: as
	// early as it can, since the master is waiting.
	Returning(at time.Time, frame []byte, send func())
}

// Config is what a Bridge is opened with.
type Config struct {
	// Master and Slaves name the two network interfaces.
	Master, Slaves string
	// Priority is the threads' real-time priority, from 1 to 99, or 0 for none.
	Priority int
	// CPUs is the processors that the threads may run on, or empty for any.
	CPUs []int
}

// Counts is what a Bridge has done since it was opened.
type Counts struct {
	Forwarded uint64
	// Lost frames were too long for the other interface, or found it down or full.
	Lost uint64
}

type counters struct{ forwarded, lost atomic.Uint64 }

// Counts returns the counts so far.
func (c *counters) Counts() Counts { return Counts{c.forwarded.Load(), c.lost.Load()} }

// A Link is a bridge in memory. It needs no privileges, and as it is told the
// time, it can run faster than the clock.
type Link struct {
	Inspector Inspector
	// Slaves processes a frame in place, as a chain of slaves does.
	Slaves func(at time.Time, frame []byte)
}

// Exchange takes a frame to the slaves and back, in place.
func (l Link) Exchange(at time.Time, frame []byte) error {
	l.Inspector.Outgoing(at, frame)
	l.Slaves(at, frame)
	l.Inspector.Returning(at, frame, func() {})
	return nil
}

package bridge

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A Bridge joins two interfaces.
type Bridge struct {
	counters
	config         Config
	master, slaves *Port
}

// Open takes hold of both interfaces, and does everything that can fail for
// want of a privilege. Frames queue until Run.
func Open(c Config) (*Bridge, error) {
	if c.Master == c.Slaves {
		return nil, fmt.Errorf("master and slaves are both on %s; the bridge needs an interface for each", c.Master)
	}
	tried := make(chan error)
	go func() { tried <- c.claimThread() }()
	if err := <-tried; err != nil {
		return nil, err
	}
	master, err := OpenPort(c.Master)
	if err != nil {
		return nil, err
	}
	slaves, err := OpenPort(c.Slaves)
	if err != nil {
		return nil, errors.Join(err, master.Close())
	}
	return &Bridge{config: c, master: master, slaves: slaves}, nil
}

// Close releases the interfaces. Call it when Run has returned, or in its place.
func (b *Bridge) Close() error { return errors.Join(b.master.Close(), b.slaves.Close()) }

// Run forwards until ctx ends. With a nil Inspector it looks at nothing.
func (b *Bridge) Run(ctx context.Context, inspector Inspector) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return b.forward(ctx, b.master, func(frame []byte) {
			if inspector != nil {
				inspector.Outgoing(time.Now(), frame)
			}
			b.count(b.slaves.relay(b.master))
		})
	})
	group.Go(func() error {
		send := func() { b.count(b.master.relay(b.slaves)) }
		return b.forward(ctx, b.slaves, func(frame []byte) {
			if inspector != nil {
				inspector.Returning(time.Now(), frame, send)
			} else {
				send()
			}
		})
	})
	return group.Wait()
}

func (b *Bridge) count(err error) {
	if err == nil {
		b.forwarded.Add(1)
	} else {
		b.lost.Add(1)
	}
}

// forward blocks in the kernel on a thread of its own, which wakes sooner than
// Go's poller does.
func (b *Bridge) forward(ctx context.Context, from *Port, pass func(frame []byte)) error {
	if err := b.config.claimThread(); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if frame, err := from.Receive(); err != nil {
			return err
		} else if frame != nil {
			pass(frame)
		}
	}
	return nil
}

// claimThread ties the goroutine to its thread for good, so that the thread
// and its privileges end with it.
func (c Config) claimThread() error {
	runtime.LockOSThread()
	if len(c.CPUs) > 0 {
		var set unix.CPUSet
		for _, cpu := range c.CPUs {
			set.Set(cpu)
		}
		if err := unix.SchedSetaffinity(0, &set); err != nil {
			return fmt.Errorf("cannot run on CPUs %v (%w); they count from 0, and 'nproc' says how many there are", c.CPUs, err)
		}
	}
	if c.Priority == 0 {
		return nil
	}
	attributes := unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: uint32(c.Priority), Flags: unix.SCHED_FLAG_RESET_ON_FORK}
	if err := unix.SchedSetAttr(0, &attributes, 0); errors.Is(err, unix.EPERM) {
		return errors.New("real-time priority needs the capability CAP_SYS_NICE; grant it, or leave the priority out")
	} else if err != nil {
		return fmt.Errorf("cannot set real-time priority %d (%w); choose 1 to 99", c.Priority, err)
	}
	return nil
}

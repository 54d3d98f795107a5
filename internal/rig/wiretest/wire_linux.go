package wiretest

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"icsdqn/internal/bridge"
	"icsdqn/internal/testenv"
)

// Ends is the interfaces that a bridge is to join.
var Ends = bridge.Config{Master: "to-master", Slaves: "to-slaves"}

// patience is how long a frame may take, on a busy machine, before it is lost.
const patience = 10 * time.Second

var errLost = errors.New("the frame was lost")

// A Wire is two cables: from a master to Ends.Master, and from Ends.Slaves to
// the slaves.
type Wire struct {
	*testenv.Network
	master, far *bridge.Port

	mu sync.Mutex // guards the next, and orders the slaves with Exchange's caller
	at time.Time
}

// New returns a Wire at whose far end slaves answers each frame in place, with
// the time that Exchange was given. If slaves is nil, the Wire serves for Pass.
func New(tb testing.TB, slaves func(at time.Time, frame []byte)) *Wire {
	tb.Helper()
	w := &Wire{Network: testenv.NewNetwork(tb, [2]string{"master", Ends.Master}, [2]string{"slaves", Ends.Slaves})}
	w.Do(func() (err error) {
		if w.master, err = bridge.OpenPort("master"); err == nil {
			w.far, err = bridge.OpenPort("slaves")
		}
		return err
	})
	tb.Cleanup(func() { _, _ = w.far.Close(), w.master.Close() })
	if slaves == nil {
		return w
	}
	background(tb, func(ctx context.Context) error {
		runtime.LockOSThread()
		for ctx.Err() == nil {
			frame, err := w.far.Receive()
			if frame != nil {
				w.mu.Lock()
				slaves(w.at, frame)
				w.mu.Unlock()
				err = w.far.Send(frame)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return w
}

// Bridge joins the Ends until the test is over. The Inspector may be nil.
func (w *Wire) Bridge(tb testing.TB, inspector bridge.Inspector) (b *bridge.Bridge) {
	tb.Helper()
	w.Do(func() (err error) {
		b, err = bridge.Open(Ends)
		return err
	})
	background(tb, func(ctx context.Context) error { return errors.Join(b.Run(ctx, inspector), b.Close()) })
	return b
}

func background(tb testing.TB, job func(context.Context) error) {
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- job(ctx) }()
	tb.Cleanup(func() {
		stop()
		if err := <-done; err != nil {
			tb.Error(err)
		}
	})
}

// Exchange sends a frame from the master, and leaves the answer in it.
func (w *Wire) Exchange(at time.Time, frame []byte) error {
	answer, err := w.carry(at, frame, w.master, w.master)
	w.mu.Lock()
	defer w.mu.Unlock()
	copy(frame, answer)
	return err
}

// Pass sends a frame one way, and returns what arrives at the other end.
func (w *Wire) Pass(at time.Time, frame []byte, returning bool) ([]byte, error) {
	if returning {
		return w.carry(at, frame, w.far, w.master)
	}
	return w.carry(at, frame, w.master, w.far)
}

func (w *Wire) carry(at time.Time, frame []byte, from, to *bridge.Port) ([]byte, error) {
	w.mu.Lock()
	w.at = at
	w.mu.Unlock()
	if err := from.Send(frame); err != nil {
		return nil, err
	}
	for start := time.Now(); time.Since(start) < patience; {
		if arrived, err := to.Receive(); err != nil || len(arrived) == len(frame) {
			return arrived, err
		}
	}
	return nil, errLost
}

// LinuxBridge joins the Ends by the kernel's own bridge.
func (w *Wire) LinuxBridge() {
	w.IP("link add name br type bridge mcast_snooping 0")
	w.IP("link set dev br addrgenmode none")
	w.IP("link set dev " + Ends.Master + " master br")
	w.IP("link set dev " + Ends.Slaves + " master br")
	w.IP("link set dev br up")
}

// Paced makes an exchange wait for the real clock to keep up with the master's.
// After a stall it catches up as fast as it can, as many masters do.
func Paced(exchange func(time.Time, []byte) error) func(time.Time, []byte) error {
	var lead time.Duration
	return func(at time.Time, frame []byte) error {
		if wait := time.Until(at) - lead; wait.Abs() > time.Second/2 {
			lead += wait // the master's clock was set
		} else if wait > 0 {
			Sleep(wait)
		}
		return exchange(at, frame)
	}
}

// Sleep is finer than Go's timers, which take a millisecond at least.
func Sleep(d time.Duration) {
	for pause := unix.NsecToTimespec(int64(d)); unix.Nanosleep(&pause, &pause) != nil; {
		continue
	}
}

// OnMastersClock returns an Inspector that tells another the time that Exchange
// was given, so that a test can run faster than the clock and take no harm from a stall.
func (w *Wire) OnMastersClock(inspector bridge.Inspector) bridge.Inspector {
	return retimed{w, inspector}
}

type retimed struct {
	wire      *Wire
	inspector bridge.Inspector
}

func (r retimed) now() time.Time {
	r.wire.mu.Lock()
	defer r.wire.mu.Unlock()
	return r.wire.at
}

func (r retimed) Outgoing(_ time.Time, frame []byte) { r.inspector.Outgoing(r.now(), frame) }
func (r retimed) Returning(_ time.Time, frame []byte, send func()) {
	r.inspector.Returning(r.now(), frame, send)
}

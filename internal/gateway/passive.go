package gateway

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"icsdqn/ethercat"
	"icsdqn/internal/capture"
	"icsdqn/policy"
	"icsdqn/record"
)

// taps is the mirror ports that a Gateway listens to.
type taps struct {
	log      *slog.Logger
	watch    func(*record.Record)
	expected atomic.Pointer[expectation]
	running  sync.WaitGroup

	mu      sync.Mutex
	started bool
	open    map[string]*tap
}

type tap struct {
	*capture.Tap
	stop context.CancelFunc // nil until it runs
}

// apply listens on exactly the named interfaces, provided that alongside
// succeeds too. Otherwise it changes nothing.
func (ts *taps) apply(names []string, alongside func() error) (err error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	next := map[string]*tap{}
	for _, name := range names {
		t := ts.open[name]
		if t == nil {
			t = new(tap)
			if t.Tap, err = capture.OpenTap(name); err != nil {
				break
			}
		}
		next[name] = t
	}
	if err == nil {
		err = alongside()
	}
	if err != nil {
		closeTaps(next, ts.open)
		return err
	}
	closeTaps(ts.open, next)
	ts.open = next
	ts.run()
	return nil
}

func closeTaps(all, except map[string]*tap) {
	for name, t := range all {
		switch {
		case except[name] != nil:
		case t.stop != nil:
			t.stop()
		default:
			t.Close()
		}
	}
}

func (ts *taps) start() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.started = true
	ts.run()
}

func (ts *taps) run() {
	for name, t := range ts.open {
		if t.stop == nil && ts.started {
			var ctx context.Context
			ctx, t.stop = context.WithCancel(context.Background())
			warn := func(warning string) { ts.log.Warn(warning, "interface", name) }
			ts.running.Go(func() { t.Run(ctx, ts.newDecoder(), warn, ts.watch) })
		}
	}
}

// An expectation is how EtherCAT is to be read.
type expectation struct {
	learning bool
	layout   *ethercat.Layout
}

func (ts *taps) expect(mode policy.Mode, model *policy.Model) {
	next := &expectation{learning: mode == policy.Learn}
	if !next.learning {
		next.layout = model.Layout()
	}
	if !reflect.DeepEqual(next, ts.expected.Load()) {
		ts.expected.Store(next)
	}
}

// newDecoder returns one tap's source of a decoder that is as expected.
func (ts *taps) newDecoder() func() *ethercat.Decoder {
	var met *expectation
	var decoder *ethercat.Decoder
	return func() *ethercat.Decoder {
		if current := ts.expected.Load(); current != met {
			if met, decoder = current, ethercat.NewDecoder(current.layout); current.learning {
				decoder = ethercat.NewLearningDecoder(nil)
			}
		}
		return decoder
	}
}

func (ts *taps) close() {
	ts.mu.Lock()
	closeTaps(ts.open, nil)
	ts.mu.Unlock()
	ts.running.Wait()
}

func (ts *taps) health() (health []capture.TapHealth) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(ts.open)) {
		health = append(health, ts.open[name].Health())
	}
	return health
}

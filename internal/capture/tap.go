package capture

import (
	"context"
	"errors"
	"sync"
	"time"

	"icsdqn/ethercat"
	"icsdqn/internal/pause"
	"icsdqn/record"
)

// tapPatience is how often a Tap on a silent interface looks up.
const tapPatience = 200 * time.Millisecond

var errSilence = errors.New("no packet came")

// A Tap reads the industrial traffic on a network interface, as Records reads
// it from a file. It sends nothing.
type Tap struct {
	name string
	ring *ring // only Run uses it, once that has begun

	mu     sync.Mutex
	health TapHealth
}

// TapHealth is a Tap's state. Counts run from its start, and lag by a moment.
type TapHealth struct {
	Interface string `json:"interface"`
	// Trouble is why the interface cannot be read, if it cannot.
	Trouble  string `json:"trouble,omitempty"`
	Packets  uint64 `json:"packets"`
	Messages uint64 `json:"messages"` // Modbus messages and EtherCAT frames
	// Dropped counts the packets that the kernel had no room for, and Gaps the
	// holes in Modbus streams, whoever made them.
	Dropped uint64 `json:"dropped"`
	Gaps    uint64 `json:"gaps"`
}

// OpenTap begins to listen. The caller must then call Run or Close.
func OpenTap(name string) (*Tap, error) {
	ring, err := openRing(name)
	return &Tap{name: name, ring: ring, health: TapHealth{Interface: name}}, err
}

// Close releases a Tap that never ran.
func (t *Tap) Close() { t.ring.close() }

// Health may be called at any time.
func (t *Tap) Health() TapHealth {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.health
}

// Run calls yield with each Record, which is reused, until ctx ends. It asks
// decoder at each EtherCAT frame, and outlasts an interface that goes down.
// Each kind of loss is told to warn once.
func (t *Tap) Run(ctx context.Context, decoder func() *ethercat.Decoder, warn func(string), yield func(*record.Record)) {
	defer func() { t.ring.close() }()
	each := func(r *record.Record) error {
		r.Origin.Frame = 0 // there is no file to find it in
		yield(r)
		return nil
	}
	pipe := newPipeline(func(m *Message) error { return each(&m.Record) },
		func(f *BusFrame) error { return f.each(decoder(), each) })
	var p packet
	watch := tapWatch{Tap: t, warn: warn, began: time.Now()}
	for ctx.Err() == nil {
		err := t.ring.next(&p)
		switch {
		case err == nil:
			if pipe.add(&p); p.time.Sub(watch.looked).Abs() < tapPatience {
				continue
			}
		case errors.Is(err, errSilence):
			pipe.expire(time.Now())
			err = nil
		default:
			err = t.reopen(ctx)
		}
		watch.look(p.frame, &pipe.tally, err)
	}
}

// reopen waits a moment, and listens afresh if the interface is back.
func (t *Tap) reopen(ctx context.Context) error {
	pause.For(ctx, tapPatience)
	ring, err := openRing(t.name)
	if err == nil {
		t.ring.close()
		t.ring = ring
	}
	return err
}

// A tapWatch keeps a Tap's health up to date, and tells of what is new in it.
type tapWatch struct {
	*Tap
	warn          func(string)
	began, looked time.Time
	toldOfNothing bool
}

func (w *tapWatch) look(packets uint64, t *tally, trouble error) {
	before := w.Health()
	now := TapHealth{Interface: w.name, Packets: packets, Messages: t.messages, Gaps: t.gaps.count, Dropped: before.Dropped + w.ring.newDrops()}
	if w.looked = time.Now(); trouble != nil {
		now.Trouble = trouble.Error()
	}
	w.mu.Lock()
	w.health = now
	w.mu.Unlock()

	if now.Trouble != "" && before.Trouble == "" {
		w.warn(now.Trouble)
	}
	if now.Dropped > 0 && before.Dropped == 0 {
		w.warn("packets come faster than they can be judged, and some were missed; mirror fewer ports")
	}
	if now.Gaps > 0 && before.Gaps == 0 {
		w.warn("Modbus streams have gaps, and the messages in them are not judged; check that the mirror port is not overloaded")
	}
	if now.Messages == 0 && !w.toldOfNothing && w.looked.Sub(w.began) > time.Minute {
		w.toldOfNothing = true
		w.warn("no industrial traffic in the first minute; check the interface and the switch's mirror")
	}
}

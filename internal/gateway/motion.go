package gateway

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/internal/bridge"
	"icsdqn/internal/config"
	"icsdqn/internal/control"
	"icsdqn/internal/guard"
	"icsdqn/internal/hold"
	"icsdqn/internal/learner"
	"icsdqn/internal/steward"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/replay"
)

// motionRecords is the commands that an arm is learned from: at 1 kHz, those
// of the last five minutes.
const motionRecords = 600_000

// motion is a Gateway's EtherCAT segment and its arm. It may have neither.
type motion struct {
	log  *slog.Logger
	file *motionFile

	guard     *guard.Guard // nil without a segment
	bridge    Wires
	frames    *frames
	ends      bridge.Config
	inspector bridge.Inspector // the guard, which tests put on another clock
	// registers holds an arm on Modbus.
	registers atomic.Pointer[hold.Registers]

	mu       sync.Mutex // guards the rest
	settings config.Motion
	saved    *motionState // as found at the start, until a model takes it up
}

func openMotion(g *Gateway, c *config.Config, wires Wires) (_ *motion, err error) {
	m := &motion{log: g.log, settings: c.Motion, file: newMotionFile(c.Data, g.log)}
	if m.saved, err = m.file.load(); err != nil || c.EtherCAT == nil {
		return m, err
	}
	layout := c.Layout()
	if earlier, err := checkpoints.LoadWithModel(filepath.Join(c.Data, steward.LearnedFile)); err == nil && layout == nil && c.Mode == policy.Learn {
		layout = earlier.Model.Layout() // that of the traffic in the pool
	}
	m.guard = guard.New(layout, guard.Hooks{
		Learn:   func(r *record.Record) { g.steward.Learn(r) },
		Alert:   func(r *record.Record, v policy.Verdict) { g.alert(r, v); signal(m.frames.news) },
		Excuses: func(r *record.Record) bool { return g.steward.Excuses(r) },
		Judged:  func(r *record.Record, v policy.Verdict) { g.steward.Judged(r, v) },
		Changed: m.file.outdate,
	})
	m.ends = c.EtherCAT.Bridge
	m.frames = newFrames(m.guard, c.Data)
	if m.inspector = m.frames; g.timed != nil {
		m.inspector = &timedInspector{Inspector: m.frames, timed: g.timed}
	}
	if m.bridge = wires; wires != nil {
		return m, nil
	}
	// A thread that wakes with a frame must not wait for training to give up a
	// processor of Go's scheduler.
	runtime.GOMAXPROCS(runtime.NumCPU() + 2)
	opened, err := bridge.Open(m.ends)
	if err == nil {
		m.bridge = opened
	}
	return m, err
}

// checkMotion reports what keeps a model from judging the segment.
func checkMotion(c config.Motion, mode policy.Mode, model *policy.Model) error {
	if c.EtherCAT == nil || mode == policy.Learn {
		return nil
	}
	return guard.Check(model, mode, c.EtherCAT.Blocking)
}

// allows reports why use must not be called, if it must not.
func (m *motion) allows(c config.Motion, mode policy.Mode, model *policy.Model) error {
	if (c.EtherCAT == nil) != (m.guard == nil) || m.guard != nil && !reflect.DeepEqual(c.EtherCAT.Bridge, m.ends) {
		return errors.New("the EtherCAT interfaces cannot change while the gateway runs; restart it, which stops the bus")
	}
	state, judging := m.state(), mode != policy.Learn
	keepsDrives, keepsRegisters := judging && m.guard != nil && model.Bus != nil, judging && onRegisters(model)
	if state.Latch != nil && !keepsDrives || state.Registers != nil && !keepsRegisters {
		return guard.ErrHeld
	}
	return checkMotion(c, mode, model)
}

func onRegisters(model *policy.Model) bool {
	return model != nil && model.Arm != nil && !model.Arm.Signals[0].Table.Cyclic()
}

// use takes what allows has allowed.
func (m *motion) use(c config.Motion, mode policy.Mode, model *policy.Model) {
	state := m.state()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.settings = c
	var registers *hold.Registers
	if mode != policy.Learn && onRegisters(model) {
		registers = m.registers.Load().Next(model.Arm, state.Registers)
	}
	m.registers.Store(registers)
	var err error
	if m.guard != nil && mode == policy.Learn {
		err = m.guard.Learn()
	} else if m.guard != nil {
		var saved *guard.State
		if m.saved != nil {
			saved = &m.saved.State
		}
		err = m.guard.Judge(model, mode, c.EtherCAT.Blocking, saved)
	}
	if err != nil {
		m.log.Error("the EtherCAT segment stays as it was", "error", err)
	}
	if mode != policy.Learn {
		m.saved = nil
	}
}

func (m *motion) state() (s motionState) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.saved != nil {
		return *m.saved
	}
	if m.guard != nil {
		s.State = m.guard.State()
	}
	if registers := m.registers.Load(); registers != nil {
		s.Registers = registers.Latch()
	}
	return s
}

// judge adds the hold of an arm on Modbus to a verdict.
func (m *motion) judge(r *record.Record, v *policy.Verdict) {
	registers := m.registers.Load()
	if registers == nil {
		return
	}
	block, begins := registers.Judge(r, v)
	if begins {
		m.file.outdate()
	} else if block && !v.Block {
		*v = policy.HeldVerdict()
	}
}

// serve forwards until ctx ends, and keeps the state on disk.
func (m *motion) serve(ctx context.Context) {
	forwarding := make(chan struct{})
	go func() {
		defer close(forwarding)
		if m.bridge != nil {
			if err := m.bridge.Run(ctx, m.inspector); err != nil {
				m.log.Error("the EtherCAT bridge has stopped, and the bus with it", "error", err)
			}
		}
		<-ctx.Done()
	}()
	m.tellOfHold()
	losses := time.NewTicker(lossReportPeriod)
	defer losses.Stop()
	var lost uint64
	for {
		select {
		case <-forwarding:
			m.close()
			return
		case <-m.file.changed:
			m.tellOfHold()
			m.save()
		case <-losses.C:
			m.save() // again, if the disk has refused
			if m.bridge != nil && m.bridge.Counts().Lost > lost {
				lost = m.bridge.Counts().Lost
				m.log.Warn("frames could not be sent on; check the links, and that both interfaces have the same MTU", "total", lost)
			}
		}
	}
}

func (m *motion) save() { m.file.save(m.state) }

func (m *motion) tellOfHold() {
	if latch := m.state().hold(); latch != nil {
		m.log.Warn(control.ArmHeld, "because", latch.Reason)
	}
}

func (m *motion) close() {
	if m.bridge != nil {
		_ = m.bridge.Close() // nothing is buffered
	}
}

// training returns what learn mode has to tell the learner.
func (m *motion) training(ctx context.Context, pool *replay.Pool) (t learner.Motion, err error) {
	m.mu.Lock()
	t.Arm = m.settings.Arm
	m.mu.Unlock()
	if m.guard != nil {
		t.Image = m.guard.Status().Image
	}
	if t.Arm != nil || t.Image != nil {
		t.Commands, err = pool.Latest(ctx, motionRecords, func(r *record.Record) bool {
			return !r.Reply && len(r.Values) > 0 && t.Image.Describes(r.Op)
		})
	}
	return t, err
}

func (m *motion) counts() guard.Counts {
	if m.guard == nil {
		return guard.Counts{}
	}
	return m.guard.Status().Counts
}

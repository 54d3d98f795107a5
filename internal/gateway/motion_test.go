package gateway

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"icsdqn/ethercat"
	"icsdqn/features"
	"icsdqn/internal/config"
	"icsdqn/internal/guard"
	"icsdqn/internal/hold"
	"icsdqn/internal/rig"
	"icsdqn/internal/testenv"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/statemonitor"
)

// mixedModel knows an EtherCAT segment, and an arm on Modbus beside it.
func mixedModel(t *testing.T) *policy.Model {
	r := rig.New(1, 20*time.Millisecond)
	must(t, errors.Join(r.PowerUp(), r.Work(8)))
	result, err := r.Train(t.Context(), statemonitor.Search{Particles: 2, Rounds: 1, Seed: 1}, nil)
	must(t, err)
	model := result.Model
	var signals []policy.Signal
	for i := range model.Arm.Signals {
		signals = append(signals, policy.Signal{Table: record.HoldingRegisters, Encoding: features.Encoding{Address: uint32(i)}})
	}
	last := len(signals) - 1
	model.Arm, err = policy.NewArm(policy.Wiring{Joints: signals[:last], Gripper: &signals[last]}, nil, model.Arm.Monitor)
	must(t, err)
	return model
}

func TestEachHoldReturnsToItsOwnWire(t *testing.T) {
	testenv.Long(t)
	model, log := mixedModel(t), slog.New(slog.DiscardHandler)
	latch := &hold.Latch{Since: time.Unix(1e9, 0)}
	for _, before := range []motionState{{State: guard.State{Latch: latch}}, {Registers: latch}, {guard.State{Latch: latch}, latch}} {
		c := config.Config{Data: t.TempDir(), Mode: policy.Enforce, Motion: config.Motion{EtherCAT: new(config.EtherCAT)}}
		file := newMotionFile(c.Data, log)
		file.outdate()
		file.save(func() motionState { return before })

		m, err := openMotion(&Gateway{log: log}, &c, struct{ Wires }{})
		must(t, err)
		must(t, m.allows(c.Motion, c.Mode, model))
		m.use(c.Motion, c.Mode, model)
		drives, registers := m.guard.State().Latch != nil, m.registers.Load().Latch() != nil
		if drives != (before.Latch != nil) || registers != (before.Registers != nil) {
			t.Errorf("after %+v, the drives are held: %v, and the registers: %v", before, drives, registers)
		}
		// Nor may a model that lacks the held part take over.
		without := *model
		if without.Arm = nil; drives {
			without.Arm, without.Bus = model.Arm, nil
		}
		if err := m.allows(c.Motion, policy.Monitor, &without); !errors.Is(err, guard.ErrHeld) {
			t.Errorf("after %+v, got %v", before, err)
		}
		// No master is sending, so held drives cannot be released, and nor can the rest.
		if err := m.release(policy.NewEngine(model, c.Mode)); (err != nil) != drives || (m.registers.Load().Latch() != nil) != (drives && registers) {
			t.Errorf("after %+v, the release gave %v and left %+v", before, err, m.state())
		}
	}
}

func TestHoldIsSavedOnceTheDiskTakesIt(t *testing.T) {
	file := newMotionFile(filepath.Join(t.TempDir(), "later"), slog.New(slog.DiscardHandler))
	held := func() motionState { return motionState{Registers: new(hold.Latch)} }
	file.outdate()
	file.save(held)
	must(t, os.Mkdir(filepath.Dir(file.path), 0o700))
	file.save(held)
	if state, err := file.load(); state == nil || state.hold() == nil {
		t.Errorf("got %+v, %v", state, err)
	}
}

// A field that is no longer read would end a hold at an upgrade. The file never changes.
func TestMotionFileOfVersion1Opens(t *testing.T) {
	layout := func(serial uint32) *ethercat.Layout {
		return &ethercat.Layout{Slaves: []ethercat.Slave{{Station: 4097, Identity: ethercat.Identity{Serial: serial}}}}
	}
	since := time.Unix(1e9, 0).UTC()
	drives := &hold.Latch{
		Since: since, Reason: "a jump",
		Drives: []hold.HeldDrive{{Drive: 1, Mode: 8, QuickStop: true}}, Values: map[string]uint32{"target": 7},
	}
	want := &motionState{
		State:     guard.State{Latch: drives, Approved: layout(2), Trained: layout(1)},
		Registers: &hold.Latch{Since: since, Reason: "a skipped grasp", Positions: []*float64{new(0.5), nil}},
	}
	got, err := newMotionFile("testdata/motion-1", slog.New(slog.DiscardHandler)).load()
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

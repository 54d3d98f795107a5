package guard

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"icsdqn/ethercat"
	"icsdqn/internal/hold"
	"icsdqn/policy"
	"icsdqn/record"
)

// Options are an engineer's choices about blocking.
type Options struct {
	// QuickStop leaves the braking of a hold to the drives.
	QuickStop bool
	// Safe is the outputs that take a set value when they are blocked.
	Safe []SafeValue
}

// A SafeValue is a plain output, and what it gets in place of its last good value.
type SafeValue struct {
	policy.Signal
	Value float64
}

// judging is the part of a Guard that a model brings.
type judging struct {
	trained, approved *ethercat.Layout
	engine            *policy.Engine
	hold              *hold.Hold // nil without a layout
	suspects          []uint32
}

// State is what must outlive a Guard.
type State struct {
	Latch *hold.Latch `json:"hold,omitempty"`
	// Approved replaces Trained, the model's layout, if an operator has said so.
	Approved *ethercat.Layout `json:"approved_layout,omitempty"`
	Trained  *ethercat.Layout `json:"trained_layout,omitempty"`
}

// ErrHeld refuses a change that would end a hold.
var ErrHeld = errors.New("the arm is held; run 'icsdqn release' in enforce mode first")

// Check reports whether a Guard could judge with a model.
func Check(model *policy.Model, mode policy.Mode, o Options) error {
	_, err := holdSettings(model, mode, o)
	return err
}

func holdSettings(model *policy.Model, mode policy.Mode, o Options) (s hold.Settings, err error) {
	bus := model.Bus
	if bus == nil {
		if mode == policy.Enforce {
			err = errors.New("enforce mode needs the layout of the process image, and the model has none; " + policy.LayoutSources)
		}
		return s, err
	}
	if slave, unknown := bus.Image.Unknown(); unknown && mode == policy.Enforce {
		return s, fmt.Errorf("enforce mode needs the whole layout, and the start-up does not show what the outputs of slave %d are; "+
			"train with the master's ENI file (--eni, or eni: in the config) or with layout: in the config", slave)
	}
	s = hold.Settings{Cycle: bus.Cycle, Brakes: bus.Brakes, QuickStop: o.QuickStop}
	output := func(signal policy.Signal) hold.Output {
		if signal.Mask == 0 {
			signal.Mask = ^uint32(0)
		}
		return hold.Output{Slot: int(signal.Encoding.Address), Mask: signal.Mask}
	}
	for _, safe := range o.Safe {
		signal, err := safe.Locate(bus)
		if err != nil {
			return s, fmt.Errorf("a safe value: %w", err)
		}
		point, _ := bus.Image.Output(safe.Slave, safe.Object)
		out := output(signal)
		out.Value = bus.Image.Points[point].Raw(safe.Value) * (out.Mask & -out.Mask)
		s.Safe = append(s.Safe, out)
	}
	if model.Arm != nil {
		for _, signal := range model.Arm.Signals {
			switch signal.Table {
			case record.DriveCommands:
				s.Joints = append(s.Joints, signal.Drive)
			case record.Outputs:
				s.Gripper = new(output(signal))
			}
		}
	}
	return s, nil
}

// Judge makes the Guard judge with a model from the next frame on. A hold
// carries over, and so does an approval that belongs to the model's layout.
// At the start, saved is what an earlier Guard left; after that it is nil.
// Calls to Judge and Learn must not overlap.
func (g *Guard) Judge(model *policy.Model, mode policy.Mode, o Options, saved *State) error {
	settings, err := holdSettings(model, mode, o)
	if err != nil {
		return err
	}
	g.mu.Lock()
	old := g.judging
	g.mu.Unlock()
	if old != nil && old.hold != nil && reflect.DeepEqual(old.trained, model.Layout()) {
		old.engine.Update(model, mode, nil) // which keeps the history, where it can
		g.mu.Lock()
		defer g.mu.Unlock()
		old.hold.Configure(settings)
		return nil
	}
	next := &judging{trained: model.Layout(), engine: policy.NewEngine(model, mode)}

	g.mu.Lock()
	defer g.mu.Unlock()
	if saved == nil {
		saved = new(g.state())
	}
	if saved.Latch != nil && next.trained == nil {
		return ErrHeld
	}
	if reflect.DeepEqual(saved.Trained, next.trained) {
		next.approved = saved.Approved
	}
	if g.decoder.Expect(next.trained, next.approved); next.trained != nil {
		next.hold = hold.New(g.decoder, settings)
		next.hold.Restore(saved.Latch)
	}
	g.judging = next
	return nil
}

// Learn returns the Guard to learn mode.
func (g *Guard) Learn() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.judging == nil {
		return nil
	}
	if h := g.hold(); h != nil && h.Held() {
		return ErrHeld
	}
	g.judging = nil
	g.decoder.Learn()
	return nil
}

// Release ends a hold, unless the master's commands are away from it.
func (g *Guard) Release(now time.Time) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.hold() == nil {
		return hold.ErrNotHeld
	}
	if err := g.hold().Release(now); err != nil {
		return err
	}
	g.judging.engine.Released()
	g.hooks.Changed()
	return nil
}

// Obstacle returns what Release would, and releases nothing.
func (g *Guard) Obstacle(now time.Time) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.hold() == nil {
		return hold.ErrNotHeld
	}
	return g.hold().Obstacle(now)
}

// Trail returns the arm that is being watched, or nil, and its recent commands.
func (g *Guard) Trail() (*policy.Arm, []policy.Waypoint) {
	g.mu.Lock()
	judging := g.judging
	g.mu.Unlock()
	if judging == nil {
		return nil, nil
	}
	return judging.engine.Trail()
}

// Approve accepts the layout that the bus now has, and says how it differed.
// The master's next request for Op then passes.
func (g *Guard) Approve() (difference string, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	layout, err := g.decoder.Proposal()
	if err != nil {
		return "", err
	}
	change, slave := g.decoder.Mismatch()
	g.decoder.Approve(layout)
	g.judging.approved = layout
	g.hooks.Changed()
	return change.Describe(slave), nil
}

// State returns what a later Guard needs.
func (g *Guard) State() State {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.state()
}

func (g *Guard) state() (s State) {
	if h := g.hold(); h != nil {
		if s.Latch, s.Approved = h.Latch(), g.judging.approved; s.Approved != nil {
			s.Trained = g.judging.trained
		}
	}
	return s
}

// Status is what a Guard is doing.
type Status struct {
	Counts
	// Image is the layout in use, or nil.
	Image *ethercat.Image
	// HeldSince is zero unless the arm is held.
	HeldSince time.Time
	Pinned    []string
	// Mismatch is how the bus differs from its layout, or empty.
	Mismatch string
}

// Status returns what the Guard is doing.
func (g *Guard) Status() Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := Status{Counts: g.counts, Image: g.decoder.Image()}
	if h := g.hold(); h != nil {
		s.HeldSince, s.Pinned = h.Since(), h.Pinned()
	}
	if change, slave := g.decoder.Mismatch(); change != ethercat.Unchanged {
		s.Mismatch = change.Describe(slave)
	}
	return s
}

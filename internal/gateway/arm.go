package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"icsdqn/internal/control"
	"icsdqn/internal/hold"
	"icsdqn/policy"
)

func (g *Gateway) getArm(context.Context, control.None) (a control.Arm, _ error) {
	m := g.motion
	m.mu.Lock()
	wiring := m.settings.Arm
	m.mu.Unlock()

	var watched *policy.Arm
	if m.guard != nil {
		a.Segment = m.segment()
		watched, a.Trail = m.guard.Trail()
	}
	if engine := g.engine.Load(); engine != nil && m.registers.Load() != nil {
		watched, a.Trail = engine.Trail()
	}
	if watched != nil {
		wiring, a.Watched, a.States = &watched.Wiring, true, watched.Monitor.Task().States
	}
	if wiring != nil {
		a.Configured, a.Joints, a.Gripper = true, len(wiring.Joints), wiring.Gripper != nil
	}
	if a.Timeline = timeline(a.Trail); len(a.Timeline) > 0 {
		a.State = a.Timeline[len(a.Timeline)-1].State
	}
	if latch := m.state().hold(); latch != nil {
		a.Hold = &control.Hold{Since: latch.Since, Reason: latch.Reason}
		if err := m.obstacle(); err != nil {
			a.Hold.Obstacle = err.Error()
		}
	}
	return a, nil
}

func (m *motion) segment() *control.Segment {
	status, frames := m.guard.Status(), m.bridge.Counts()
	s := &control.Segment{Forwarded: frames.Forwarded, Lost: frames.Lost, Pinned: status.Pinned, Mismatch: status.Mismatch}
	if image := status.Image; image != nil {
		s.Slaves, s.Drives = len(image.Layout.Slaves), len(image.Drives)
	}
	return s
}

func timeline(trail []policy.Waypoint) (spans []control.StateSpan) {
	for _, p := range trail {
		if len(spans) > 0 {
			spans[len(spans)-1].To = p.Time
		}
		if len(spans) == 0 || spans[len(spans)-1].State != p.State {
			spans = append(spans, control.StateSpan{State: p.State, From: p.Time, To: p.Time})
		}
	}
	return spans
}

// obstacle returns what a release would be refused with.
func (m *motion) obstacle() error {
	onRegisters, onDrives := hold.ErrNotHeld, hold.ErrNotHeld
	if registers := m.registers.Load(); registers != nil {
		onRegisters = registers.Obstacle()
	}
	if m.guard != nil {
		onDrives = m.guard.Obstacle(time.Now())
	}
	return ofBoth(onRegisters, onDrives)
}

// release ends every hold, unless one of them has an obstacle.
func (m *motion) release(engine *policy.Engine) error {
	if err := m.obstacle(); err != nil {
		return err
	}
	onRegisters, onDrives := hold.ErrNotHeld, hold.ErrNotHeld
	if registers := m.registers.Load(); registers != nil && engine != nil {
		if onRegisters = registers.Release(); onRegisters == nil {
			engine.Released()
			m.file.outdate()
		}
	}
	if m.guard != nil {
		onDrives = m.guard.Release(time.Now())
	}
	return ofBoth(onRegisters, onDrives)
}

// ofBoth makes one answer of two holds'. One that is not held has no say.
func ofBoth(a, b error) error {
	switch {
	case errors.Is(a, hold.ErrNotHeld):
		return b
	case errors.Is(b, hold.ErrNotHeld):
		return a
	}
	return cmp.Or(a, b)
}

func (g *Gateway) release(ctx context.Context, _ control.None) (control.None, error) {
	if err := g.motion.release(g.engine.Load()); err != nil {
		return control.None{}, control.Refuse("not released: %v", err)
	}
	g.steward.Audit(ctx, "release", 0, "released the arm")
	return control.None{}, nil
}

func (g *Gateway) approveLayout(ctx context.Context, _ control.None) (control.Approval, error) {
	if g.motion.guard == nil {
		return control.Approval{}, control.Refuse("the gateway has no EtherCAT segment, so there is nothing to approve")
	}
	difference, err := g.motion.guard.Approve()
	if err != nil {
		return control.Approval{}, control.Refuse("%v", err)
	}
	g.steward.Audit(ctx, "approve", 0, difference)
	return control.Approval{Difference: difference}, nil
}

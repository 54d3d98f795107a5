package policy

import (
	"cmp"
	"math"
	"slices"

	"icsdqn/record"
)

// A Pose gathers an arm's commands from Records.
type Pose struct {
	// Position is each joint's last command, scaled, and NaN before its first.
	Position []float64
	Gripper  float64
	// Disabled is set for a joint whose commands have no effect just now.
	Disabled []bool

	arm  *Arm
	wire []float64 // each signal as it was on the wire
}

// NewPose returns a Pose that has seen no commands.
func (a *Arm) NewPose() *Pose {
	joints := len(a.Wiring.Joints)
	p := &Pose{
		Position: slices.Repeat([]float64{math.NaN()}, joints), Disabled: slices.Repeat([]bool{true}, joints),
		arm: a, wire: make([]float64, len(a.Signals)),
	}
	if g := a.Wiring.Gripper; g != nil {
		p.Gripper = g.Offset
	}
	return p
}

// Touches reports whether a Record would alter a joint or the gripper.
func (p *Pose) Touches(r *record.Record) bool {
	w, span := &p.arm.Wiring, r.Op.Write
	if r.Reply || span.Count == 0 || w.Unit != nil && r.Device.Unit != *w.Unit && !reachesAnyUnit(r.Device.Unit) || w.Device.IsValid() && r.Device.Addr != w.Device {
		return false
	}
	for i := range p.arm.Signals {
		if s := &p.arm.Signals[i]; s.Table == span.Table && s.Encoding.Address < span.End() && s.Encoding.Address+s.Encoding.Type.Words() > span.Start {
			return true
		}
	}
	return false
}

// Read takes a Record that Touches the arm. It reports whether that makes a
// sample, and whether a joint has just been enabled.
func (p *Pose) Read(r *record.Record) (sample, resumed bool) {
	cyclic := r.Op.Write.Table.Cyclic()
	for i := range p.arm.Signals {
		s := &p.arm.Signals[i]
		if s.Table != r.Op.Write.Table {
			continue
		}
		v, carried := s.Encoding.Read(r, p.wire[i])
		idle, joint := cyclic && math.IsNaN(v), i < len(p.Position)
		if carried && joint {
			resumed, p.Disabled[i] = resumed || p.Disabled[i] && !idle, idle
		}
		if !carried || idle {
			continue
		}
		if p.wire[i] = v; s.Mask != 0 {
			v = float64(uint32(int64(v)) & s.Mask / (s.Mask & -s.Mask))
		}
		if v = v*cmp.Or(s.Scale, 1) + s.Offset; joint {
			p.Position[i] = v
		} else {
			p.Gripper = v
		}
		// In a process image the joints follow in every cycle anyway.
		sample = sample || joint || !cyclic
	}
	return sample, resumed
}

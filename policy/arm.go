package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"icsdqn/ethercat"
	"icsdqn/features"
	"icsdqn/record"
	"icsdqn/statemonitor"
)

// Wiring says where in the traffic an arm's commands are.
type Wiring struct {
	Joints  []Signal `json:"joints"`
	Gripper *Signal  `json:"gripper,omitempty"`
	// Holding is the gripper's level while it holds something, if it is known.
	Holding statemonitor.Holding `json:"holding,omitempty"`
	// Device and Unit pick the Modbus device, if the gateway has several.
	Device netip.Addr `json:"device,omitzero"`
	Unit   *uint8     `json:"unit,omitempty"`
}

// A Signal is one command. Table says which of its other fields count.
type Signal struct {
	Table record.Table `json:"table"`
	// Drive names a drive's target position,
	Drive int `json:"drive,omitempty"`
	// Slave and Object a plain output, and Encoding a register or a coil.
	Slave    int               `json:"slave,omitempty"`
	Object   ethercat.Object   `json:"object,omitempty"`
	Encoding features.Encoding `json:"encoding,omitzero"`
	// Mask, if not 0, picks the bits that count.
	Mask uint32 `json:"mask,omitempty"`
	// The monitor sees the value times Scale, plus Offset. Scale 0 means 1.
	Scale  float64 `json:"scale,omitempty"`
	Offset float64 `json:"offset,omitempty"`
}

// Check refuses a Wiring that describes no arm.
func (w *Wiring) Check() error {
	if len(w.Joints) == 0 || len(w.Joints) > statemonitor.MaxJoints {
		return fmt.Errorf("the arm has %d joints; list 1 to %d", len(w.Joints), statemonitor.MaxJoints)
	}
	signals := w.signals()
	for i, s := range signals {
		place := func(s Signal) Signal { s.Scale, s.Offset = 0, 0; return s }
		switch joint := i < len(w.Joints); {
		case s.Encoding.Type > features.Float32 || !s.Table.Valid():
			return errors.New("the arm has a signal of an unknown type")
		case joint && s.Table != record.DriveCommands && s.Table != record.HoldingRegisters:
			return fmt.Errorf("joint %d is neither a drive nor a register; name one", i+1)
		case s.Table.Cyclic() != signals[0].Table.Cyclic():
			return errors.New("the arm is partly on EtherCAT and partly on Modbus; name the signals of one")
		case s.Table.Cyclic() && (w.Unit != nil || w.Device.IsValid()):
			return errors.New("device and unit belong to an arm on Modbus; remove them")
		case slices.ContainsFunc(signals[:i], func(earlier Signal) bool { return place(earlier) == place(s) }):
			return errors.New("the arm names one signal twice; give each joint its own")
		}
	}
	return nil
}

// Declarations returns what the Wiring says about Modbus registers, as a point map would.
func (w *Wiring) Declarations() (points []features.Declaration) {
	for j, s := range w.signals() {
		if s.Table == record.HoldingRegisters {
			d := features.Declaration{Device: record.Device{Addr: w.Device}, AnyUnit: w.Unit == nil, Table: s.Table, Encoding: s.Encoding, Trajectory: true, Name: "gripper"}
			if j < len(w.Joints) {
				d.Name = fmt.Sprintf("joint %d", j+1)
			}
			if w.Unit != nil {
				d.Device.Unit = *w.Unit
			}
			points = append(points, d)
		}
	}
	return points
}

// signals returns the joints, then the gripper.
func (w *Wiring) signals() []Signal {
	if w.Gripper == nil {
		return w.Joints
	}
	return append(slices.Clip(w.Joints), *w.Gripper)
}

// Locate returns the Signal with its address in Records.
func (s Signal) Locate(bus *Bus) (Signal, error) {
	if !s.Table.Cyclic() {
		return s, nil
	}
	if bus == nil {
		return s, errors.New("the EtherCAT layout is not known; " + LayoutSources)
	}
	image := bus.Image
	point, err := image.Output(s.Slave, s.Object)
	if s.Table == record.DriveCommands {
		if s.Drive < 0 || s.Drive >= len(image.Drives) {
			return s, fmt.Errorf("there is no drive %d; the layout has %d, counted from 0", s.Drive, len(image.Drives))
		}
		if point, err = image.Drives[s.Drive].Target, nil; point == ethercat.Unmapped {
			err = fmt.Errorf("drive %d has no target position in its process data, so it cannot be a joint", s.Drive)
		}
	}
	if err != nil {
		return s, err
	}
	if p := &image.Points[point]; p.Table != s.Table {
		return s, fmt.Errorf("%s belongs to a drive; name it as drive: %d", p, p.Drive)
	}
	s.Encoding = features.Encoding{Address: uint32(image.Points[point].Slot)}
	return s, nil
}

// LayoutSources is the advice to whoever lacks a layout.
const LayoutSources = "learn while the bus starts up, train on a capture that holds a start-up, " +
	"or train with the master's ENI file (--eni, or eni: in the config) or with layout: in the config"

// An Arm is a monitor and where its samples come from.
type Arm struct {
	Wiring Wiring
	// Monitor is nil only while it is being trained.
	Monitor *statemonitor.Model
	// Signals is the joints, then the gripper, with their addresses.
	Signals []Signal
}

// NewArm finds the Wiring's signals. The bus may be nil.
func NewArm(w Wiring, bus *Bus, monitor *statemonitor.Model) (*Arm, error) {
	switch err := w.Check(); {
	case err != nil:
		return nil, err
	case monitor != nil && monitor.Joints() != len(w.Joints):
		return nil, fmt.Errorf("the arm has %d joints, and its monitor was trained on %d; list the same joints, or train again", len(w.Joints), monitor.Joints())
	case monitor != nil && monitor.UsesGripper() && w.Gripper == nil:
		return nil, errors.New("the arm's monitor was trained with a gripper; name its signal")
	}
	arm := &Arm{Wiring: w, Monitor: monitor}
	for _, s := range w.signals() {
		located, err := s.Locate(bus)
		if err != nil {
			return nil, fmt.Errorf("the arm: %w", err)
		}
		arm.Signals = append(arm.Signals, located)
	}
	return arm, nil
}

// Wired returns the model that watches the arm of a config, which may be nil.
// The monitor is one that was trained from logs, if the model has none.
func (m *Model) Wired(w *Wiring, monitor *statemonitor.Model) (_ *Model, err error) {
	switch {
	case w == nil || m.Arm != nil && reflect.DeepEqual(*w, m.Arm.Wiring):
		return m, nil
	case m.Arm != nil:
		return nil, errors.New("the arm in the config is not the one that the model was trained with; change it back, or train again")
	case monitor == nil:
		return nil, errors.New("the config names an arm, and the model has no monitor for it; learn or train with this config, or add one with 'icsdqn arm train'")
	}
	wired := *m
	wired.Arm, err = NewArm(*w, m.Bus, monitor)
	return &wired, err
}

// An armWatch is one stream's arm monitor.
type armWatch struct {
	pose    *Pose
	monitor *statemonitor.Monitor
	epoch   time.Time
	trail   *trail
}

func newArmWatch(a *Arm, bus *Bus) *armWatch {
	if a == nil {
		return nil
	}
	w := &armWatch{pose: a.NewPose(), monitor: a.Monitor.NewMonitor(), trail: newTrail(len(a.Wiring.Joints))}
	if bus != nil && a.Signals[0].Table.Cyclic() {
		w.monitor.Expect(bus.Cycle.Seconds())
	}
	// A joint that is left disabled must not keep the others from being watched.
	for j, l := range a.Monitor.Limits() {
		w.pose.Position[j] = (l.Min + l.Max) / 2
	}
	return w
}

// judge adds the monitor's verdict. It outranks the network's, which says less.
// It reports whether the Record made a sample.
func (w *armWatch) judge(r *record.Record, v *Verdict) bool {
	if w == nil || !w.pose.Touches(r) {
		return false
	}
	sample, resumed := w.pose.Read(r)
	if !sample {
		return false
	}
	if resumed {
		w.monitor.Reset()
	}
	if w.epoch.IsZero() {
		w.epoch = r.Time
	}
	arm := w.monitor.Judge(statemonitor.Sample{Time: r.Time.Sub(w.epoch).Seconds(), Position: w.pose.Position, Gripper: w.pose.Gripper})
	w.trail.add(r.Time, arm.State, w.pose)
	// A drive that the master disables in mid-motion looks like one that stops dead.
	if arm.Alert == statemonitor.NoAlert || arm.Alert == statemonitor.TooSudden && w.pose.Disabled[arm.Joint] || v.Source == Rule {
		return true
	}
	v.Alert, v.Source, v.Arm, v.monitor = true, Monitored, arm, w.pose.arm.Monitor
	return true
}

// Released tells the Engine that a hold has ended. The arm may then go on from
// any step of its task.
func (e *Engine) Released() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.arm != nil {
		e.arm.monitor.Reset()
	}
}

func (v Verdict) armSignature() string {
	if v.Arm.Alert == statemonitor.IllegalTransition {
		return "Arm step out of order"
	}
	return "Arm command outside its envelope"
}

// HeldVerdict is the verdict on a command that only a hold refuses.
func HeldVerdict() Verdict {
	return Verdict{Alert: true, Block: true, Source: Rule, Finding: features.Finding{Cause: features.Held}}
}

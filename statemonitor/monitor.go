// Package statemonitor watches a robot arm's commands for steps out of order
// and for motion outside what it has learned.
//
// It follows the PSO-H-SVM of Zhou, Xie and Pan (Applied Sciences 12, 2765,
// 2022): a hierarchy of support vector machines, tuned by a particle swarm,
// names the state of each sample, and an illegal change of state is an alert.
// [Label] and [Train] make a [Model] from recordings of normal work, and a
// [Monitor] judges samples by it.
package statemonitor

import (
	"fmt"
	"math"
)

// An Alert is a kind of wrong command.
type Alert uint8

// All but IllegalTransition are raised by the first sample that shows them.
const (
	NoAlert Alert = iota
	IllegalTransition
	OutOfRange
	OutOfPlace
	TooFast
	TooSudden
	GripperTooSoon
	NotANumber
)

// A Verdict is a monitor's judgement of one sample.
type Verdict struct {
	// State is this sample's classification, which may flicker.
	State State
	Alert Alert
	// From is the state that an illegal transition left, or that is OutOfPlace.
	From State
	// Joint, counted from 0, is the one whose Value broke a Limit.
	Joint        int
	Value, Limit float64
}

// A Monitor judges one arm's samples in turn. It may start at any point of a
// cycle. It is not safe for concurrent use, but monitors can share a Model.
type Monitor struct {
	model    *Model
	features *extractor
	gauge    *motionGauge
	gripper  gripperSwitch
	order    *tracker

	started bool
	time    float64
	state   State
	astray  bool // from the zones, which alerts once
}

// NewMonitor returns a monitor that has seen nothing yet.
func (m *Model) NewMonitor() *Monitor {
	return &Monitor{
		model:    m,
		features: newExtractor(m.scales, m.gripper),
		gauge:    newMotionGauge(m.scales),
		order:    newTracker(m.task, m.timing),
		state:    1,
	}
}

// Expect tells the monitor that samples are sent every so many seconds. Those
// that were held up and come in a burst are then not taken for fast motion.
func (m *Monitor) Expect(cycle float64) { m.gauge.cycle = cycle }

// Reset makes the monitor start afresh, as after a gap in time. Call it when
// the commands may rightly jump, as when drives are enabled.
func (m *Monitor) Reset() { m.started, m.astray = false, false }

// Judge returns the verdict on the next sample, which must have the model's
// number of joints. It allocates nothing and keeps no reference to the sample.
// Some alerts come only once, so latching a hold is up to the caller.
func (m *Monitor) Judge(s Sample) Verdict {
	if !finite(s.Time, s.Gripper) || !finite(s.Position...) {
		return Verdict{State: m.state, Alert: NotANumber}
	}
	if !finite(s.Velocity...) {
		s.Velocity = nil
	}
	var from State
	grip, rest := m.model.gripper.share(s.Gripper), math.Inf(1)
	if dt := s.Time - m.time; m.started && continuous(dt) {
		m.gauge.next(s.Position, dt, m.model.limits)
		m.state = m.model.classifier.classify(m.features.next(s, dt))
		rest = m.gripper.next(grip, s.Time)
		from = m.order.next(m.state, dt)
	} else {
		m.gauge.restart(s.Position)
		m.state = m.model.classifier.classify(m.features.restart(s))
		m.gripper.restart(grip)
		m.order.restart(m.state)
	}
	m.started, m.time = true, s.Time

	verdict := m.gauge.check(m.model.limits)
	if from != 0 {
		verdict = Verdict{Alert: IllegalTransition, From: from}
	} else if limit := gripperMargin * m.model.gripper.Rest; rest < limit {
		verdict = Verdict{Alert: GripperTooSoon, Value: rest, Limit: limit}
	}
	stray := checkZones(m.model.zones, m.order, s.Position)
	if verdict.Alert == NoAlert && !m.astray {
		verdict = stray
	}
	m.astray = stray.Alert != NoAlert
	verdict.State = m.state
	return verdict
}

// Reason words a verdict's alert for an operator, who counts joints from 1. It
// is empty if there is no alert.
func (m *Model) Reason(v Verdict) string {
	var what string
	switch v.Alert {
	case NoAlert:
		return ""
	case IllegalTransition:
		what = fmt.Sprintf("the transfer of state %d -> state %d is illegal (%s to %s)",
			v.From, v.State, m.task.States[v.From-1], m.task.States[v.State-1])
	case OutOfRange:
		what = fmt.Sprintf("the position of joint %d is %.6g, beyond its limit of %.6g", v.Joint+1, v.Value, v.Limit)
	case OutOfPlace:
		what = fmt.Sprintf("the position of joint %d is %.6g, beyond its limit of %.6g in state %s", v.Joint+1, v.Value, v.Limit, m.task.Name(v.From))
	case TooFast:
		what = fmt.Sprintf("the speed of joint %d is %.4g, over its limit of %.4g", v.Joint+1, v.Value, v.Limit)
	case TooSudden:
		what = fmt.Sprintf("the acceleration of joint %d is %.4g, over its limit of %.4g", v.Joint+1, v.Value, v.Limit)
	case GripperTooSoon:
		what = fmt.Sprintf("the gripper switched back after %.3g s, under its limit of %.3g s", v.Value, v.Limit)
	case NotANumber:
		what = "a command is not a number"
	}
	return "An abnormality in the system, " + what + ", please check!"
}

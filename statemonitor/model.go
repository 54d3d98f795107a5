package statemonitor

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// A Model is what training has learned about one arm and task. It never
// changes, and callers must not change what its methods return.
type Model struct {
	task       Task
	limits     []Limits
	scales     []scale
	gripper    gripperLimits
	zones      []zone
	classifier hierarchy
	timing     timing
}

// Task returns the task that the model was trained for.
func (m *Model) Task() Task { return m.task }

// Joints returns the number of joints.
func (m *Model) Joints() int { return len(m.limits) }

// Limits returns each joint's extremes in training.
func (m *Model) Limits() []Limits { return m.limits }

// UsesGripper reports whether the gripper signal bears on the model's verdicts.
func (m *Model) UsesGripper() bool { return m.gripper.Low != m.gripper.High }

// Unseen returns the states that the classifier missed too often in training to
// insist on. Skipping one of them raises no alert.
func (m *Model) Unseen() []State {
	var unseen []State
	for s, entry := range m.timing.Entry {
		if entry == 0 && len(m.task.States) > 1 {
			unseen = append(unseen, State(s+1))
		}
	}
	return unseen
}

// Machines returns the machine of each split of the task's tree.
func (m *Model) Machines() []*SVM { return m.classifier.machines }

// modelVersion covers the stored form and the meaning of the features.
const modelVersion = 1

type storedModel struct {
	Version  int           `json:"version"`
	Task     Task          `json:"task"`
	Limits   []Limits      `json:"limits"`
	Scales   []scale       `json:"scales"`
	Gripper  gripperLimits `json:"gripper"`
	Zones    []zone        `json:"zones"`
	Machines []*SVM        `json:"machines"`
	timing
}

// MarshalBinary returns the model's stored form, which is JSON.
func (m *Model) MarshalBinary() ([]byte, error) {
	return json.Marshal(storedModel{modelVersion, m.task, m.limits, m.scales, m.gripper, m.zones, m.classifier.machines, m.timing})
}

// UnmarshalBinary reads a stored model into an empty one.
func (m *Model) UnmarshalBinary(data []byte) error {
	var s storedModel
	err := json.Unmarshal(data, &s)
	if s.Version > modelVersion {
		return fmt.Errorf("it has version %d, from a newer icsdqn than this one, which reads up to %d", s.Version, modelVersion)
	}
	if err != nil || !s.sound() {
		return errors.New("its parts do not fit together")
	}
	for _, machine := range s.Machines {
		machine.pack()
	}
	*m = Model{s.Task, s.Limits, s.Scales, s.Gripper, s.Zones, newHierarchy(s.Task, s.Machines), s.timing}
	return nil
}

func (s *storedModel) sound() bool {
	states, joints := len(s.Task.States), len(s.Limits)
	return s.Version >= 1 && s.Task.Check() == nil &&
		joints >= 1 && joints <= MaxJoints && len(s.Scales) == joints &&
		len(s.Machines) == len(s.Task.Tree) && len(s.Entry) == states && len(s.Patience) == states &&
		every(s.Limits, func(l Limits) bool { return l.Min <= l.Max && l.Speed > 0 && l.Acceleration > 0 }) &&
		(len(s.Zones) == states || len(s.Zones) == 0) && every(s.Zones, func(z zone) bool { return len(z) == joints }) &&
		every(s.Scales, func(s scale) bool { return s.Span > 0 && s.Speed > 0 }) &&
		every(s.Patience, func(row []float64) bool { return len(row) == states && slices.Min(row) > max(0, slices.Max(s.Entry)) }) &&
		every(s.Machines, func(m *SVM) bool {
			return m != nil && m.Gamma > 0 && len(m.Weights) == len(m.Vectors) &&
				every(m.Vectors, func(v []float32) bool { return len(v) == featureCount(joints) })
		})
}

func every[T any](values []T, ok func(T) bool) bool {
	return !slices.ContainsFunc(values, func(v T) bool { return !ok(v) })
}

package policy

import (
	"compress/gzip"
	"errors"
	"math"

	"icsdqn/features"
	"icsdqn/internal/input"
	"icsdqn/internal/packed"
)

// Memory is what a Model needs to go on learning once the traffic that it was
// trained on is gone. It does not change once made.
type Memory struct {
	// Baseline is the profile before any verdict, or nil if that is the Model's own.
	Baseline *features.Profile
	// Rehearsal is a sample of the original experience, which keeps new
	// lessons from displacing the old. Guard was held out of it.
	Rehearsal, Guard Examples
	// Threshold is the one that training set. No later model goes under it.
	Threshold float32
}

// Examples are labelled states. A state means the same at every site.
type Examples struct {
	Width int
	// States holds the rows, with each entry in 255ths.
	States []byte
	Rows   []Example
}

// An Example describes one row of Examples.
type Example struct {
	// Attack names the kind of attack, and is empty for normal traffic.
	Attack string `json:"a,omitempty"`
	// Weight is how many Records the row stands for.
	Weight float32 `json:"w"`
}

// Add appends a row.
func (e *Examples) Add(state []float32, example Example) {
	e.Width = len(state)
	for _, v := range state {
		e.States = append(e.States, byte(math.Round(255*float64(v))))
	}
	e.Rows = append(e.Rows, example)
}

// Weight returns the rows' total weight.
func (e *Examples) Weight() (total float32) {
	for _, row := range e.Rows {
		total += row.Weight
	}
	return total
}

// Scale multiplies every row's weight.
func (e *Examples) Scale(by float32) {
	for i := range e.Rows {
		e.Rows[i].Weight *= by
	}
}

// AppendStates appends all the states to dst.
func (e *Examples) AppendStates(dst []float32) []float32 {
	for _, b := range e.States {
		dst = append(dst, float32(b)/255)
	}
	return dst
}

// Valid reports whether examples from outside are whole, and of the width.
func (e *Examples) Valid(width int) bool {
	for _, row := range e.Rows {
		if !(row.Weight > 0) {
			return false
		}
	}
	return len(e.States) == len(e.Rows)*width && (e.Width == width || len(e.Rows) == 0)
}

// maxMemoryBytes bounds a stored Memory once it is decompressed.
const maxMemoryBytes = 256 << 20

var errIncomplete = errors.New("its examples are incomplete")

type storedMemory struct {
	Baseline         []byte `json:",omitempty"`
	Rehearsal, Guard Examples
	Threshold        float32
}

// MarshalBinary encodes the memory for a checkpoint, as compressed JSON.
func (m *Memory) MarshalBinary() (_ []byte, err error) {
	stored := storedMemory{Rehearsal: m.Rehearsal, Guard: m.Guard, Threshold: m.Threshold}
	if m.Baseline != nil {
		if stored.Baseline, err = m.Baseline.MarshalBinary(); err != nil {
			return nil, err
		}
	}
	return packed.Encode(stored, gzip.BestSpeed)
}

// UnmarshalBinary decodes a memory.
func (m *Memory) UnmarshalBinary(data []byte) error {
	stored, err := packed.Decode[storedMemory](data, maxMemoryBytes)
	if err != nil {
		return err
	}
	*m = Memory{Rehearsal: stored.Rehearsal, Guard: stored.Guard, Threshold: stored.Threshold}
	if width := m.Rehearsal.Width; !m.Rehearsal.Valid(width) || !m.Guard.Valid(width) {
		return errIncomplete
	}
	if stored.Baseline == nil {
		return nil
	}
	if input.Hollow(stored.Baseline) {
		return errIncomplete
	}
	m.Baseline = new(features.Profile)
	return m.Baseline.UnmarshalBinary(stored.Baseline)
}

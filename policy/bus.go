package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"icsdqn/ethercat"
	"icsdqn/features"
	"icsdqn/record"
)

// A Bus is what a model knows about an EtherCAT segment besides its traffic.
type Bus struct {
	Image *ethercat.Image
	// Cycle is the usual time between two commands to the drives.
	Cycle  time.Duration
	Brakes []Brake // by drive
}

// A Brake is how hard a drive was driven in normal work, and so how hard a hold
// may stop it. What was never seen is 0.
type Brake struct {
	// Speed is in counts a second, and Deceleration in counts a second squared.
	Speed        float64 `json:"speed"`
	Deceleration float64 `json:"deceleration"`
	// VelocityDeceleration is the target velocity's fastest change in a second.
	VelocityDeceleration float64 `json:"velocity_deceleration"`
}

type storedBus struct {
	Version int             `json:"version"`
	Layout  json.RawMessage `json:"layout"`
	Cycle   time.Duration   `json:"cycle_ns"`
	Brakes  []Brake         `json:"brakes"`
}

const busVersion = 1

// MarshalBinary encodes the Bus for a checkpoint.
func (b *Bus) MarshalBinary() ([]byte, error) {
	layout, err := b.Image.Layout.MarshalBinary()
	if err != nil {
		return nil, err
	}
	return json.Marshal(storedBus{busVersion, layout, b.Cycle, b.Brakes})
}

// UnmarshalBinary is the inverse of MarshalBinary.
func (b *Bus) UnmarshalBinary(data []byte) error {
	var stored storedBus
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	if stored.Version > busVersion {
		return fmt.Errorf("it has version %d, from a newer icsdqn", stored.Version)
	}
	layout := new(ethercat.Layout)
	if err := layout.UnmarshalBinary(stored.Layout); err != nil {
		return err
	}
	*b = Bus{ethercat.NewImage(layout, layout), stored.Cycle, stored.Brakes}
	if len(b.Brakes) != len(b.Image.Drives) {
		return errors.New("its drives do not fit its layout")
	}
	return nil
}

// Layout returns the layout that the model was trained on, or nil.
func (m *Model) Layout() *ethercat.Layout {
	if m.Bus == nil {
		return nil
	}
	return m.Bus.Image.Layout
}

// judgeBus gives the verdict on an EtherCAT Record that needs no detector.
func (e *Engine) judgeBus(r *record.Record) (v Verdict, settled bool) {
	if r.Op.Protocol == record.EtherCAT && ethercat.Function(r.Op.Function) == ethercat.StartChanged {
		return Verdict{Alert: true, Block: e.mode == Enforce, Source: Rule, Finding: features.Finding{Cause: features.ChangedLayout}}, true
	}
	return Verdict{}, ethercat.Routine(r.Op)
}

// temperBus adapts the detectors' verdict on an EtherCAT Record.
func (e *Engine) temperBus(r *record.Record, v *Verdict) {
	v.bus = e.model.Bus
	if v.Finding.Cause == features.UnknownDevice {
		v.Finding.Cause = features.UnknownOperation // a unit is only a slave's acyclic side
	}
	if r.Reply {
		// A master without feedback stops every axis. And what it reads is its own affair.
		v.Block, v.Alert = false, v.Alert && v.Finding.Cause != features.UnknownOperation
	}
}

// Suspects yields the addresses of the points that a verdict is about. It must
// follow that Record's Judge with no other between, though an Update may be.
func (e *Engine) Suspects(r *record.Record, v *Verdict) iter.Seq[uint32] {
	return e.witness.Suspects(r, v.Finding)
}

func (v Verdict) explainBus(r *record.Record) string {
	f, table := v.Finding, r.Span().Table
	switch {
	case f.Cause == features.ChangedLayout:
		return ethercat.Describe(r.Op) + "; if that is intended, run 'icsdqn approve'"
	case f.Point == nil:
		return ethercat.Describe(r.Op) + ": " + explainMessage(f, r)
	}
	var image *ethercat.Image
	if v.bus != nil {
		image = v.bus.Image
	}
	name := func(p *features.Point) string {
		if table == record.Settings || table == record.WorkingCounters {
			return ethercat.Describe(r.Op)
		}
		return image.Name(table, p.Address)
	}
	why := explainValue(f)
	if f.Point.Samples == 0 {
		why = "never in use in learning"
	} else if f.Cause == features.Clashing {
		why = fmt.Sprintf("rarely or never seen while %s is %s", name(f.Other), f.Other.Format(f.Against))
	}
	return fmt.Sprintf("%s: %s, %s", name(f.Point), f.Point.Format(f.Value), why)
}

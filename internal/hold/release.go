package hold

import (
	"errors"
	"fmt"
	"math"
	"time"

	"icsdqn/ethercat"
)

// ErrNotHeld is Release's answer when there is nothing to release.
var ErrNotHeld = errors.New("nothing is held")

const (
	// silent is how long the master may have sent nothing, for its last
	// commands to be taken as those that it will send next.
	silent = time.Second
	// leastTolerance, in counts, allows for an encoder's noise.
	leastTolerance = 8
)

// Release ends the hold and frees the pinned outputs. It refuses while the
// master's commands would make a drive jump.
func (h *Hold) Release(now time.Time) error {
	if err := h.Obstacle(now); err != nil {
		return err
	}
	h.latched = false
	for n := range h.axes {
		if a := &h.axes[n]; a.held {
			a.held, a.quick, a.step = false, false, 0
		}
	}
	for i := range h.outputs {
		h.outputs[i].pinned = false
	}
	return nil
}

// Obstacle returns what Release would, and releases nothing.
func (h *Hold) Obstacle(now time.Time) error {
	if h.keepUp(); !h.latched && len(h.Pinned()) == 0 {
		return ErrNotHeld
	}
	if h.latched && now.Sub(h.applied) > silent {
		return errors.New("the master is sending no commands to compare with the held position; start it, then release")
	}
	for n := range h.axes {
		if a := &h.axes[n]; a.held {
			if err := h.mayRelease(a); err != nil {
				return fmt.Errorf("drive %d %w", n, err)
			}
		}
	}
	return nil
}

func (h *Hold) mayRelease(a *axis) error {
	cycle, mode, enabled := h.settings.Cycle.Seconds(), h.decoder.ModeOf(a.number), h.decoder.Enables(a.number)
	target, targeted := h.commanded(a)
	velocity, _ := h.decoder.Raw(a.Velocity)
	away := math.Abs(float64(int32(target - a.counts())))
	switch {
	case a.share > 0 && !a.quick:
		return errors.New("is still braking; try again in a moment")
	case enabled && a.proven && mode != a.mode:
		return fmt.Errorf("is held in mode %d, and the master asks for mode %d; set it back, or disable the drive", a.mode, mode)
	case mode == ethercat.PositionMode && targeted && a.placed && away > max(a.brake.Speed*cycle, leastTolerance):
		return fmt.Errorf("is held at %d, and the master's target is %d; set the master's targets to the actual positions, then release", int32(a.counts()), int32(target))
	case mode == ethercat.PositionMode && enabled && !a.placed:
		return errors.New("is at an unknown position; disable it, then release")
	case mode == ethercat.VelocityMode && enabled && math.Abs(float64(int32(velocity))) > a.brake.VelocityDeceleration*cycle:
		return fmt.Errorf("stands still, and the master's target velocity is %d; set it to 0, then release", int32(velocity))
	case mode != ethercat.PositionMode && mode != ethercat.VelocityMode && enabled:
		return fmt.Errorf("would start at once in mode %d; disable it, then release", mode)
	}
	return nil
}

// Pinned names the outputs that are kept from the master's values.
func (h *Hold) Pinned() (names []string) {
	for i, o := range h.outputs {
		if o.pinned && !h.image.Points[i].Opaque {
			names = append(names, h.image.Points[i].String())
		}
	}
	return names
}

// A Latch is a hold as it must outlive the gateway. It has no positions of
// drives: a restart disables them, and they are then held wherever they are.
type Latch struct {
	Since  time.Time   `json:"since"`
	Reason string      `json:"reason"`
	Drives []HeldDrive `json:"drives,omitempty"`
	// Values is the last good commands, by the names of their points.
	Values map[string]uint32 `json:"values,omitempty"`
	// Positions is where the joints of Registers are held, if that is known.
	Positions []*float64 `json:"positions,omitempty"`
}

// A HeldDrive is one drive of a Latch.
type HeldDrive struct {
	Drive     int  `json:"drive"`
	Mode      int8 `json:"mode"`
	QuickStop bool `json:"quick_stop,omitempty"`
}

// Latch returns the hold, or nil if there is none.
func (h *Hold) Latch() *Latch {
	if !h.latched {
		return nil
	}
	latch := &Latch{Since: h.since, Reason: h.Reason, Values: map[string]uint32{}}
	for _, a := range h.axes {
		if a.held {
			latch.Drives = append(latch.Drives, HeldDrive{a.number, a.mode, a.quick})
		}
	}
	for i := range h.outputs {
		if p, o := &h.image.Points[i], &h.outputs[i]; o.gripper != 0 || p.Output && p.Drive != ethercat.Unmapped && h.axes[p.Drive].held {
			latch.Values[p.String()] = o.good
		}
	}
	return latch
}

// Restore takes up an earlier hold, if latch is not nil.
func (h *Hold) Restore(latch *Latch) {
	if latch == nil {
		return
	}
	h.latched, h.Reason = false, latch.Reason
	h.Arm(latch.Since) // a joint that the latch does not know gets a quick stop
	for i := range h.outputs {
		h.outputs[i].good = latch.Values[h.image.Points[i].String()]
	}
	for _, d := range latch.Drives {
		if d.Drive < 0 || d.Drive >= len(h.axes) {
			continue
		}
		a := &h.axes[d.Drive]
		a.mode, a.quick, a.proven, a.enabled = d.Mode, d.QuickStop, true, false
		for _, i := range a.Commands {
			_, known := latch.Values[h.image.Points[i].String()]
			a.proven = a.proven && known
		}
		h.stop(a, latch.Since)
	}
}

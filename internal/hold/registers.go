package hold

import (
	"fmt"
	"math"
	"reflect"
	"sync"
	"time"

	"icsdqn/policy"
	"icsdqn/record"
)

// Registers holds an arm that takes its commands from Modbus registers. They
// keep their last good values by themselves, so a hold is the refusal of every
// further write. It is safe for concurrent use.
type Registers struct {
	mu     sync.Mutex
	arm    *policy.Arm
	sent   *policy.Pose // as the master last asked
	passed *policy.Pose // as the device has it; NaN if never written
	since  time.Time    // zero unless latched
	reason string
}

// Next returns the hold for a new model's arm: h, if that is wired the same,
// or else a new one that takes up the latch. Both h and latch may be nil.
func (h *Registers) Next(arm *policy.Arm, latch *Latch) *Registers {
	if h != nil && reflect.DeepEqual(h.arm.Wiring, arm.Wiring) {
		return h
	}
	h = &Registers{arm: arm, sent: arm.NewPose(), passed: arm.NewPose()}
	if latch != nil {
		h.since, h.reason = latch.Since, latch.Reason
		for j, position := range latch.Positions {
			if j < len(h.passed.Position) && position != nil {
				h.passed.Position[j] = *position
			}
		}
	}
	return h
}

// Judge takes each Record with the verdict on it. It reports
// whether the hold blocks it, and whether the hold begins with it.
func (h *Registers) Judge(r *record.Record, v *policy.Verdict) (block, begins bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.sent.Touches(r) {
		return false, false
	}
	h.sent.Read(r)
	if begins = v.Block && h.since.IsZero(); begins {
		h.since, h.reason = r.Time, v.Reason(r)
	}
	if block = !h.since.IsZero() && !v.Urgent; !block {
		h.passed.Read(r)
	}
	return block, begins
}

// releaseTime is the travel, at a joint's top speed, that still counts as
// being at the held position.
const releaseTime = 20 * time.Millisecond

// Release ends the hold, unless the master's last commands were away from it.
func (h *Registers) Release() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	err := h.obstacle()
	if err == nil {
		h.since = time.Time{}
	}
	return err
}

// Obstacle returns what Release would, and releases nothing.
func (h *Registers) Obstacle() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.obstacle()
}

func (h *Registers) obstacle() error {
	if h.since.IsZero() {
		return ErrNotHeld
	}
	for j, limits := range h.arm.Monitor.Limits() {
		switch sent, held := h.sent.Position[j], h.passed.Position[j]; {
		case math.IsNaN(held):
		case math.IsNaN(sent):
			return fmt.Errorf("joint %d is held at %.6g, and the master has not written it since the start; have it write the held positions, then release", j+1, held)
		case math.Abs(sent-held) > limits.Speed*releaseTime.Seconds():
			return fmt.Errorf("joint %d is held at %.6g, and the master last wrote %.6g; have it write the held positions, then release", j+1, held, sent)
		}
	}
	return nil
}

// Latch returns the hold, or nil if there is none.
func (h *Registers) Latch() *Latch {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.since.IsZero() {
		return nil
	}
	latch := &Latch{Since: h.since, Reason: h.reason, Positions: make([]*float64, len(h.passed.Position))}
	for j, position := range h.passed.Position {
		if math.Abs(position) <= math.MaxFloat64 {
			latch.Positions[j] = &position
		}
	}
	return latch
}

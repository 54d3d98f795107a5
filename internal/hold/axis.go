package hold

import (
	"math"
	"time"

	"icsdqn/ethercat"
	"icsdqn/policy"
)

const (
	// fresh is how old an actual position may be for a drive to be enabled at it.
	fresh = 100 * time.Millisecond
	// catchUp is how many cycles a ramp may run ahead of the clock. Without a
	// bound, a burst of frames would squeeze it into a jolt.
	catchUp = 4

	faultReset = 0x0080
)

// An axis is one drive, as it was last allowed to move and as it is held.
type axis struct {
	*ethercat.Drive
	number int
	brake  policy.Brake

	// proven is set once commands have passed while the drive was enabled.
	// Others were never judged, and are nothing to hold a drive by.
	proven  bool
	enabled bool // by the last commands that passed
	mode    int8
	// position is target plus offset, and step its last change.
	position, step float64
	placed         bool // position is known

	held, quick bool
	since       time.Time
	steps       int
	// share of its speed is left to the drive, and it loses rate a cycle.
	share, rate float64
	fed         time.Time // when the actual position last came back
}

// pass notes commands that reach the drive.
func (h *Hold) pass(a *axis) {
	wasEnabled := a.enabled
	if a.enabled = h.decoder.Enables(a.number); !a.enabled {
		a.step = 0
	}
	if a.proven = a.proven || a.enabled; a.proven && !a.enabled {
		return
	}
	for _, i := range a.Commands {
		h.outputs[i].good, _ = h.decoder.Raw(i)
	}
	a.mode = h.decoder.ModeOf(a.number)
	if target, ok := h.commanded(a); ok {
		if wasEnabled && h.carries(a.Target) {
			a.step = float64(int32(target - a.counts()))
		}
		a.position, a.placed = float64(int32(target)), true
	}
}

// commanded returns the position that the master asks for.
func (h *Hold) commanded(a *axis) (uint32, bool) {
	target, ok := h.decoder.Raw(a.Target)
	offset, _ := h.decoder.Raw(a.Offset)
	return target + offset, ok
}

func (a *axis) counts() uint32 { return uint32(int64(math.Round(a.position))) }

// stop plans the way from the drive's last speed to a standstill.
func (h *Hold) stop(a *axis, now time.Time) {
	a.held, a.since, a.steps, a.share, a.fed = true, now, 0, 1, now
	cycle, speed, braking := h.settings.Cycle.Seconds(), 0.0, 0.0
	switch {
	case a.mode == ethercat.PositionMode && a.Target != ethercat.Unmapped:
		speed, braking = math.Abs(a.step), a.brake.Deceleration*cycle*cycle
	case a.mode == ethercat.VelocityMode && a.Velocity != ethercat.Unmapped:
		speed, braking = math.Abs(h.goodValue(a.Velocity)), a.brake.VelocityDeceleration*cycle
	default:
		a.quick = true // in no other mode does the gateway know how to keep it still
	}
	// A count a cycle is an encoder's tremble, and needs no ramp.
	a.quick = a.quick || h.settings.QuickStop || !a.proven || speed > 1 && braking == 0
	if a.rate = 1; speed > 0 && braking > 0 {
		a.rate = braking / speed
	}
	if !a.enabled {
		h.follow(a, now)
	}
}

// advance takes a held drive one cycle on.
func (h *Hold) advance(a *axis, now time.Time) {
	status, reported := h.decoder.Raw(a.Statusword)
	switch {
	case !h.decoder.Enables(a.number) || reported && !ethercat.Enabled(status) || !a.placed && a.mode == ethercat.PositionMode:
		h.follow(a, now)
	case a.share > 0 && (h.carries(a.Target) || h.carries(a.Velocity)) && time.Duration(a.steps-catchUp)*h.settings.Cycle <= now.Sub(a.since):
		a.steps++
		a.share = max(a.share-a.rate, 0)
		a.position += a.step * a.share
	}
}

// follow keeps the held position where a disabled drive really is, so that
// enabling it moves nothing.
func (h *Hold) follow(a *axis, now time.Time) {
	actual, ok := h.decoder.Raw(a.Actual)
	if a.share, a.placed = 0, ok && now.Sub(a.fed) <= fresh; a.placed {
		a.position = float64(int32(actual))
	}
}

// replacement returns what a held drive gets in place of one of its commands.
func (h *Hold) replacement(a *axis, point int) uint32 {
	p, good := &h.image.Points[point], h.outputs[point].good
	switch p.Role {
	case ethercat.Controlword:
		sent, _ := h.decoder.Raw(point)
		if !ethercat.Enables(sent) {
			return sent // the master's own stop
		}
		word := good&^(ethercat.Halt|faultReset) | sent&(ethercat.Halt|faultReset) | ethercat.EnableOperation
		if a.quick || a.mode == ethercat.PositionMode && !a.placed {
			word &^= ethercat.NoQuickStop
		}
		return word
	case ethercat.TargetPosition:
		if a.Offset != ethercat.Unmapped {
			return a.counts() - h.outputs[a.Offset].good
		}
		return a.counts()
	case ethercat.TargetVelocity, ethercat.VelocityOffset:
		return p.Raw(p.Value(good) * a.share)
	}
	// A torque offset carries the arm's weight, so it stays too.
	return good
}

// Package hold keeps flagged commands from a machine without taking its cycle
// away. Dropping an EtherCAT frame stops every axis, and zeroing one cuts the
// power or sends the arm to position 0, so commands are replaced instead: a
// drive is braked and kept where it stops, and an output keeps its value.
package hold

import (
	"math"
	"slices"
	"time"

	"icsdqn/ethercat"
	"icsdqn/policy"
	"icsdqn/record"
)

// Settings say how to hold one segment.
type Settings struct {
	Cycle  time.Duration
	Brakes []policy.Brake // by drive
	// Joints is the drives that are held together, or nil for all.
	Joints []int
	// Gripper is held with them, if it is a plain output.
	Gripper *Output
	// QuickStop leaves the braking to the drives.
	QuickStop bool
	// Safe is the outputs that take a set value, and not their last good one.
	Safe []Output
}

// An Output is some bits of a plain output, by its address in Records.
type Output struct {
	Slot        int
	Mask, Value uint32
}

// A Hold follows the commands that pass, and replaces those that must not. It
// is not safe for concurrent use.
type Hold struct {
	// Reason is why the arm is held. It is kept with the Latch.
	Reason string

	decoder  *ethercat.Decoder
	image    *ethercat.Image
	settings Settings

	axes    []axis
	outputs []output // by point
	serial  uint64   // of the datagram in hand

	latched bool
	since   time.Time
	applied time.Time
}

type output struct {
	good    uint32 // the last value that passed
	carried uint64 // the serial of the last datagram that had it

	safeMask, safe uint32
	gripper        uint32 // the bits that are the gripper

	// A pinned output was last flagged in datagram flaggedIn, with this value.
	pinned, sticky bool
	flaggedIn      uint64
	flagged        uint32
}

// New returns a Hold on the segment that a decoder follows, which must have a layout.
func New(decoder *ethercat.Decoder, settings Settings) *Hold {
	h := &Hold{decoder: decoder, settings: settings}
	h.bind()
	return h
}

func (h *Hold) bind() {
	h.image = h.decoder.Image()
	h.axes, h.outputs, h.serial = make([]axis, len(h.image.Drives)), make([]output, len(h.image.Points)), 1
	for n := range h.axes {
		h.axes[n] = axis{Drive: &h.image.Drives[n], number: n}
	}
	h.Configure(h.settings)
}

// Configure changes the settings. What is held stays held.
func (h *Hold) Configure(settings Settings) {
	h.settings = settings
	for n, brake := range settings.Brakes[:min(len(h.axes), len(settings.Brakes))] {
		h.axes[n].brake = brake
	}
	for i, p := range h.image.Points {
		o := &h.outputs[i]
		o.gripper, o.safeMask, o.safe = 0, 0, 0
		if g := h.settings.Gripper; g != nil && p.Table == record.Outputs && p.Slot == g.Slot {
			o.gripper = g.Mask
		}
		for _, s := range h.settings.Safe {
			if p.Table == record.Outputs && p.Slot == s.Slot {
				o.safeMask, o.safe = o.safeMask|s.Mask, o.safe|s.Value&s.Mask
			}
		}
	}
}

// keepUp moves the Hold over to a new layout, if the decoder has one.
func (h *Hold) keepUp() {
	if h.image != h.decoder.Image() {
		latch := h.Latch()
		h.bind()
		h.Restore(latch)
	}
}

// Held reports whether the arm is held.
func (h *Hold) Held() bool { return h.latched }

// Since returns when the arm was held, or zero if it is not.
func (h *Hold) Since() time.Time {
	if !h.latched {
		return time.Time{}
	}
	return h.since
}

// Holds reports whether any of a slave's drives is held.
func (h *Hold) Holds(slave int) bool {
	return h.latched && slices.ContainsFunc(h.axes, func(a axis) bool { return a.held && a.Slave == slave })
}

// Arm holds every joint and the gripper, from the datagram in hand until
// Release. It reports whether they were free.
func (h *Hold) Arm(now time.Time) bool {
	if h.keepUp(); h.latched {
		return false
	}
	h.latched, h.since = true, now
	for n := range h.axes {
		if h.settings.Joints == nil || slices.Contains(h.settings.Joints, n) {
			h.stop(&h.axes[n], now)
		}
	}
	return true
}

// Block keeps a flagged point of the datagram in hand from its slave. A drive
// or the gripper is held with the arm. Any other output is pinned while it is
// flagged or, if sticky, until it has come most of the way back. Block reports
// whether that is news.
func (h *Hold) Block(now time.Time, point int, sticky bool) (news bool) {
	h.keepUp()
	p, o := &h.image.Points[point], &h.outputs[point]
	raw, _ := h.decoder.Raw(point)
	if p.Table == record.DriveCommands {
		news = h.Arm(now)
		if a := &h.axes[p.Drive]; !a.held {
			h.stop(a, now)
			return true
		}
		return news
	}
	if (raw^o.good)&o.gripper != 0 {
		if news = h.Arm(now); (raw^o.good)&^o.gripper == 0 {
			return news
		}
	}
	news = news || !o.pinned
	o.pinned, o.sticky, o.flaggedIn, o.flagged = true, sticky, h.serial+1, raw
	return news
}

// Changed reports whether the master's value of a point is not the last good one.
func (h *Hold) Changed(point int) bool {
	h.keepUp()
	raw, _ := h.decoder.Raw(point)
	return raw != h.outputs[point].good
}

// Apply takes the outgoing datagram that the decoder last saw, once it has
// been judged, and reports whether it changed it.
func (h *Hold) Apply(now time.Time, d ethercat.Datagram) (changed bool) {
	h.keepUp()
	h.serial, h.applied = h.serial+1, now
	touches := h.decoder.Touches()
	for _, t := range touches {
		h.outputs[t.Point].carried = h.serial
	}
	for _, n := range h.decoder.Commanded() {
		if a := &h.axes[n]; a.held {
			h.advance(a, now)
		} else {
			h.pass(a)
		}
	}
	for _, t := range touches {
		p := &h.image.Points[t.Point]
		if p.Table == record.DriveCommands && !h.axes[p.Drive].held || p.Opaque || !h.decoder.Trusted(p.Slave) {
			continue
		}
		sent, _ := h.decoder.Raw(t.Point)
		var value uint32
		if p.Table == record.DriveCommands {
			value = h.replacement(&h.axes[p.Drive], t.Point)
		} else {
			value = h.output(t.Point, sent)
		}
		if value != sent {
			t.Write(d.Data(), value)
			changed = true
		}
	}
	return changed
}

// output returns what a plain output gets, when the master has sent a value.
func (h *Hold) output(point int, sent uint32) uint32 {
	p, o := &h.image.Points[point], &h.outputs[point]
	if o.pinned && o.flaggedIn != h.serial {
		away := func(raw uint32) float64 { return math.Abs(p.Value(raw) - p.Value(o.good)) }
		o.pinned = o.sticky && away(sent) > away(o.flagged)/2
	}
	var kept uint32
	if o.pinned {
		kept = math.MaxUint32
	} else if h.latched {
		kept = o.gripper
	}
	o.good = o.good&kept | sent&^kept
	return o.good&^(kept&o.safeMask) | o.safe&kept
}

// Feedback takes note of the returning datagram that the decoder last saw.
func (h *Hold) Feedback(now time.Time) {
	if h.keepUp(); !h.latched {
		return
	}
	for _, t := range h.decoder.Touches() {
		if p := &h.image.Points[t.Point]; p.Role == ethercat.ActualPosition {
			h.axes[p.Drive].fed = now
		}
	}
}

func (h *Hold) carries(point int) bool {
	return point != ethercat.Unmapped && h.outputs[point].carried == h.serial
}

func (h *Hold) goodValue(point int) float64 {
	return h.image.Points[point].Value(h.outputs[point].good)
}

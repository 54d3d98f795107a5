package ethercat

import (
	"slices"

	"icsdqn/record"
)

// A Touch is the part of one point that a datagram carries: nearly always all.
type Touch struct {
	Point      int    // an index into the Image's Points
	at         uint16 // the first bit in the datagram's data
	skip, bits uint8  // which bits of the point
}

// Read returns raw with the touched bits taken from a datagram's data.
func (t Touch) Read(data []byte, raw uint32) uint32 {
	data = data[t.at/8:]
	var window uint64
	if len(data) >= 8 {
		window = le.Uint64(data)
	} else {
		for i, b := range data {
			window |= uint64(b) << (8 * i)
		}
	}
	mask := uint32(1<<t.bits-1) << t.skip
	return raw&^mask | uint32(window>>(t.at%8))<<t.skip&mask
}

// Write puts raw's touched bits into a datagram's data, and changes no others.
func (t Touch) Write(data []byte, raw uint32) {
	mask := uint64(1<<t.bits-1) << (t.at % 8)
	window := uint64(raw>>t.skip) << (t.at % 8) & mask
	for i := int(t.at / 8); mask != 0; i, mask, window = i+1, mask>>8, window>>8 {
		data[i] = data[i]&^byte(mask) | byte(window)
	}
}

// A plan is what every datagram of one shape carries in one direction.
type plan struct {
	touches []Touch
	drives  []int // those with a command among the touches
	// spans runs from the first touched address of each table to the last.
	spans []record.Span
}

// A shape is all that a plan depends on.
type shape struct {
	address uint32 // logical, or a position and an offset
	length  uint16
	logical bool
	output  bool
}

// maxPlans is far more shapes than a master uses.
const maxPlans = 1024

func (im *Image) plan(s shape) *plan {
	pl := new(plan)
	from, slave := 8*uint64(s.address), int(int16(s.address))
	if !s.logical {
		from = 8 * uint64(s.address>>16)
	}
	to := from + 8*uint64(s.length)
	for i := range im.Points {
		p := &im.Points[i]
		routes := p.routes
		if !s.logical {
			routes = []route{{logical: uint64(p.physical), bits: p.Bits}}
		}
		if p.Output != s.output || !s.logical && slave != Everyone && slave != p.Slave {
			continue
		}
		for _, r := range routes {
			if first, end := max(from, r.logical), min(to, r.logical+uint64(r.bits)); first < end {
				pl.add(p, Touch{Point: i, at: uint16(first - from), skip: r.skip + uint8(first-r.logical), bits: uint8(end - first)})
			}
		}
	}
	// The gripper is among the plain outputs, and is judged with the joints.
	if len(pl.spans) == 2 && pl.spans[0].Table == record.DriveCommands {
		pl.spans[0], pl.spans[1] = pl.spans[1], pl.spans[0]
	}
	return pl
}

func (pl *plan) add(p *Point, t Touch) {
	pl.touches = append(pl.touches, t)
	if p.Table == record.DriveCommands && !slices.Contains(pl.drives, p.Drive) {
		pl.drives = append(pl.drives, p.Drive)
	}
	if p.Slot == Unmapped {
		return
	}
	slot := uint32(p.Slot)
	for i, s := range pl.spans {
		if s.Table == p.Table {
			start := min(s.Start, slot)
			pl.spans[i] = record.Span{Table: s.Table, Start: start, Count: max(s.End(), slot+1) - start}
			return
		}
	}
	pl.spans = append(pl.spans, record.Span{Table: p.Table, Start: slot, Count: 1})
}

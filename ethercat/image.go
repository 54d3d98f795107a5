package ethercat

import (
	"fmt"
	"hash/fnv"
	"math"
	"slices"

	"icsdqn/record"
)

// An Image is a Layout worked out into points. It does not change once made.
type Image struct {
	Layout *Layout
	Points []Point
	Drives []Drive // in the order of the wire

	// slots holds, for each table, the point that each of its addresses had in
	// the layout that the model was trained on.
	slots map[record.Table][]Point
	// fingerprint tells Records with other points apart. It is never 0.
	fingerprint uint32
}

// A Point is one value of the process image, of at most 32 bits. FSoE frames
// and padding hold no Points, so nothing here reads or writes them.
type Point struct {
	// The Object of a buffer without a mapping has index 0, and counts bytes.
	Entry
	Slave  int
	Output bool
	// Opaque marks a byte of an unknown mapping, which might be part of a
	// drive's command or of an FSoE frame, and must not be rewritten.
	Opaque bool
	// Drive is the axis that the point belongs to, or Unmapped, and Role the
	// point's index as that of a first axis.
	Drive int
	Role  uint16

	// Table and Slot are the point's address in Records. Slot is Unmapped for a
	// point that the model does not know.
	Table record.Table
	Slot  int

	physical uint32 // the first bit in the slave's memory
	routes   []route
}

// A route is some bits of a point, from skip on, at a logical bit address.
type route struct {
	logical    uint64
	skip, bits uint8
}

// NewImage numbers the points of a layout as they were numbered in trained,
// so that a model stays valid when an approved change moves or adds points.
func NewImage(layout, trained *Layout) *Image {
	im := locate(layout)
	original := im
	if trained != layout {
		original = locate(trained)
	}
	type name struct {
		table  record.Table
		object Object
	}
	slots, hash := map[name][]int{}, fnv.New32a()
	im.slots = map[record.Table][]Point{}
	for _, p := range original.Points {
		n := name{p.Table, p.Object}
		slots[n] = append(slots[n], len(im.slots[p.Table]))
		im.slots[p.Table] = append(im.slots[p.Table], p)
		hash.Write(le.AppendUint32([]byte{byte(p.Table), p.Bits}, uint32(p.Object)))
	}
	im.fingerprint = hash.Sum32() | 1
	for i := range im.Points {
		p := &im.Points[i]
		n := name{p.Table, p.Object}
		if p.Slot = Unmapped; len(slots[n]) > 0 {
			p.Slot, slots[n] = slots[n][0], slots[n][1:]
		}
	}
	return im
}

func locate(layout *Layout) *Image {
	im := &Image{Layout: layout}
	for i := range layout.Slaves {
		first := len(im.Points)
		im.Points = append(im.Points, layout.Slaves[i].points(i)...)
		im.findDrives(i, first)
	}
	for i := range im.Points {
		switch p := &im.Points[i]; {
		case !p.Output:
			p.Table = record.Inputs
		case p.Drive == Unmapped:
			p.Table = record.Outputs
		default:
			p.Table = record.DriveCommands
		}
	}
	return im
}

// points returns the slave's outputs, then its inputs.
func (s *Slave) points(position int) []Point {
	var points []Point
	for _, output := range []bool{true, false} {
		bytes := Object(0)
		for _, b := range s.Buffers {
			if b.Output != output {
				continue
			}
			p := Point{Slave: position, Output: output, Drive: Unmapped, physical: 8 * uint32(b.Start)}
			add := func(e Entry, wanted bool) {
				for left := e.Bits; left > 0; left -= p.Bits {
					p.Entry = Entry{Object: e.Object, Bits: min(left, 32), Float: e.Float && e.Bits == 32}
					if p.routes = s.routes(p); wanted {
						points = append(points, p)
					}
					p.physical += uint32(p.Bits)
				}
			}
			if !b.mapped() {
				p.Opaque = len(s.Mailboxes) > 0 // a simple terminal is neither drive nor FSoE
				for range b.Length {
					add(Entry{Object: min(bytes, math.MaxUint8), Bits: 8}, true)
					bytes++
				}
				continue
			}
			for _, pdo := range b.PDOs {
				for _, e := range pdo.Entries {
					add(e, !isPadding(e.Object) && !pdo.isSafety())
				}
			}
		}
	}
	return points
}

// isPadding is true of index 0 and of the data types, which stand in for gaps.
func isPadding(o Object) bool { return o.Index() < 0x1000 }

func (s *Slave) routes(p Point) (routes []route) {
	for _, f := range s.FMMUs {
		from, to := max(p.physical, f.Physical), min(p.physical+uint32(p.Bits), f.Physical+f.Bits)
		if f.carries(p.Output) && from < to {
			routes = append(routes, route{f.Logical + uint64(from-f.Physical), uint8(from - p.physical), uint8(to - from)})
		}
	}
	return routes
}

// Value returns the number that a point's bits stand for. The wire does not
// say which are signed; most of 16 bits and more are.
func (p *Point) Value(raw uint32) float64 {
	switch {
	case p.Float:
		if v := float64(math.Float32frombits(raw)); math.Abs(v) <= math.MaxFloat32 {
			return v
		}
		return 2 * math.MaxFloat32 // in a Record, NaN means that there is no value
	case p.Role == Controlword:
		return float64(raw &^ Halt) // a stop is never an attack
	case p.Role == Statusword || p.Bits < 16 && p.Role != Mode && p.Role != ModeDisplay:
		return float64(raw)
	}
	return float64(int32(raw<<(32-p.Bits)) >> (32 - p.Bits))
}

// Raw is the inverse of Value.
func (p *Point) Raw(v float64) uint32 {
	if p.Float {
		return math.Float32bits(float32(v))
	}
	return uint32(int64(math.Round(v))) & (1<<p.Bits - 1)
}

// String returns text such as "drive 2 target position" or "slave 7 output 0x7000:01".
func (p *Point) String() string {
	direction, names := "input", feedbackObjects
	if p.Output {
		direction, names = "output", commandObjects
	}
	switch {
	case p.Drive != Unmapped:
		return fmt.Sprintf("drive %d %s", p.Drive, names[p.Role])
	case p.Object.Index() == 0:
		return fmt.Sprintf("slave %d %s byte %d", p.Slave, direction, p.Object)
	}
	return fmt.Sprintf("slave %d %s %s", p.Slave, direction, p.Object)
}

// Output returns the index of one of a slave's outputs.
func (im *Image) Output(slave int, object Object) (int, error) {
	i := slices.IndexFunc(im.Points, func(p Point) bool { return p.Output && p.Slave == slave && p.Object == object })
	if i < 0 || im.Points[i].Opaque {
		wanted := Point{Entry: Entry{Object: object}, Slave: slave, Output: true, Drive: Unmapped}
		return 0, fmt.Errorf("the layout has no %s; 'icsdqn decode --layout' lists what it has", &wanted)
	}
	return i, nil
}

// Name returns what an address of a Record's table stands for.
func (im *Image) Name(table record.Table, address uint32) string {
	if im == nil || int(address) >= len(im.slots[table]) {
		return fmt.Sprintf("%s byte 0x%08X", table, address)
	}
	return im.slots[table][address].String()
}

// Describes is false for process data that was decoded by another layout, as
// the first of a start-up may be. A nil Image stands for having none.
func (im *Image) Describes(op record.Operation) bool {
	if op.Protocol != record.EtherCAT || Function(op.Function) > lastCommand {
		return true
	}
	return im == nil && op.Sub == 0 || im != nil && op.Sub == im.fingerprint
}

// Unknown returns the first slave whose outputs have no known mapping, if any has.
func (im *Image) Unknown() (slave int, found bool) {
	for _, p := range im.Points {
		if p.Opaque && p.Output {
			return p.Slave, true
		}
	}
	return 0, false
}

// Logical returns the point's first bit in the process image, if it is mapped there.
func (p *Point) Logical() (bit uint64, mapped bool) {
	if len(p.routes) == 0 {
		return 0, false
	}
	return p.routes[0].logical, true
}

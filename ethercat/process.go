package ethercat

import (
	"math"
	"slices"
	"time"

	"icsdqn/record"
)

// process is a Decoder's view of the process image.
type process struct {
	plans   map[shape]*plan
	current *plan // of the last datagram

	// raw is each point as the master last sent it or a slave returned it.
	raw  []uint32
	seen []bool
	axes []axis
	// The Records' values, by table. NaN is a value that has no effect: a
	// command to a disabled drive, or a point that has not been carried.
	commands, plain, readings []float64
	primer, bytes             []float64
}

// An axis is the recent past of one drive's commands.
type axis struct {
	enabled bool
	last    time.Time
	period  time.Duration
	// position is target plus offset, carried on where 32 bits wrap.
	position float64
}

func (p *process) reset(im *Image) {
	blank := func(t record.Table) []float64 { return slices.Repeat([]float64{math.NaN()}, len(im.slots[t])) }
	*p = process{
		plans: map[shape]*plan{}, raw: make([]uint32, len(im.Points)), seen: make([]bool, len(im.Points)),
		axes:     make([]axis, len(im.Drives)),
		commands: blank(record.DriveCommands), plain: blank(record.Outputs), readings: blank(record.Inputs),
		primer: blank(record.DriveCommands),
	}
}

// Touches returns the points that the last datagram carried.
func (p *process) Touches() []Touch {
	if p.current == nil {
		return nil
	}
	return p.current.touches
}

// Commanded returns the drives that the last datagram had commands for.
func (p *process) Commanded() []int {
	if p.current == nil {
		return nil
	}
	return p.current.drives
}

// Raw returns a point's bits as last seen, and whether it has been.
func (p *process) Raw(point int) (uint32, bool) {
	if point == Unmapped {
		return 0, false
	}
	return p.raw[point], p.seen[point]
}

// Enables reports whether the master's last commands enable a drive.
func (p *process) Enables(drive int) bool { return p.axes[drive].enabled }

// ModeOf returns the mode that a drive is told to be in, else the one that it
// reports, else the one of its start-up, else the one that its mapping implies.
func (dec *Decoder) ModeOf(drive int) int8 {
	d := &dec.image.Drives[drive]
	for _, point := range [...]int{d.Mode, d.ModeDisplay} {
		if mode, _ := dec.Raw(point); mode != 0 {
			return int8(mode)
		}
	}
	if d.StartMode == 0 && d.Target != Unmapped {
		return PositionMode
	}
	return d.StartMode
}

// take reads the points of a datagram.
func (dec *Decoder) take(d Datagram, s shape) *plan {
	pl := dec.plans[s]
	if pl == nil {
		if len(dec.plans) == maxPlans {
			clear(dec.plans)
		}
		pl = dec.image.plan(s)
		dec.plans[s] = pl
	}
	data := d.Data()
	for _, t := range pl.touches {
		dec.raw[t.Point], dec.seen[t.Point] = t.Read(data, dec.raw[t.Point]), true
	}
	dec.current = pl
	return pl
}

func (dec *Decoder) cyclic(d Datagram, span record.Span, table []float64) *record.Record {
	op := record.Operation{Protocol: record.EtherCAT, Function: uint8(d.Command())}
	if dec.image != nil {
		op.Sub = dec.image.fingerprint
	}
	reply := span.Table == record.Inputs || span.Table == record.WorkingCounters
	if op.Changes = !reply; reply {
		op.Read = span
	} else {
		op.Write = span
	}
	r := dec.add(op, table)
	r.Reply = reply
	return r
}

func (dec *Decoder) outputs(d Datagram, s shape) {
	if dec.image == nil {
		dec.unmapped(d, record.Outputs)
		return
	}
	pl := dec.take(d, s)
	for _, t := range pl.touches {
		if p := &dec.image.Points[t.Point]; p.Table == record.Outputs && p.Slot != Unmapped {
			raw, value := dec.raw[t.Point], &dec.plain[p.Slot]
			if !dec.Trusted(p.Slave) || raw == 0 && dec.resting(p.Slave, *value) {
				*value = math.NaN()
			} else {
				*value = p.Value(raw)
			}
		}
	}
	copy(dec.primer, dec.commands)
	var primed time.Time
	for _, drive := range pl.drives {
		if at := dec.command(drive); at.After(primed) {
			primed = at
		}
	}
	for _, span := range pl.spans {
		table := dec.plain
		if span.Table == record.DriveCommands {
			if table = dec.commands; !primed.IsZero() {
				dec.cyclic(d, span, dec.primer[span.Start:span.End()]).Time = primed
			}
		}
		dec.cyclic(d, span, table[span.Start:span.End()])
	}
}

// command takes a drive's commands.
//
// Detectors start afresh after a pause, so the first command after one could
// be a jump that nothing shows. Such a Record follows a primer, which says
// where the drive was; command returns the primer's time if it needs one.
func (dec *Decoder) command(drive int) (primed time.Time) {
	d, a := &dec.image.Drives[drive], &dec.axes[drive]
	before := *a
	a.enabled, a.last = false, dec.now
	if gap := dec.now.Sub(before.last); gap <= silence {
		a.period += (gap - a.period) / 4
	}
	for _, i := range d.Commands {
		a.enabled = a.enabled || dec.image.Points[i].Role == Controlword && Enables(dec.raw[i])
	}
	a.enabled = a.enabled && dec.Trusted(d.Slave)

	if target, ok := dec.Raw(d.Target); ok && a.enabled {
		offset, _ := dec.Raw(d.Offset)
		if a.position = float64(int32(target + offset)); before.enabled {
			a.position = before.position + float64(int32(target+offset-uint32(int64(before.position))))
		}
	}
	for _, i := range d.Commands {
		switch p := &dec.image.Points[i]; {
		case p.Slot == Unmapped:
		case !a.enabled || !dec.seen[i]:
			dec.commands[p.Slot] = math.NaN()
		case i == d.Target:
			dec.commands[p.Slot] = a.position
		default:
			dec.commands[p.Slot] = p.Value(dec.raw[i])
		}
	}

	switch {
	case !a.enabled || before.last.IsZero() || before.enabled && (dec.learning || dec.now.Sub(before.last) <= silence):
		return time.Time{}
	case !before.enabled:
		actual, ok := dec.Raw(d.Actual)
		if !ok || d.Target == Unmapped || dec.image.Points[d.Target].Slot == Unmapped || dec.ModeOf(drive) != PositionMode {
			return time.Time{}
		}
		dec.primer[dec.image.Points[d.Target].Slot] = a.position + float64(int32(actual-uint32(int64(a.position))))
	}
	return dec.now.Add(-min(a.period, dec.now.Sub(before.last)))
}

func (dec *Decoder) inputs(d Datagram, s shape) {
	if dec.image == nil {
		dec.unmapped(d, record.Inputs)
		return
	}
	pl := dec.take(d, s)
	for _, t := range pl.touches {
		if p := &dec.image.Points[t.Point]; p.Slot != Unmapped {
			if dec.readings[p.Slot] = p.Value(dec.raw[t.Point]); !dec.feedback(p) {
				dec.readings[p.Slot] = math.NaN()
			}
		}
	}
	for _, span := range pl.spans {
		dec.cyclic(d, span, dec.readings[span.Start:span.End()])
	}
}

// feedback is false for an input that says nothing about normal work: that of
// a slave that is starting, or of an axis that may be moved by hand.
func (dec *Decoder) feedback(p *Point) bool {
	return p.Slave < len(dec.everSeen) && !dec.everSeen[p.Slave].down && (p.Drive == Unmapped || dec.axes[p.Drive].enabled)
}

// settleTime is how long after a request for a state the slaves may take to
// reach it, and the master's program to start.
const settleTime = 2 * time.Second

// resting reports whether an output's zero is no command, but what a master
// sends until its program runs.
func (dec *Decoder) resting(slave int, before float64) bool {
	return dec.everSeen[slave].requested != Op || math.IsNaN(before) && dec.now.Sub(dec.lastRequest) < settleTime
}

// A counter is the last working counter that a Record was made of.
type counter struct {
	count uint16
	at    time.Time
}

// workingCounter makes a Record of how many slaves took part in a datagram:
// when that changes, and else now and then.
func (dec *Decoder) workingCounter(d Datagram) {
	if dec.now.Sub(dec.lastRequest) < settleTime || dec.change != Unchanged ||
		len(dec.stations) > 0 && !slices.ContainsFunc(dec.stations, func(st *station) bool { return !st.down }) {
		return
	}
	address := (d.Address()<<2 | uint32(d.Command()-LRD)) & math.MaxInt32
	if last := dec.counters[address]; last.count == d.WorkingCounter() && dec.now.Sub(last.at).Abs() < silence {
		return
	}
	if len(dec.counters) == maxPlans {
		clear(dec.counters)
	}
	dec.counters[address], dec.value[0] = counter{d.WorkingCounter(), dec.now}, float64(d.WorkingCounter())
	dec.cyclic(d, record.Span{Table: record.WorkingCounters, Start: address, Count: 1}, dec.value[:])
}

// unmapped makes a Record of the bytes of process data that has no layout.
// Nothing tells a stop from a command there, but a stop is zeros.
func (dec *Decoder) unmapped(d Datagram, table record.Table) {
	if d.Length() == 0 || d.Address() > math.MaxUint32-lengthMask {
		return
	}
	dec.bytes = dec.bytes[:0]
	for _, b := range d.Data() {
		if b == 0 {
			dec.bytes = append(dec.bytes, math.NaN())
		} else {
			dec.bytes = append(dec.bytes, float64(b))
		}
	}
	dec.cyclic(d, record.Span{Table: table, Start: d.Address(), Count: uint32(d.Length())}, dec.bytes)
}

// withinOutputs reports whether a physical write that touches outputs stays
// within their buffer.
func (dec *Decoder) withinOutputs(d Datagram) bool {
	if d.Command().Broadcast() {
		return false // on other slaves it may be anything
	}
	return slices.ContainsFunc(dec.layout.Slaves[dec.image.Points[dec.current.touches[0].Point].Slave].Buffers, func(b Buffer) bool {
		return b.Output && d.within(int(b.Start), b.end())
	})
}

package ethercat

import (
	"cmp"
	"time"

	"icsdqn/record"
)

// A Decoder turns the datagrams of one segment into Records. It must see both
// directions, in order. In steady traffic it allocates nothing. It is not safe
// for concurrent use, and what it returns is valid until its next call.
type Decoder struct {
	learning bool
	trained  *Layout // numbers the points, unless learning
	layout   *Layout // never nil
	image    *Image  // nil while no layout is known

	stations []*station // those that answer: the first of everSeen
	everSeen []*station
	change   Change
	changed  int
	sawInit  bool
	settings []Setting // seen, and not yet in the layout

	process

	now, lastCycle, lastRequest time.Time
	records                     []record.Record
	value                       [1]float64
	counters                    map[uint32]counter
}

// NewDecoder returns a Decoder that compares every start-up with the layout
// that a model was trained on. If that is nil, process data is just bytes.
func NewDecoder(trained *Layout) *Decoder {
	dec := &Decoder{trained: trained, layout: new(Layout), records: make([]record.Record, 0, 4), counters: map[uint32]counter{}}
	dec.Expect(trained, nil)
	return dec
}

// NewLearningDecoder returns a Decoder that takes its layout from the
// start-ups that it sees. Until then it uses the given one, which may be nil.
func NewLearningDecoder(given *Layout) *Decoder {
	dec := NewDecoder(given)
	dec.Learn()
	return dec
}

// Learn makes the Decoder take its layout from the start-ups that it sees.
func (dec *Decoder) Learn() {
	dec.learning, dec.change = true, Unchanged
	for _, st := range dec.everSeen {
		st.checked, st.change = st.checked && st.change == Unchanged, Unchanged
	}
	if dec.image != nil {
		dec.use(dec.layout)
	}
}

// Expect makes the Decoder compare start-ups with a model's layout, or with the
// one that was approved in its place. Either may be nil.
func (dec *Decoder) Expect(trained, approved *Layout) {
	dec.learning, dec.trained, dec.change = false, trained, Unchanged
	if trained == nil {
		dec.layout, dec.image = new(Layout), nil
		return
	}
	dec.use(cmp.Or(approved, trained))
	if dec.sawInit {
		// The bus has been seen to start, and need not be taken on trust.
		for _, st := range dec.everSeen {
			st.checked = false
		}
		dec.inspect()
		return
	}
	dec.everSeen = nil
	for i := range dec.layout.Slaves {
		dec.everSeen = append(dec.everSeen, newStation(&dec.layout.Slaves[i]))
	}
	dec.stations = dec.everSeen
}

func (dec *Decoder) use(layout *Layout) {
	if dec.learning {
		dec.trained = layout
	}
	dec.layout, dec.image = layout, NewImage(layout, dec.trained)
	dec.reset(dec.image)
}

// Image returns the present layout's points, or nil if none is known. A change
// of layout makes a new Image.
func (dec *Decoder) Image() *Image { return dec.image }

// Outgoing returns the Records of a datagram on its way to the slaves.
func (dec *Decoder) Outgoing(at time.Time, d Datagram) []record.Record {
	dec.now, dec.records, dec.current = at, dec.records[:0], nil
	switch c := d.Command(); {
	case c == NOP:
	case !d.Whole() || c > FRMW || !c.Logical() && d.WorkingCounter() != 0:
		// A counter that is not zero would pass off forged data as a slave's.
		dec.add(acyclic(Garbled, Nobody, 0), nil).Faults = record.Malformed
	case c.Logical():
		if dec.lastCycle = at; c.Writes() {
			dec.outputs(d, shape{d.Address(), uint16(d.Length()), true, true})
		}
	default:
		position := dec.position(d, false)
		if c.Writes() && !c.relays() && dec.image != nil && position != Nobody && d.Offset()+d.Length() > firstBuffer {
			dec.outputs(d, shape{Physical(uint16(position), d.Offset()), uint16(d.Length()), false, true})
		}
		if len(dec.Touches()) > 0 && dec.withinOutputs(d) {
			dec.lastCycle = at
		} else {
			dec.acyclic(d, position)
		}
	}
	return dec.records
}

// Returning returns the Records of a datagram on its way back to the master.
func (dec *Decoder) Returning(at time.Time, d Datagram) []record.Record {
	dec.now, dec.records, dec.current = at, dec.records[:0], nil
	switch c := d.Command(); {
	case c == NOP || c > FRMW || !d.Whole():
	case c.Logical():
		if c.Reads() && d.WorkingCounter() > 0 {
			dec.inputs(d, shape{d.Address(), uint16(d.Length()), true, false})
		}
		dec.workingCounter(d)
	case d.WorkingCounter() > 0 && !c.relays():
		dec.survey(d)
		if position := dec.position(d, true); c.Reads() && dec.image != nil && position >= 0 && d.Offset() >= firstBuffer {
			dec.inputs(d, shape{Physical(uint16(position), d.Offset()), uint16(d.Length()), false, false})
		}
	}
	return dec.records
}

// add appends a Record. A slave's acyclic operations are those of a unit of
// its own, so that each slave's settings get their own limits.
func (dec *Decoder) add(op record.Operation, values []float64) *record.Record {
	dec.records = append(dec.records, record.Record{Time: dec.now, Op: op, Values: values})
	r := &dec.records[len(dec.records)-1]
	if !Cyclic(op) {
		r.Device.Unit = uint8(1 + (Position(op)-Nobody)%255)
	}
	return r
}

package ethercat

import (
	"errors"
	"reflect"
	"slices"
)

// Positions that are not those of one slave.
const (
	Everyone = -1
	Nobody   = -2 // no slave is known to have the address
)

// position returns the slave that a physical datagram addresses.
func (dec *Decoder) position(d Datagram, returning bool) int {
	switch c := d.Command(); {
	case c.Broadcast():
		return Everyone
	case c.Positional():
		position := -d.Slave()
		if returning {
			position += uint16(len(dec.stations))
		}
		if int(position) < len(dec.stations) {
			return int(position)
		}
		return Nobody
	}
	found := Nobody
	for i, st := range dec.stations {
		if le.Uint16(st.address[:]) != d.Slave() {
			continue
		}
		if found != Nobody {
			return Nobody // two slaves with one address are not what was learned
		}
		found = i
	}
	return found
}

// addressed returns the stations at a position.
func (dec *Decoder) addressed(position int) []*station {
	switch position {
	case Everyone:
		return dec.stations
	case Nobody:
		return nil
	}
	return dec.stations[position : position+1]
}

// survey takes a physical datagram that at least one slave has acted on.
func (dec *Decoder) survey(d Datagram) {
	c, count := d.Command(), int(d.WorkingCounter())
	if c == BRD && d.within(0, RegStatus+2) && count != len(dec.stations) && count <= MaxSlaves {
		dec.recount(count)
	}
	position := dec.position(d, true)
	stations := dec.addressed(position)
	for _, st := range stations {
		if !c.Reads() {
			st.wrote(d)
		} else if !c.Writes() && position != Everyone {
			st.read(d)
		}
	}
}

func (dec *Decoder) recount(count int) {
	// Slaves behind a broken cable keep their configuration, and come back.
	for len(dec.everSeen) < count {
		dec.everSeen = append(dec.everSeen, newStation(new(Slave)))
	}
	dec.stations = dec.everSeen[:count]
}

// request takes a request for a state on its way out. It returns how the bus
// differs from its layout, if that is a reason to keep it out of Op.
func (dec *Decoder) request(position int, state State) (change Change, changed int) {
	stations := dec.addressed(position)
	for _, st := range stations {
		st.requested = state
	}
	if state != SafeOp && state != Op {
		return Unchanged, 0
	}
	dec.inspect()
	if change, changed = dec.Mismatch(); change == Unchanged || state != Op {
		for _, st := range stations {
			st.down = st.down && state != Op
		}
		return Unchanged, 0
	}
	return change, changed
}

// inspect compares the slaves that should by now be configured with the layout.
// A Decoder that is learning takes them as they are.
func (dec *Decoder) inspect() {
	if dec.image == nil && !dec.learning {
		return
	}
	slaves := slices.Clone(dec.layout.Slaves)
	if dec.learning {
		slaves = append(slaves, make([]Slave, max(len(dec.stations)-len(slaves), 0))...)[:len(dec.stations)]
	}
	differs := len(slaves) != len(dec.layout.Slaves)
	dec.change, dec.changed = Unchanged, 0
	if len(slaves) != len(dec.stations) {
		dec.change = Recounted
	}
	for i, st := range dec.stations[:min(len(slaves), len(dec.stations))] {
		if !st.checked && st.requested >= SafeOp {
			s := st.slave(slaves[i])
			if st.checked, st.change = true, s.compare(&slaves[i]); dec.learning {
				st.change = Unchanged
			}
			if st.change == Unchanged && !reflect.DeepEqual(s, slaves[i]) {
				slaves[i], differs = s, true
			}
		}
		if dec.change == Unchanged && st.requested >= SafeOp {
			dec.change, dec.changed = st.change, i
		}
	}
	layout := &Layout{Slaves: slaves, Settings: dec.layout.Settings}
	if dec.learning && dec.sawInit {
		layout, dec.settings = layout.withSettings(dec.settings), nil
		differs = differs || !reflect.DeepEqual(layout.Settings, dec.layout.Settings)
	}
	if differs && layout.Check() == nil && slices.ContainsFunc(slaves, func(s Slave) bool { return len(s.Buffers) > 0 }) {
		dec.use(layout)
	} else if dec.image == nil {
		dec.layout = layout
	}
}

// Mismatch returns how the last start-up differed from the layout, and at
// which slave.
func (dec *Decoder) Mismatch() (Change, int) { return dec.change, dec.changed }

// Proposal returns the layout that the bus now has, after a mismatch.
func (dec *Decoder) Proposal() (*Layout, error) {
	if dec.change == Unchanged {
		return nil, errors.New("the bus matches its layout, so there is nothing to approve")
	}
	layout := &Layout{Settings: dec.layout.Settings}
	for i, st := range dec.stations {
		var known Slave
		if i < len(dec.layout.Slaves) {
			known = dec.layout.Slaves[i]
		}
		layout.Slaves = append(layout.Slaves, st.slave(known))
	}
	return layout, layout.Check()
}

// Approve makes a Proposal the layout that start-ups are compared with.
func (dec *Decoder) Approve(layout *Layout) {
	dec.use(layout)
	dec.change = Unchanged
	for _, st := range dec.stations {
		st.checked, st.change = true, Unchanged
	}
}

// Trusted reports whether the layout says what a slave's process data means.
// One that has stayed in Op is not put in doubt by a change to another.
func (dec *Decoder) Trusted(slave int) bool {
	if slave >= len(dec.everSeen) {
		return false
	}
	st := dec.everSeen[slave]
	return st.change == Unchanged && (!st.down || st.checked && dec.change == Unchanged)
}

package ethercat

import "slices"

// A Compass tells the two directions apart in a capture, where there is no
// arrival port to go by. Real slaves set a bit of the source address, but
// emulated ones may not and some masters send with it set.
type Compass struct {
	marks  bool // frames have been seen to leave without the bit and return with it
	echoes bool // frames have been seen to return with their source unchanged
	// sent holds the frames that have not returned, by their first index.
	sent [256]sentFrame
}

type sentFrame struct {
	pending, marked bool
	command         Command
	address         uint32
	length          int
}

// Returning reports whether the next frame is on its way back to the master.
// Source is the first byte of its source address.
func (c *Compass) Returning(source byte, f *Frame) bool {
	first, marked := f.Datagrams[0], source&0x02 != 0
	if !first.Whole() {
		return c.marks && marked
	}
	slot := &c.sent[first.Index()]
	paired := slot.pending && slot.command == first.Command() && slot.length == first.Length()
	served := paired && slot.address != first.Address() && (first.Command().Positional() || first.Command().Broadcast()) ||
		slices.ContainsFunc(f.Datagrams, func(d Datagram) bool { return d.Whole() && d.WorkingCounter() > 0 })
	if paired && marked && !slot.marked {
		c.marks = true
	} else if paired && served && marked == slot.marked {
		c.echoes, c.marks = true, false
	}
	// A frame that looks like the one before is a retry, unless the slaves are
	// known to leave no trace.
	returning := c.marks && marked || !c.marks && (served || paired && c.echoes && first.Command() != NOP && !first.Command().Logical())
	*slot = sentFrame{!returning, marked, first.Command(), first.Address(), first.Length()}
	return returning
}

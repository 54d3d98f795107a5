// Package features turns Records into the states that the Q-network scores.
//
// A Profile is what normal traffic taught about a site. A Tracker compares
// each Record with that Profile and with the Records before it, and pools
// the result over the Record's points into a state of fixed width, which
// knows no register by name. Drills mutate normal traffic into attacks, so
// that a site without attack labels has something to train on.
package features

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sort"
	"time"

	"icsdqn/record"
)

// A Profile describes a site's normal traffic. It does not change once made.
type Profile struct {
	// Observed is how long the baseline was, without its pauses.
	Observed time.Duration
	// Spanned runs from its first Record to its last.
	Spanned time.Duration
	// Woken counts the registers whose reading stood still through the first
	// half of the baseline and moved in the second. Any at all, in a short
	// baseline, show that the plant has states that were never seen.
	Woken int
	// Verbatim adds the values themselves to the state; see Options.
	Verbatim bool `json:",omitempty"`
	// Window is how many states make one input; see Options.
	Window int `json:",omitempty"`

	Conversations []Conversation
	Blocks        []Block
}

// A Conversation is what one client does with one device.
type Conversation struct {
	Client     netip.Addr
	Device     record.Device
	Operations []Operation
	// PeakRate is the most requests that were sent within one second.
	PeakRate float64
}

// An Operation is one request that a client makes, and its usual timing.
type Operation struct {
	record.Operation
	Count int
	// Interval is the median time between two such requests.
	Interval     time.Duration
	SlowestReply time.Duration
	// Faults are those that the device's replies normally have.
	Faults record.Faults `json:",omitempty"`
	// Beats is a sorted sample of the seconds between one change of the
	// written values and the next. It is empty where they were too few.
	Beats []float64 `json:",omitempty"`
}

// A Block is the points of one table of one device, either as they are
// written or as they are read.
type Block struct {
	BlockID
	Points []Point // by address
	// Clashes are the settings that rarely or never go together.
	Clashes []Clash `json:",omitempty"`
	// Uncommon are those for which the baseline is too little to say so.
	Uncommon []Clash `json:",omitempty"`
	Webs     []Web   `json:",omitempty"`
}

// A BlockID names a Block.
type BlockID struct {
	Device  record.Device
	Table   record.Table
	Written bool
}

func blockOf(r *record.Record) BlockID {
	return BlockID{Device: r.Device, Table: r.Span().Table, Written: !r.Reply}
}

// touched returns the index range of the points that overlap span.
func (b *Block) touched(span record.Span) (from, to int) {
	from = sort.Search(len(b.Points), func(i int) bool { return b.Points[i].end() > span.Start })
	to = sort.Search(len(b.Points), func(i int) bool { return b.Points[i].Address >= span.End() })
	return from, max(from, to)
}

// Value returns the value that r gives one of the block's points, if any.
func (b *Block) Value(p *Point, r *record.Record) (float64, bool) {
	span := r.Span()
	if blockOf(r) != b.BlockID || !hasValues(r) || p.Address < span.Start || p.end() > span.End() {
		return 0, false
	}
	return p.read(span, r.Values, 0), true
}

// matureAfter is the shortest baseline in which what did not happen counts
// as evidence that it does not happen.
const matureAfter = 55 * time.Minute

// Mature reports whether the baseline was long enough to judge by habit.
func (p *Profile) Mature() bool { return p.Observed >= matureAfter }

// ReadingsSettled reports whether readings that hardly moved in the baseline
// can be held to limits at all.
func (p *Profile) ReadingsSettled() bool { return p.Mature() || p.Woken == 0 }

// Addresses returns the device addresses that the profile knows, sorted.
func (p *Profile) Addresses() []netip.Addr {
	var addrs []netip.Addr
	for _, c := range p.Conversations {
		addrs = append(addrs, c.Device.Addr)
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs)
}

// Moved returns a profile in which the devices at one address are at another.
func (p *Profile) Moved(from, to netip.Addr) *Profile {
	moved := *p
	moved.Conversations, moved.Blocks = slices.Clone(p.Conversations), slices.Clone(p.Blocks)
	move := func(d *record.Device) {
		if d.Addr == from {
			d.Addr = to
		}
	}
	for i := range moved.Conversations {
		move(&moved.Conversations[i].Device)
	}
	for i := range moved.Blocks {
		move(&moved.Blocks[i].Device)
	}
	return &moved
}

// MarshalBinary encodes the profile for a checkpoint.
func (p *Profile) MarshalBinary() ([]byte, error) { return json.Marshal(p) }

// UnmarshalBinary decodes a profile, and refuses one that a Tracker could
// not use safely.
func (p *Profile) UnmarshalBinary(data []byte) error {
	if err := json.Unmarshal(data, p); err != nil {
		return err
	}
	if p.Window > MaxWindow {
		return fmt.Errorf("a window of %d states is over the limit of %d", p.Window, MaxWindow)
	}
	for i := range p.Blocks {
		if err := p.Blocks[i].check(); err != nil {
			return fmt.Errorf("block %d: %w", i, err)
		}
	}
	return nil
}

func (b *Block) check() error {
	if !b.Table.Valid() {
		return errors.New("unknown table")
	}
	for i := range b.Points {
		p := &b.Points[i]
		switch {
		case p.Type >= typeCount || p.Kind >= kindCount:
			return fmt.Errorf("point %d has an unknown type", p.Address)
		case i > 0 && p.Address < b.Points[i-1].end():
			return fmt.Errorf("point %d is out of order", p.Address)
		}
	}
	for _, c := range slices.Concat(b.Clashes, b.Uncommon) {
		if min(c.A, c.B) < 0 || max(c.A, c.B) >= len(b.Points) {
			return errors.New("a clash names a missing point")
		}
	}
	return b.checkWebs()
}

// Width returns how many values the network is given.
func (p *Profile) Width() int { return max(p.Window, 1) * p.stateWidth() }

// stateWidth returns how many entries of a State the profile fills.
func (p *Profile) stateWidth() int {
	if p.Verbatim {
		return PooledWidth + verbatimWidth
	}
	return PooledWidth
}

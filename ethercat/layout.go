package ethercat

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Limits on a Layout. The largest plants have some hundreds of slaves.
const (
	MaxSlaves   = 4096
	maxPoints   = 100_000
	maxSettings = 100_000
)

// A Layout is the slaves of a segment and the meaning of their process data.
// It does not change once made.
type Layout struct {
	Slaves []Slave `json:"slaves"` // in the order of the wire
	// Settings is what the master writes during a start-up, sorted. It is nil
	// if no start-up is known, and empty if the master writes nothing.
	Settings []Setting `json:"settings"`
}

// A Slave is one device. What is not known of its identity is zero.
type Slave struct {
	Station uint16 `json:"station"`
	Identity
	Mailboxes []SyncManager `json:"mailboxes,omitempty"`
	Buffers   []Buffer      `json:"buffers,omitempty"`
	FMMUs     []FMMU        `json:"fmmus,omitempty"`
}

// An Identity is what a slave's EEPROM says that it is.
type Identity struct {
	Vendor  uint32 `json:"vendor,omitempty"`
	Product uint32 `json:"product,omitempty"`
	Serial  uint32 `json:"serial,omitempty"`
}

// A Buffer is one direction of a slave's process data.
type Buffer struct {
	SyncManager
	// PDOs fill the buffer in turn. Without them it is just bytes.
	PDOs []PDO `json:"pdos,omitempty"`
}

// A PDO is a group of Entries. They are nil if its mapping is not known.
type PDO struct {
	Index   uint16  `json:"index"`
	Entries []Entry `json:"entries"`
	// Safety marks a PDO that is known to be an FSoE frame.
	Safety bool `json:"safety,omitempty"`
}

// An Entry is one mapped object, or padding if its index is 0.
type Entry struct {
	Object Object `json:"object"`
	Bits   uint8  `json:"bits"`
	Float  bool   `json:"float,omitempty"`
}

// A Setting is one value that a start-up writes: an SDO download, or a
// watchdog register.
type Setting struct {
	Slave    int      `json:"slave"` // a position, or Everyone
	Function Function `json:"function"`
	Address  uint32   `json:"address"` // an Object or an offset
	Digest   uint32   `json:"digest"`
}

func compareSettings(a, b Setting) int {
	return cmp.Or(cmp.Compare(a.Slave, b.Slave), cmp.Compare(a.Function, b.Function), cmp.Compare(a.Address, b.Address), cmp.Compare(a.Digest, b.Digest))
}

// withSettings returns the layout that also has the given Settings.
func (l *Layout) withSettings(settings []Setting) *Layout {
	all := append(append([]Setting{}, l.Settings...), settings...)
	slices.SortFunc(all, compareSettings)
	return &Layout{Slaves: l.Slaves, Settings: slices.Compact(all)}
}

// expects reports whether a start-up may write s. If none is known, any may.
func (l *Layout) expects(s Setting) bool {
	_, found := slices.BinarySearchFunc(l.Settings, s, compareSettings)
	return found || l.Settings == nil
}

// isSafety reports whether the PDO is an FSoE frame: one object's command
// byte first and its checksum and connection id last, with data between.
func (p PDO) isSafety() bool {
	n := len(p.Entries)
	if p.Safety || n < 4 {
		return p.Safety
	}
	command, checksum, id := p.Entries[0], p.Entries[n-2], p.Entries[n-1]
	return command.Bits == 8 && checksum.Bits == 16 && id.Bits == 16 && command.Object.Sub() > 0 &&
		checksum.Object.Index() == command.Object.Index() && id.Object.Index() == command.Object.Index()
}

// mapped reports whether the PDOs are all known, and fit.
func (b Buffer) mapped() bool {
	bits := 0
	for _, pdo := range b.PDOs {
		if pdo.Entries == nil {
			return false
		}
		for _, e := range pdo.Entries {
			bits += int(e.Bits)
		}
	}
	return bits > 0 && bits <= 8*int(b.Length)
}

// A Change is a way in which a bus differs from its Layout.
type Change uint8

// The changes. Their numbers are stored on disk: add to the end.
const (
	Unchanged Change = iota
	Recounted
	Swapped
	Remapped
	Moved
)

// Describe words the change of the slave at a position.
func (c Change) Describe(slave int) string {
	switch c {
	case Recounted:
		return "the number of slaves has changed"
	case Swapped:
		return fmt.Sprintf("slave %d is another device", slave)
	case Remapped:
		return fmt.Sprintf("the PDOs of slave %d are mapped differently", slave)
	}
	return fmt.Sprintf("the process data of slave %d is at another address", slave)
}

func (i Identity) contradicts(other Identity) bool {
	differ := func(a, b uint32) bool { return a != b && a != 0 && b != 0 }
	return differ(i.Vendor, other.Vendor) || differ(i.Product, other.Product) || differ(i.Serial, other.Serial)
}

// compare looks at meaning only: which FMMU or buffer does the work is up to
// the master, and a declared layout does not say.
func (s *Slave) compare(known *Slave) Change {
	a, b := s.points(0), known.points(0)
	switch {
	case s.contradicts(known.Identity):
		return Swapped
	case !slices.EqualFunc(a, b, func(p, q Point) bool { return p.Object == q.Object && p.Bits == q.Bits && p.Output == q.Output }):
		return Remapped
	case !slices.EqualFunc(a, b, func(p, q Point) bool { return slices.Equal(p.routes, q.routes) }),
		!slices.Equal(s.strayFMMUs(), known.strayFMMUs()):
		return Moved
	}
	return Unchanged
}

// strayFMMUs returns those that let process data write to anything but a buffer.
func (s *Slave) strayFMMUs() []FMMU {
	return slices.DeleteFunc(slices.Clone(s.FMMUs), func(f FMMU) bool {
		stray := f.Bits
		for _, b := range s.Buffers {
			from, to := max(f.Physical, 8*uint32(b.Start)), min(f.Physical+f.Bits, 8*uint32(b.end()))
			if b.Output && to > from {
				stray -= to - from
			}
		}
		return !f.Writes || stray == 0
	})
}

// MarshalBinary encodes the layout for a checkpoint.
func (l *Layout) MarshalBinary() ([]byte, error) { return json.Marshal(l) }

// UnmarshalBinary decodes a layout, and refuses one that is not safe to use.
func (l *Layout) UnmarshalBinary(data []byte) error {
	if err := json.Unmarshal(data, l); err != nil {
		return err
	}
	return l.Check()
}

// Check refuses a layout that is not safe to use.
func (l *Layout) Check() error {
	if len(l.Slaves) == 0 || len(l.Slaves) > MaxSlaves {
		return fmt.Errorf("it has %d slaves, and a layout has 1 to %d", len(l.Slaves), MaxSlaves)
	}
	bytes := 0
	for i, s := range l.Slaves {
		sound := !slices.ContainsFunc(s.FMMUs, func(f FMMU) bool { return f.Number >= Units || f.Bits == 0 }) &&
			!slices.ContainsFunc(s.Mailboxes, func(m SyncManager) bool { return m.Number >= Units })
		for _, b := range s.Buffers {
			sound = sound && b.Number < Units
			bytes += int(b.Length)
		}
		if !sound || len(s.FMMUs) > Units {
			return fmt.Errorf("slave %d has an impossible FMMU or sync manager", i)
		}
	}
	if bytes > maxPoints {
		return fmt.Errorf("it has %d bytes of process data, and the limit is %d", bytes, maxPoints)
	}
	if !slices.IsSortedFunc(l.Settings, compareSettings) {
		return errors.New("its settings are out of order")
	}
	return nil
}

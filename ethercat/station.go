package ethercat

import (
	"cmp"
	"slices"
)

// A station is what the wire has shown of one slave.
type station struct {
	address  [2]byte
	fmmus    [Units * FMMUSize]byte
	managers [Units * SyncManagerSize]byte
	eeprom   eeprom
	// objects is the PDO assignment and mapping as last read or written. A
	// slave keeps them through a restart of the bus, so they stay.
	objects  map[Object]uint32
	transfer SDO          // the one under way
	replaced []savedValue // by that transfer

	// requested is the state that the master last asked for. down is set once
	// the slave has received a request for less than Op, and until one for Op.
	requested State
	down      bool
	// checked is set if nothing was configured since change was worked out.
	checked bool
	change  Change
}

// newStation returns a slave that is configured and running, which is what
// must be assumed of one whose start-up was not seen.
func newStation(s *Slave) *station {
	st := &station{objects: map[Object]uint32{}, requested: Op, checked: true}
	le.PutUint16(st.address[:], s.Station)
	for _, f := range s.FMMUs {
		*(*[FMMUSize]byte)(st.fmmus[int(f.Number)*FMMUSize:]) = f.Registers()
	}
	managers := slices.Clone(s.Mailboxes)
	for _, b := range s.Buffers {
		managers = append(managers, b.SyncManager)
	}
	for _, m := range managers {
		*(*[SyncManagerSize]byte)(st.managers[int(m.Number)*SyncManagerSize:]) = m.Registers()
	}
	return st
}

// mailbox returns the one that the master writes, or the one that it reads.
func (st *station) mailbox(output bool) (SyncManager, bool) {
	for n := range Units {
		if m, ok := ParseSyncManager(n, st.managers[n*SyncManagerSize:]); ok && m.Mailbox && m.Output == output {
			return m, true
		}
	}
	return SyncManager{}, false
}

// wrote takes a datagram that the slave has written.
func (st *station) wrote(d Datagram) {
	d.copyTo(st.address[:], RegStation)
	d.copyTo(st.eeprom.address[:], RegEEPROMAddress)
	if fmmus, managers := d.copyTo(st.fmmus[:], RegFMMUs), d.copyTo(st.managers[:], RegSyncManagers); fmmus || managers {
		st.checked = false
	}
	if _, ok := d.requestedState(); ok && st.requested != Op {
		st.down = true
	}
	if sdo, ok := st.sdo(d, true); ok && !sdo.Response {
		st.follow(sdo)
	}
}

// read takes a datagram that the slave has filled.
func (st *station) read(d Datagram) {
	if st.eeprom.read(d) {
		st.checked = st.checked && !st.down
	} else if sdo, ok := st.sdo(d, false); ok && (sdo.Response || sdo.Step == Abort) {
		sdo.Response = true // an abort is always coded as a request
		st.follow(sdo)
	}
}

func (st *station) sdo(d Datagram, output bool) (SDO, bool) {
	if d.Offset() < firstBuffer {
		return SDO{}, false
	}
	if m, ok := st.mailbox(output); !ok || d.Offset() != int(m.Start) {
		return SDO{}, false
	}
	mail, _ := ParseMail(d.Data())
	return mail.SDO()
}

// The objects that say what the process data is.
const (
	firstMapping, lastMapping       = 0x1600, 0x1BFF
	firstAssignment, lastAssignment = 0x1C10, 0x1C2F

	// maxMappingSize is the size of a count, its padding and 255 entries.
	maxMappingSize = 2 + 255*4
)

// mappingWidth is the size of an entry of such an object, and 0 for any other.
func mappingWidth(o Object) int {
	switch index := o.Index(); {
	case index >= firstMapping && index <= lastMapping:
		return 4
	case index >= firstAssignment && index <= lastAssignment:
		return 2
	}
	return 0
}

// follow keeps track of transfers of the mapping. A download counts from when
// the slave has it, since a master need not fetch the answer, and is taken
// back if the slave refuses.
func (st *station) follow(s SDO) {
	t := &st.transfer
	switch {
	case s.Step == Abort:
		if s.Response && t.Step == Download && t.Object == s.Object {
			st.undo()
		}
		t.Size = 0
		return
	case s.hasValue():
		s.Data = append(t.Data[:0], s.Data...)
		*t, st.replaced = s, st.replaced[:0]
	case s.Step == Download:
		st.replaced = st.replaced[:0] // the slave has accepted it
		return
	case s.Step == DownloadSegment && !s.Response, s.Step == UploadSegment && s.Response:
		if len(t.Data) >= min(t.Size, maxMappingSize) {
			return
		}
		t.Data = append(t.Data, s.Data...)
	default:
		return
	}
	if mappingWidth(t.Object) > 0 && t.Size > 0 && len(t.Data) >= t.Size {
		st.store(t.Object, t.Complete, t.Data[:t.Size])
	}
}

type savedValue struct {
	object Object
	value  uint32
	known  bool
}

func (st *station) set(o Object, value uint32) {
	old, known := st.objects[o]
	st.replaced = append(st.replaced, savedValue{o, old, known})
	st.objects[o], st.checked = value, st.checked && !st.down
}

func (st *station) undo() {
	for _, saved := range st.replaced {
		if st.objects[saved.object] = saved.value; !saved.known {
			delete(st.objects, saved.object)
		}
	}
	st.replaced = st.replaced[:0]
}

func (st *station) store(o Object, complete bool, data []byte) {
	if !complete {
		st.set(o, digest(data))
		return
	}
	width := mappingWidth(o)
	if o.Sub() == 0 {
		// The count should be padded to two bytes, and is not always.
		st.set(o, uint32(data[0]))
		o, data = o+1, data[2-len(data)%2:]
	}
	for ; len(data) >= width && o.Sub() != 0; o, data = o+1, data[width:] {
		st.set(o, digest(data[:width]))
	}
}

// list returns the entries of an assignment or a mapping: those seen on the
// wire, and else the defaults. It is nil if any is unknown.
func (st *station) list(index uint16, defaults []uint32) []uint32 {
	count, counted := st.objects[NewObject(index, 0)]
	if !counted && defaults == nil {
		return nil
	} else if !counted {
		count = uint32(len(defaults))
	}
	list := make([]uint32, min(count, 255))
	for i := range list {
		value, seen := st.objects[NewObject(index, uint8(i+1))]
		if !seen && i >= len(defaults) {
			return nil
		} else if !seen {
			value = defaults[i]
		}
		list[i] = value
	}
	return list
}

// slave returns the slave as it is now configured. What the wire has not shown
// is taken to be as in known, or else as the EEPROM says.
func (st *station) slave(known Slave) Slave {
	s := Slave{Station: le.Uint16(st.address[:]), Identity: st.eeprom.identity()}
	if s.Vendor != 0 && (Identity{Vendor: s.Vendor, Product: s.Product}).contradicts(known.Identity) {
		known = Slave{}
	}
	s.Identity = Identity{cmp.Or(s.Vendor, known.Vendor), cmp.Or(s.Product, known.Product), cmp.Or(s.Serial, known.Serial)}
	for n := range Units {
		if f, ok := ParseFMMU(n, st.fmmus[n*FMMUSize:]); ok {
			s.FMMUs = append(s.FMMUs, f)
		}
		if m, ok := ParseSyncManager(n, st.managers[n*SyncManagerSize:]); ok && m.Mailbox {
			s.Mailboxes = append(s.Mailboxes, m)
		} else if ok {
			s.Buffers = append(s.Buffers, Buffer{SyncManager: m})
		}
	}
	// Some masters switch a terminal's sync manager on only as it enters Op.
	for _, b := range known.Buffers {
		reaches := func(f FMMU) bool { return f.Physical == 8*uint32(b.Start) && f.carries(b.Output) }
		inUse := func(other Buffer) bool { return other.Number == b.Number }
		if slices.ContainsFunc(s.FMMUs, reaches) && !slices.ContainsFunc(s.Buffers, inUse) {
			s.Buffers = append(s.Buffers, Buffer{SyncManager: b.SyncManager})
		}
	}
	slices.SortFunc(s.Buffers, func(a, b Buffer) int { return cmp.Compare(a.Number, b.Number) })

	var stored []storedPDO
	if len(s.Mailboxes) > 0 { // a simple terminal's channels are taken a byte at a time
		stored = st.eeprom.pdos()
	}
	for i := range s.Buffers {
		s.Buffers[i].PDOs = st.pdos(s.Buffers[i].SyncManager, known, stored)
	}
	return s
}

func (st *station) pdos(m SyncManager, known Slave, stored []storedPDO) []PDO {
	var defaults []PDO
	for _, b := range known.Buffers {
		if b.Output == m.Output && (b.Number == m.Number || b.Start >= declaredStart) {
			defaults = b.PDOs
		}
	}
	fromEEPROM := defaults == nil
	for _, p := range stored {
		if fromEEPROM && p.manager == m.Number {
			defaults = append(defaults, p.PDO)
		}
	}
	var indexes []uint32
	for _, p := range defaults {
		indexes = append(indexes, uint32(p.Index))
	}
	var pdos []PDO
	for n, index := range st.list(firstAssignment+uint16(m.Number), indexes) {
		usual := PDO{Index: uint16(index)}
		if n < len(defaults) && defaults[n].Index == usual.Index {
			usual = defaults[n]
		} else if i := slices.IndexFunc(stored, func(p storedPDO) bool { return p.Index == usual.Index }); i >= 0 {
			usual = stored[i].PDO
		}
		pdos = append(pdos, st.remap(usual))
	}
	// A declared layout gives entries without their PDOs, which the wire may
	// name without giving their entries.
	if len(defaults) > 0 && defaults[0].Index == 0 && !(Buffer{m, pdos}).mapped() {
		return defaults
	}
	return pdos
}

// remap returns the PDO with what the wire has shown of its mapping.
func (st *station) remap(usual PDO) PDO {
	var words []uint32
	if usual.Entries != nil {
		words = []uint32{}
	}
	for _, e := range usual.Entries {
		words = append(words, e.Word())
	}
	mapped := st.list(usual.Index, words)
	if mapped == nil {
		return PDO{Index: usual.Index}
	} else if words != nil && slices.Equal(mapped, words) {
		return usual
	}
	pdo := PDO{Index: usual.Index, Entries: []Entry{}}
	for _, word := range mapped {
		pdo.Entries = append(pdo.Entries, Entry{Object: Object(word >> 8), Bits: uint8(word)})
	}
	return pdo
}

// Word returns the entry as a mapping object holds it.
func (e Entry) Word() uint32 { return uint32(e.Object)<<8 | uint32(e.Bits) }

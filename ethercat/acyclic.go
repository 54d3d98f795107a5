package ethercat

import (
	"slices"
	"time"

	"icsdqn/record"
)

// areas is the registers that a start-up writes, and what writing them does.
// A write that lies in none, or in more than one, is a WriteMemory.
var areas = []struct {
	from, to int
	function Function
}{
	{RegStation, RegStation + 4, WriteAddress},
	{0x0100, 0x0110, WriteAddress}, // ports and forwarding
	{RegControl, RegControl + 2, RequestState},
	{0x0200, 0x0202, Housekeeping},      // the interrupt mask
	{0x0300, 0x0320, Housekeeping},      // error counters
	{watchdogEnd, 0x0444, Housekeeping}, // watchdog counters
	{RegWatchdog, watchdogEnd, WriteWatchdog},
	{0x0500, 0x0510, WriteEEPROM},
	{RegFMMUs, RegFMMUs + Units*FMMUSize, WriteFMMU},
	{0x080D, 0x0810, Housekeeping}, // asks for the last mail again
	{RegSyncManagers, 0x0900, WriteSyncManager},
	{0x0900, RegSystemTime + 8, Housekeeping}, // keeps the clocks in step
	{0x0900, 0x0A00, WriteClock},
}

// silence is how long process data must have paused for the slaves' watchdogs
// to have stopped them, at their default setting.
const silence = 100 * time.Millisecond

// acyclic makes the Record of an outgoing datagram that is not process data.
func (dec *Decoder) acyclic(d Datagram, position int) {
	c := d.Command()
	if !c.Writes() || d.Length() == 0 {
		dec.add(acyclic(Read, position, 0), nil).Op.Sub |= routine
		return
	}
	function := WriteMemory
	for _, a := range areas {
		if d.within(a.from, a.to) {
			function = a.function
			break
		}
	}
	stations := dec.addressed(position)
	down := !slices.ContainsFunc(stations, func(st *station) bool { return !st.down })
	// A master that starts afresh wipes the slaves before it asks for Init.
	stopped := down && position != Nobody || dec.now.Sub(dec.lastCycle) > silence
	r := dec.add(acyclic(function, position, uint16(d.Offset())), nil)

	var usual bool
	switch function {
	case Housekeeping:
		usual = true
	case WriteAddress, WriteClock:
		usual = stopped && (down || position == Everyone || c.Positional())
	case WriteFMMU, WriteSyncManager:
		usual = down && position != Nobody || stopped && allZero(d.Data())
	case WriteWatchdog:
		usual = dec.setting(r, position, uint32(d.Offset()), digest(d.Data()), stopped)
	case WriteEEPROM:
		usual = d.eepromCommand() <= 1 // reading takes a write of the address
	case WriteMemory:
		if position >= 0 {
			usual = dec.mail(r, d, position)
		}
	}
	if state, ok := d.requestedState(); ok {
		usual = dec.stateRequest(r, position, state) && function == RequestState
	}
	// What comes back from a read-write is the old value, so it cannot be checked.
	if usual && (!c.Reads() || function == Housekeeping) {
		r.Op.Sub |= routine
	} else if down && Function(r.Op.Function) != StartChanged {
		r.Op.Sub |= starting
	}
}

func (dec *Decoder) stateRequest(r *record.Record, position int, state State) (usual bool) {
	dec.lastRequest, dec.sawInit = dec.now, dec.sawInit || state == Init
	if position == Nobody && state == Op && dec.image != nil && !dec.learning {
		return false // an alias could bring a changed slave into Op
	}
	if change, slave := dec.request(position, state); change != Unchanged {
		r.Op = acyclic(StartChanged, slave, uint16(change))
		return false
	}
	if Function(r.Op.Function) == RequestState {
		r.Op = acyclic(RequestState, position, uint16(state))
	}
	return state != Boot
}

// mail refines the Record of a write to a slave's memory, if that is its mailbox.
func (dec *Decoder) mail(r *record.Record, d Datagram, position int) (usual bool) {
	st := dec.stations[position]
	box, ok := st.mailbox(true)
	if !ok || !d.within(int(box.Start), box.end()) {
		return false
	}
	if d.Offset() != int(box.Start) {
		// A short message is sent by writing the mailbox's last byte. Any other
		// piece could alter a message that has already been judged.
		return d.Offset() >= box.end()-2 && allZero(d.Data())
	}
	mail, whole := ParseMail(d.Data())
	sdo, isSDO := mail.SDO()
	is := func(f Function, detail uint16) { r.Op = acyclic(f, position, detail) }
	switch {
	case !whole:
		r.Faults = record.Malformed
	case isSDO && sdo.Step == Download && !sdo.Response:
		is(DownloadObject, 0)
		if dec.stops(position, sdo) {
			return true
		}
		// The mapping is checked as a whole, before the slave may enter Op.
		return dec.setting(r, position, uint32(sdo.Object), digest(sdo.Data), st.down) || st.down && mappingWidth(sdo.Object) > 0
	case isSDO && sdo.Step == DownloadSegment && !sdo.Response:
		is(DownloadMore, 0)
		return dec.setting(r, position, 0, digest(sdo.Data), st.down) || st.down && mappingWidth(st.transfer.Object) > 0
	case isSDO && !sdo.Response, mail.service() == sdoInformation:
		is(Read, 0)
		return true
	case mail.Protocol == FoE:
		is(TransferFile, 0)
	case mail.Protocol == SoE && len(mail.Body) >= 4:
		is(SendMail, SoE<<8|uint16(mail.Body[0]&7))
		return dec.setting(r, position, uint32(le.Uint16(mail.Body[2:])), digest(mail.Body[4:]), st.down)
	default:
		is(SendMail, uint16(mail.Protocol)<<8|uint16(mail.service()))
	}
	return false
}

// stops reports whether a download is a controlword that stops a drive.
func (dec *Decoder) stops(position int, sdo SDO) bool {
	return dec.image != nil && len(sdo.Data) == 2 && !sdo.Complete && !Enables(digest(sdo.Data)) &&
		slices.ContainsFunc(dec.image.Drives, func(d Drive) bool {
			return d.Slave == position && dec.image.Points[d.Controlword].Object == sdo.Object
		})
}

// setting gives a Record its value, and reports whether writing that is part
// of the start-up.
func (dec *Decoder) setting(r *record.Record, position int, address, value uint32, inStartup bool) bool {
	dec.value[0] = float64(int32(value))
	r.Op.Write, r.Values = record.Span{Table: record.Settings, Start: address, Count: 1}, dec.value[:]
	s := Setting{position, Function(r.Op.Function), address, value}
	if inStartup && dec.learning && len(dec.settings) < maxSettings {
		dec.settings = append(dec.settings, s)
	}
	return inStartup && (dec.learning || dec.layout.expects(s))
}

func allZero(data []byte) bool {
	return !slices.ContainsFunc(data, func(b byte) bool { return b != 0 })
}

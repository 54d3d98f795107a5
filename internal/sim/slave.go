package sim

import (
	"encoding/binary"
	"time"

	"icsdqn/ethercat"
)

var le = binary.LittleEndian

// Where a simulated slave keeps its mailboxes and its process data.
const (
	mailOut, mailIn, mailSize = 0x1000, 0x1080, 128
	OutputsStart, inputsStart = 0x1100, 0x1400

	outputPDO, inputPDO               = 0x1600, 0x1A00
	outputAssignment, inputAssignment = 0x1C12, 0x1C13
)

// A Slave is an EtherCAT slave controller with a CoE object dictionary, and
// perhaps a CiA 402 drive behind it.
type Slave struct {
	Product uint32
	// Objects is the dictionary. Process data is copied to and from it.
	Objects map[ethercat.Object]uint32
	Drive   *Drive
	// WatchdogTrips counts the times that outputs stayed away for too long in Op,
	// since the last start-up.
	WatchdogTrips int

	memory          [0x2000]byte
	state           ethercat.State
	fmmus           []ethercat.FMMU
	outputs, inputs []ethercat.Entry
	hasMail         bool
	fed             time.Time
}

// Vendor is the vendor id of every simulated slave.
const Vendor = 0x0051

func newSlave(product uint32) *Slave {
	s := &Slave{Product: product, Objects: map[ethercat.Object]uint32{}}
	s.enter(ethercat.Init, time.Time{})
	return s
}

// State returns the state that the slave is in.
func (s *Slave) State() ethercat.State { return s.state }

// A Chain is the slaves of one segment.
type Chain struct {
	Slaves []*Slave
	// Watchdog is how long a slave in Op goes without outputs.
	Watchdog time.Duration
	// Tap, if not nil, sees each frame as it arrives.
	Tap func(frame []byte)

	frame ethercat.Frame
}

// Process takes a frame through every slave, in place.
func (c *Chain) Process(at time.Time, frame []byte) {
	if c.Tap != nil {
		c.Tap(frame)
	}
	if !c.frame.Parse(frame) {
		return
	}
	frame[6] |= 0x02
	c.frame.Rewritten()
	for _, s := range c.Slaves {
		if s.state == ethercat.Op && at.Sub(s.fed) > c.Watchdog {
			s.WatchdogTrips++
			s.enter(ethercat.SafeOp, at)
		}
		written := false
		for _, d := range c.frame.Datagrams {
			written = d.Whole() && s.process(d, at) || written
		}
		if written {
			s.cycle(at)
		}
	}
}

// process reports whether the datagram has written outputs.
func (s *Slave) process(d ethercat.Datagram, at time.Time) (written bool) {
	c, count := d.Command(), uint16(0)
	if c.Logical() {
		count, written = s.logical(d)
	} else if c != ethercat.NOP && c <= ethercat.BRW {
		addressed := c.Broadcast() || c.Positional() && d.Slave() == 0 || !c.Positional() && d.Slave() == le.Uint16(s.memory[ethercat.RegStation:])
		if c.Broadcast() || c.Positional() {
			d.SetSlave(d.Slave() + 1)
		}
		if addressed && d.Length() > 0 && d.Offset()+d.Length() <= len(s.memory) && s.physical(d, at) {
			count, written = 1, c.Writes() && d.Offset() >= OutputsStart && d.Offset() < inputsStart
		}
	}
	d.SetWorkingCounter(d.WorkingCounter() + count)
	return written
}

func (s *Slave) logical(d ethercat.Datagram) (count uint16, written bool) {
	c, start := d.Command(), uint64(d.Address())
	// Outputs first, since inputs may share their addresses.
	for _, writing := range [...]bool{true, false} {
		for _, f := range s.fmmus {
			from, to := max(start, f.Logical/8), min(start+uint64(d.Length()), (f.Logical+uint64(f.Bits))/8)
			serves := writing && f.Writes && c.Writes() || !writing && f.Reads && c.Reads()
			if from >= to || s.state < ethercat.SafeOp || !serves {
				continue
			}
			memory, data := s.memory[uint64(f.Physical/8)+from-f.Logical/8:], d.Data()[from-start:to-start]
			if !writing {
				copy(data, memory)
				count |= 1
			} else if written = copy(memory, data) > 0; c == ethercat.LRW {
				count |= 2
			} else {
				count |= 1
			}
		}
	}
	return count, written
}

// physical reports whether the slave carries the datagram out.
func (s *Slave) physical(d ethercat.Datagram, at time.Time) bool {
	memory := s.memory[d.Offset():][:d.Length()]
	if !d.Command().Writes() {
		if d.Offset() == mailIn {
			if !s.hasMail {
				return false
			}
			s.hasMail = false
		}
		for i := range memory {
			d.Data()[i] |= memory[i]
		}
		return true
	}
	copy(memory, d.Data())
	switch offset := d.Offset(); {
	case offset == ethercat.RegControl:
		s.enter(ethercat.State(memory[0]&0x0F), at)
	case offset == ethercat.RegEEPROMControl:
		identity := map[uint16]uint32{ethercat.EEPROMVendor: Vendor, ethercat.EEPROMProduct: s.Product}
		le.PutUint32(s.memory[ethercat.RegEEPROMData:], identity[le.Uint16(s.memory[ethercat.RegEEPROMAddress:])])
	case offset == mailOut:
		s.answer(memory)
	case offset >= ethercat.RegFMMUs && offset < ethercat.RegSyncManagers:
		s.fmmus = nil
		for n := range ethercat.Units {
			if f, ok := ethercat.ParseFMMU(n, s.memory[ethercat.RegFMMUs+n*ethercat.FMMUSize:]); ok {
				s.fmmus = append(s.fmmus, f)
			}
		}
	}
	return true
}

func (s *Slave) answer(mailbox []byte) {
	mail, _ := ethercat.ParseMail(mailbox)
	sdo, ok := mail.SDO()
	if !ok {
		return
	}
	var value [4]byte
	reply := ethercat.SDO{Step: sdo.Step, Response: true, Object: sdo.Object}
	if sdo.Step == ethercat.Download {
		copy(value[:], sdo.Data)
		s.Objects[sdo.Object] = le.Uint32(value[:])
	} else {
		reply.Data = le.AppendUint32(nil, s.Objects[sdo.Object])
	}
	clear(s.memory[mailIn:][:mailSize])
	reply.AppendMail(s.memory[mailIn:mailIn])
	s.hasMail = true
}

func (s *Slave) enter(state ethercat.State, at time.Time) {
	if s.state, s.fed, s.memory[ethercat.RegStatus] = state, at, byte(state); state != ethercat.Op && s.Drive != nil {
		s.Drive.enabled = false
	}
	switch state {
	case ethercat.Init:
		s.WatchdogTrips = 0
	case ethercat.SafeOp:
		s.outputs, s.inputs = s.mapping(outputAssignment), s.mapping(inputAssignment)
		s.report()
	}
}

func (s *Slave) mapping(assignment uint16) (entries []ethercat.Entry) {
	for n := range uint8(s.Objects[ethercat.NewObject(assignment, 0)]) {
		pdo := uint16(s.Objects[ethercat.NewObject(assignment, n+1)])
		for sub := range uint8(s.Objects[ethercat.NewObject(pdo, 0)]) {
			word := s.Objects[ethercat.NewObject(pdo, sub+1)]
			entries = append(entries, ethercat.Entry{Object: ethercat.Object(word >> 8), Bits: uint8(word)})
		}
	}
	return entries
}

// cycle acts on new outputs, and brings the inputs up to date.
func (s *Slave) cycle(at time.Time) {
	if s.fed = at; s.state == ethercat.Op {
		bit := 0
		for _, e := range s.outputs {
			s.Objects[e.Object] = getBits(s.memory[OutputsStart:], bit, e.Bits)
			bit += int(e.Bits)
		}
		if s.Drive != nil {
			s.Drive.step(s.Objects)
		}
	}
	s.report()
}

func (s *Slave) report() {
	if s.Drive != nil {
		s.Drive.report(s.Objects)
	}
	bit := 0
	for _, e := range s.inputs {
		putBits(s.memory[inputsStart:], bit, e.Bits, s.Objects[e.Object])
		bit += int(e.Bits)
	}
}

// getBits and putBits need eight bytes from the value's first.
func getBits(memory []byte, at int, bits uint8) uint32 {
	return uint32(le.Uint64(memory[at/8:]) >> (at % 8) & (1<<bits - 1))
}

func putBits(memory []byte, at int, bits uint8, value uint32) {
	mask := uint64(1<<bits-1) << (at % 8)
	le.PutUint64(memory[at/8:], le.Uint64(memory[at/8:])&^mask|uint64(value)<<(at%8)&mask)
}

// A Drive is a CiA 402 axis that follows its commands exactly.
type Drive struct {
	// Position is in counts. It may be set while the drive is disabled, as if
	// the arm were moved by hand.
	Position int32
	// Speed is the last cycle's movement, and Fastest and Hardest the largest
	// movement and change of it in one cycle that the drive was told to make.
	Speed, Fastest, Hardest int32
	// QuickStops counts those that it was given while enabled.
	QuickStops int

	enabled, ready bool
}

// Enabled reports whether the drive follows its commands.
func (d *Drive) Enabled() bool { return d.enabled }

func object(index uint16) ethercat.Object { return ethercat.NewObject(index, 0) }

func (d *Drive) step(objects map[ethercat.Object]uint32) {
	word := objects[object(ethercat.Controlword)]
	if d.enabled && word&0x06 == 0x02 {
		d.QuickStops++
	}
	// Only by way of "shutdown" does a drive come out of a stop.
	d.enabled = ethercat.Enables(word) && d.ready
	if d.ready = word&0x07 == 0x06 || d.ready && word&0x06 == 0x06; !d.enabled {
		d.Speed = 0
		return
	}
	var speed int32
	switch objects[object(ethercat.Mode)] {
	case ethercat.PositionMode:
		speed = int32(objects[object(ethercat.TargetPosition)]+objects[object(ethercat.PositionOffset)]) - d.Position
	case ethercat.VelocityMode: // in counts a cycle
		speed = int32(objects[object(ethercat.TargetVelocity)])
	case ethercat.TorqueMode:
		speed = d.Speed + int32(int16(objects[object(ethercat.TargetTorque)]))
	}
	d.Fastest, d.Hardest = max(d.Fastest, speed, -speed), max(d.Hardest, speed-d.Speed, d.Speed-speed)
	d.Position, d.Speed = d.Position+speed, speed
}

func (d *Drive) report(objects map[ethercat.Object]uint32) {
	status := uint32(0x40)
	if d.enabled {
		status = 0x27
	} else if d.ready {
		status = 0x21
	}
	objects[object(ethercat.Statusword)], objects[object(ethercat.ActualPosition)] = status, uint32(d.Position)
}

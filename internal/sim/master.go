package sim

import (
	"errors"
	"fmt"
	"time"

	"icsdqn/ethercat"
)

// A Mapping is the process data that a Master sets up on one slave. Safety
// is a second PDO of outputs.
type Mapping struct{ Outputs, Safety, Inputs []ethercat.Entry }

// A Master starts a segment and exchanges its process image. Its clock is its
// own, and moves on by one Cycle with each exchange.
type Master struct {
	Mappings []Mapping // by slave
	Cycle    time.Duration
	Now      time.Time
	// Exchange takes a frame to the slaves, and leaves their answer in it.
	Exchange func(at time.Time, frame []byte) error

	image   []byte // all outputs, then all inputs
	inputs  int    // where those start
	places  map[place]field
	builder ethercat.Builder
	frame   ethercat.Frame
	index   uint8
}

type place struct {
	slave  int
	object ethercat.Object
}

type field struct {
	at   int
	bits uint8
}

// ErrRefused is the cause of a failure in which no slave acted on a datagram.
var ErrRefused = errors.New("the working counter stayed 0")

// Station returns the address that a Master gives the slave at a position.
func Station(slave int) uint16 { return uint16(0x1001 + slave) }

// Frame returns a frame of one datagram, which is valid until the next.
func (m *Master) Frame(c ethercat.Command, address uint32, data []byte) []byte {
	m.index++
	m.builder.Start([6]byte{0x10, 0x10, 0x10, 0x10, 0x10, 0x10})
	m.builder.Add(c, m.index, address, data)
	return m.builder.Frame()
}

// Do exchanges one datagram, and returns its data.
func (m *Master) Do(c ethercat.Command, address uint32, data []byte) ([]byte, error) {
	frame := m.Frame(c, address, data)
	if err := m.Exchange(m.Now, frame); err != nil {
		return nil, err
	}
	if !m.frame.Parse(frame) || m.frame.Datagrams[0].Command() != c {
		return nil, fmt.Errorf("%s at 0x%08X came back as something else", c, address)
	}
	d := m.frame.Datagrams[0]
	if d.WorkingCounter() == 0 {
		return nil, fmt.Errorf("%s at 0x%08X: %w", c, address, ErrRefused)
	}
	return d.Data(), nil
}

// Download writes an object by SDO.
func (m *Master) Download(slave int, o ethercat.Object, value uint32, size int) error {
	mail := make([]byte, mailSize)
	ethercat.SDO{Step: ethercat.Download, Object: o, Data: le.AppendUint32(nil, value)[:size]}.AppendMail(mail[:0])
	if _, err := m.Do(ethercat.FPWR, ethercat.Physical(Station(slave), mailOut), mail); err != nil {
		return err
	}
	_, err := m.Do(ethercat.FPRD, ethercat.Physical(Station(slave), mailIn), make([]byte, mailSize))
	return err
}

// Request asks every slave for a state.
func (m *Master) Request(state ethercat.State) error {
	_, err := m.Do(ethercat.BWR, ethercat.Physical(0, ethercat.RegControl), []byte{byte(state), 0})
	return err
}

// A startup is a series of steps that ends at the first failure.
type startup struct {
	*Master
	err error
}

func (s *startup) do(c ethercat.Command, slave uint16, offset int, data []byte) {
	if s.err == nil {
		_, s.err = s.Do(c, ethercat.Physical(slave, offset), data)
	}
}

func (s *startup) download(slave int, index uint16, sub uint8, value uint32, size int) {
	if s.err == nil {
		s.err = s.Download(slave, ethercat.NewObject(index, sub), value, size)
	}
}

func (s *startup) request(state ethercat.State) {
	if s.err == nil {
		s.err = s.Request(state)
	}
}

// Start takes the segment from any state to Op, with every output 0.
func (m *Master) Start() error {
	m.Now = m.Now.Add(time.Second) // a master takes a moment to boot
	s := startup{Master: m}
	s.do(ethercat.BRD, 0, 0, make([]byte, 2))
	s.request(ethercat.Init)
	s.do(ethercat.BWR, 0, ethercat.RegFMMUs, make([]byte, ethercat.Units*ethercat.FMMUSize))
	s.do(ethercat.BWR, 0, ethercat.RegSyncManagers, make([]byte, ethercat.Units*ethercat.SyncManagerSize))
	for slave := range m.Mappings {
		s.do(ethercat.APWR, uint16(-slave), ethercat.RegStation, le.AppendUint16(nil, Station(slave)))
		for _, word := range []byte{ethercat.EEPROMVendor, ethercat.EEPROMProduct} {
			s.do(ethercat.FPWR, Station(slave), ethercat.RegEEPROMControl, []byte{0, 1, word, 0, 0, 0})
			s.do(ethercat.FPRD, Station(slave), ethercat.RegEEPROMData, make([]byte, 4))
		}
		s.manager(slave, ethercat.SyncManager{Number: 0, Start: mailOut, Length: mailSize, Output: true, Mailbox: true})
		s.manager(slave, ethercat.SyncManager{Number: 1, Start: mailIn, Length: mailSize, Mailbox: true})
	}
	s.request(ethercat.PreOp)

	m.image, m.places = nil, map[place]field{}
	for slave, mapping := range m.Mappings {
		s.assign(slave, outputAssignment, outputPDO, ethercat.SyncManager{Number: 2, Start: OutputsStart, Output: true}, mapping.Outputs, mapping.Safety)
	}
	m.inputs = len(m.image)
	for slave, mapping := range m.Mappings {
		s.assign(slave, inputAssignment, inputPDO, ethercat.SyncManager{Number: 3, Start: inputsStart}, mapping.Inputs)
	}
	m.image = append(m.image, make([]byte, 8)...)[:len(m.image)] // room for getBits
	s.request(ethercat.SafeOp)
	if s.err == nil {
		s.err = m.Step()
	}
	s.request(ethercat.Op)
	return s.err
}

func (s *startup) manager(slave int, manager ethercat.SyncManager) {
	registers := manager.Registers()
	s.do(ethercat.FPWR, Station(slave), ethercat.RegSyncManagers+int(manager.Number)*ethercat.SyncManagerSize, registers[:])
}

// assign maps one direction of a slave onto the end of the image.
func (s *startup) assign(slave int, assignment, pdo uint16, manager ethercat.SyncManager, pdos ...[]ethercat.Entry) {
	s.download(slave, assignment, 0, 0, 1)
	start, bits, count := 8*len(s.image), 0, uint8(0)
	for _, entries := range pdos {
		if entries == nil {
			continue
		}
		s.download(slave, pdo, 0, 0, 1)
		for i, e := range entries {
			s.download(slave, pdo, uint8(i+1), e.Word(), 4)
			s.places[place{slave, e.Object}] = field{start + bits, e.Bits}
			bits += int(e.Bits)
		}
		count++
		s.download(slave, pdo, 0, uint32(len(entries)), 1)
		s.download(slave, assignment, count, uint32(pdo), 2)
		pdo++
	}
	s.download(slave, assignment, 0, uint32(count), 1)

	manager.Length = uint16(bits+7) / 8
	s.image = append(s.image, make([]byte, manager.Length)...)
	s.manager(slave, manager)
	fmmu := ethercat.FMMU{Logical: uint64(start), Physical: 8 * uint32(manager.Start), Bits: 8 * uint32(manager.Length), Writes: manager.Output, Reads: !manager.Output}.Registers()
	s.do(ethercat.FPWR, Station(slave), ethercat.RegFMMUs+int(manager.Number-2)*ethercat.FMMUSize, fmmu[:])
}

// Set changes an output for the next Step.
func (m *Master) Set(slave int, o ethercat.Object, value uint32) {
	f := m.places[place{slave, o}]
	putBits(m.image[:cap(m.image)], f.at, f.bits, value)
}

// Get returns an output, or an input as of the last Step.
func (m *Master) Get(slave int, o ethercat.Object) uint32 {
	f := m.places[place{slave, o}]
	return getBits(m.image[:cap(m.image)], f.at, f.bits)
}

// Image returns the process image, which the next Step sends.
func (m *Master) Image() []byte { return m.image }

// Step exchanges the process image once.
func (m *Master) Step() error {
	m.Now = m.Now.Add(m.Cycle)
	data, err := m.Do(ethercat.LRW, 0, m.image)
	if err == nil {
		copy(m.image[m.inputs:], data[m.inputs:])
	}
	return err
}

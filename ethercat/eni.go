package ethercat

import (
	"cmp"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

type eniFile struct {
	XMLName xml.Name
	Master  []eniCommand `xml:"Config>Master>InitCmds>InitCmd"`
	Slaves  []eniSlave   `xml:"Config>Slave"`
}

type eniSlave struct {
	Station     eniNumber    `xml:"Info>PhysAddr"`
	Vendor      eniNumber    `xml:"Info>VendorId"`
	Product     eniNumber    `xml:"Info>ProductCode"`
	Commands    []eniCommand `xml:"InitCmds>InitCmd"`
	Downloads   []eniCommand `xml:"Mailbox>CoE>InitCmds>InitCmd"`
	ProcessData struct {
		Outputs []eniPDO `xml:"RxPdo"`
		Inputs  []eniPDO `xml:"TxPdo"`
		Others  []struct {
			XMLName xml.Name
			PDOs    []eniNumber `xml:"Pdo"`
		} `xml:",any"` // Sm0, Sm1, ...
	}
}

type eniCommand struct {
	Transitions []string `xml:"Transition"`
	Data        eniBytes
	// A datagram has these,
	Cmd, Ado, DataLength eniNumber
	// and an SDO these.
	Index, SubIndex eniNumber
}

type eniPDO struct {
	Manager *eniNumber `xml:"Sm,attr"`
	Index   eniNumber
	Name    string
	Entries []struct {
		Index, SubIndex, BitLen eniNumber
		Name, DataType          string
	} `xml:"Entry"`

	undescribed bool // the file gives only its index
}

// An eniNumber is decimal, or hexadecimal after "#x".
type eniNumber int64

func (n *eniNumber) UnmarshalText(text []byte) error {
	digits, base := strings.ToLower(strings.TrimSpace(string(text))), 10
	if rest, ok := strings.CutPrefix(strings.Replace(digits, "0x", "#x", 1), "#x"); ok {
		digits, base = rest, 16
	}
	v, err := strconv.ParseInt(digits, base, 64)
	if *n = eniNumber(v); err != nil && digits != "" {
		return fmt.Errorf("%.20q is not a number", text)
	}
	return nil
}

type eniBytes []byte

func (b *eniBytes) UnmarshalText(text []byte) (err error) {
	if *b, err = hex.DecodeString(strings.TrimSpace(string(text))); err != nil {
		return fmt.Errorf("%.20q is not hexadecimal data", text)
	}
	return nil
}

// ReadENI returns the layout in a master's EtherCAT Network Information file.
//
// Tools disagree on what the file's offsets into the process image count from.
// Its start-up commands are what the slaves receive, so those are played instead.
func ReadENI(r io.Reader) (*Layout, error) {
	text := &limitedText{Reader: r}
	decoder := xml.NewDecoder(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
	decoder.CharsetReader = func(name string, text io.Reader) (io.Reader, error) {
		encoding, err := ianaindex.IANA.Encoding(name)
		if encoding == nil || strings.HasPrefix(strings.ToLower(name), "utf") {
			return text, err // the byte order mark has settled it
		}
		return encoding.NewDecoder().Reader(text), nil
	}
	var file eniFile
	err := xml.NewTokenDecoder(&limitedTokens{Decoder: decoder, text: text}).Decode(&file)
	if limit, ok := errors.AsType[eniLimit](err); ok {
		return nil, limit
	} else if errors.Is(err, io.EOF) {
		return nil, errors.New("not an ENI file: it holds no XML; export the configuration from the master's tool")
	} else if err != nil {
		return nil, fmt.Errorf("not a readable ENI file (%w); export it again from the master's tool", err)
	}
	if file.XMLName.Local != "EtherCATConfig" {
		return nil, fmt.Errorf("not an ENI file: it holds <%s>, not <EtherCATConfig>; export the master's configuration, not a device's description", file.XMLName.Local)
	}
	layout, settings := new(Layout), watchdogSettings(file.Master, Everyone)
	for i, s := range file.Slaves {
		layout.Slaves = append(layout.Slaves, s.slave())
		settings = append(settings, watchdogSettings(s.Commands, i)...)
		for _, c := range s.Downloads {
			settings = append(settings, Setting{i, DownloadObject, uint32(NewObject(uint16(c.Index), uint8(c.SubIndex))), digest(c.Data)})
		}
	}
	if err := layout.Check(); err != nil {
		return nil, fmt.Errorf("%w; export the ENI file again with the bus configured", err)
	}
	// Only now are the buffers known to be of a size that bounds their entries.
	for i, s := range layout.Slaves {
		for n, b := range s.Buffers {
			if s.Buffers[n].PDOs, err = file.Slaves[i].pdos(b.SyncManager); err != nil {
				return nil, fmt.Errorf("slave %d: %w; export the ENI file again", i, err)
			}
		}
	}
	return layout.withSettings(settings), nil
}

// datagram returns the command, and whether it writes to a slave's memory.
func (c eniCommand) datagram() (Datagram, bool) {
	data := c.Data
	if len(data) == 0 {
		data = make([]byte, c.DataLength&lengthMask)
	}
	var b Builder
	b.Start([6]byte{})
	b.Add(Command(c.Cmd), 0, Physical(0, int(uint16(c.Ado))), data[:min(len(data), lengthMask)])
	d := Datagram(b.frame[b.last:])
	return d, d.Command().Writes() && !d.Command().Logical()
}

func watchdogSettings(commands []eniCommand, position int) (settings []Setting) {
	for _, c := range commands {
		if d, writes := c.datagram(); writes && d.within(RegWatchdog, watchdogEnd) {
			settings = append(settings, Setting{position, WriteWatchdog, uint32(d.Offset()), digest(d.Data())})
		}
	}
	return settings
}

func (s *eniSlave) slave() Slave {
	st := newStation(&Slave{Station: uint16(s.Station)})
	for _, transition := range []string{"IP", "PS", "SO"} {
		for _, c := range s.Commands {
			if d, writes := c.datagram(); writes && slices.Contains(c.Transitions, transition) {
				st.wrote(d)
			}
		}
	}
	return st.slave(Slave{Identity: Identity{Vendor: uint32(s.Vendor), Product: uint32(s.Product)}})
}

// pdos returns a sync manager's PDOs, or nil if they do not fit its buffer.
func (s *eniSlave) pdos(m SyncManager) (pdos []PDO, err error) {
	assigned, bits := s.assigned(m.Number), eniNumber(0)
	if len(assigned) > maxListed || slices.ContainsFunc(assigned, func(p *eniPDO) bool { return len(p.Entries) > maxListed }) {
		return nil, fmt.Errorf("sync manager %d has more than %d PDOs, or a PDO as many entries", m.Number, maxListed)
	}
	for _, p := range assigned {
		for _, e := range p.Entries {
			if bits += min(max(e.BitLen, 0), 8*lengthMask); bits > 8*eniNumber(m.Length) {
				return nil, nil
			}
		}
		pdos = append(pdos, p.pdo())
	}
	return pdos, nil
}

// assigned returns the PDOs that a sync manager lists, or else those that name it.
func (s *eniSlave) assigned(manager uint8) []*eniPDO {
	var listed, naming []*eniPDO
	all, described := slices.Concat(s.ProcessData.Outputs, s.ProcessData.Inputs), map[eniNumber]*eniPDO{}
	for i := range all {
		p := &all[i]
		if described[p.Index] = cmp.Or(described[p.Index], p); p.Manager != nil && *p.Manager == eniNumber(manager) {
			naming = append(naming, p)
		}
	}
	for _, element := range s.ProcessData.Others {
		if element.XMLName.Local == "Sm"+strconv.Itoa(int(manager)) {
			for _, index := range element.PDOs {
				listed = append(listed, cmp.Or(described[index], &eniPDO{Index: index, undescribed: true}))
			}
		}
	}
	if listed == nil {
		return naming
	}
	return listed
}

func (p *eniPDO) pdo() PDO {
	if p.undescribed {
		return PDO{Index: uint16(p.Index)}
	}
	namesSafety := func(name string) bool { return strings.Contains(strings.ToLower(name), "fsoe") }
	pdo := PDO{Index: uint16(p.Index), Entries: []Entry{}, Safety: namesSafety(p.Name)}
	for _, e := range p.Entries {
		pdo.Safety = pdo.Safety || namesSafety(e.Name)
		entry := Entry{Object: NewObject(uint16(e.Index), uint8(e.SubIndex)), Float: e.DataType == "REAL"}
		// A mapping entry holds at most 255 bits, so longer ones go in parts.
		for left := min(e.BitLen, 8*lengthMask); left > 0; left -= eniNumber(entry.Bits) {
			if entry.Bits = uint8(left); left > 255 {
				entry.Bits = 240
			}
			pdo.Entries = append(pdo.Entries, entry)
		}
	}
	return pdo
}

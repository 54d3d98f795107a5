package ethercat

import (
	"fmt"
	"strconv"
	"strings"
)

// A Declared slave is one as a person writes it down.
type Declared struct {
	Station uint16
	Vendor  uint32
	Product uint32
	Outputs DeclaredData
	Inputs  DeclaredData
}

// DeclaredData is one direction of a slave's process data.
type DeclaredData struct {
	// Address is the logical address of the first entry, and Bit its first bit.
	Address uint32
	Bit     uint8
	// Entries are written "0x6040:00/16", or "pad/8" and "fsoe/48" for bits to
	// be left alone.
	Entries []string
}

// declaredStart is where declared buffers are taken to be until a start-up
// shows otherwise: above the memory of most slaves.
const declaredStart = 0xE000

// Declare returns the layout of the given slaves, in the order of the wire.
func Declare(slaves []Declared) (*Layout, error) {
	layout := new(Layout)
	for position, declared := range slaves {
		s := Slave{Station: declared.Station, Identity: Identity{Vendor: declared.Vendor, Product: declared.Product}}
		for n, data := range []DeclaredData{declared.Outputs, declared.Inputs} {
			pdo, bits, err := data.pdo()
			if err != nil {
				return nil, fmt.Errorf("slave %d: %w", position, err)
			}
			if bits > 0 {
				m := SyncManager{Number: uint8(2 + n), Start: uint16(declaredStart + n<<12), Length: uint16(bits+7) / 8, Output: n == 0}
				s.Buffers = append(s.Buffers, Buffer{m, []PDO{pdo}})
				s.FMMUs = append(s.FMMUs, FMMU{
					Number: uint8(n), Logical: 8*uint64(data.Address) + uint64(data.Bit), Physical: 8 * uint32(m.Start),
					Bits: uint32(bits), Writes: m.Output, Reads: !m.Output,
				})
			}
		}
		layout.Slaves = append(layout.Slaves, s)
	}
	return layout, layout.Check()
}

func (d DeclaredData) pdo() (pdo PDO, total int, err error) {
	for _, text := range d.Entries {
		name, size, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(text, " ", "")), "/")
		bits, err := strconv.ParseUint(size, 10, 8)
		if err != nil || bits == 0 {
			return pdo, 0, fmt.Errorf("%q lacks a size of 1 to 255 bits; write an entry as 0x6040:00/16", text)
		}
		entry := Entry{Bits: uint8(bits)}
		if name != "pad" && name != "fsoe" {
			if err := entry.Object.UnmarshalText([]byte(name)); err != nil {
				return pdo, 0, err
			}
		}
		if pdo.Entries, total = append(pdo.Entries, entry), total+int(bits); total > 8*lengthMask {
			return pdo, 0, fmt.Errorf("the entries take more than the %d bytes of a datagram; check their sizes", lengthMask)
		}
	}
	return pdo, total, nil
}

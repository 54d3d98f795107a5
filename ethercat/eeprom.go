package ethercat

// An eeprom is the words that the master has read from a slave's EEPROM.
type eeprom struct {
	address [2]byte // of the next read
	words   map[uint16]uint16
}

// Where an EEPROM keeps things, in words.
const (
	EEPROMVendor     = 0x08
	EEPROMProduct    = 0x0A
	EEPROMSerial     = 0x0E
	eepromCategories = 0x40
)

// eepromCommand returns 1 for a read, 2 for a write and 4 for a reload.
func (d Datagram) eepromCommand() uint8 {
	const at = RegEEPROMControl + 1
	if !d.overlaps(at, at+1) {
		return 0
	}
	return d.Data()[at-d.Offset()] & 7
}

// read takes a datagram that the slave has filled, and reports whether it held
// words of the EEPROM.
func (e *eeprom) read(d Datagram) bool {
	const statusAt, busy, mostWords = RegEEPROMControl + 1, 0x80, 4
	if !d.overlaps(RegEEPROMData, RegEEPROMData+2) || d.Offset() > RegEEPROMData ||
		d.Offset() <= statusAt && d.Data()[statusAt-d.Offset()]&busy != 0 {
		return false
	}
	if e.words == nil {
		e.words = map[uint16]uint16{}
	}
	data := d.Data()[RegEEPROMData-d.Offset():]
	for i := range uint16(min(len(data)/2, mostWords)) {
		e.words[le.Uint16(e.address[:])+i] = le.Uint16(data[2*i:])
	}
	return true
}

func (e *eeprom) identity() Identity {
	long := func(at uint16) uint32 { return uint32(e.words[at]) | uint32(e.words[at+1])<<16 }
	return Identity{long(EEPROMVendor), long(EEPROMProduct), long(EEPROMSerial)}
}

// A storedPDO is a default mapping, and the sync manager that it is assigned to.
type storedPDO struct {
	PDO
	manager uint8
}

// pdos returns the PDOs of the EEPROM's categories, as far as they were read.
func (e *eeprom) pdos() (pdos []storedPDO) {
	const inputs, outputs, end, recordWords = 50, 51, 0xFFFF, 4
	for at := eepromCategories; at < end; {
		category, known := e.words[uint16(at)]
		size, sized := e.words[uint16(at+1)]
		if !known || !sized || category == end {
			break
		}
		next := at + 2 + int(size)
		for at += 2; (category == inputs || category == outputs) && at < next; {
			header, whole := e.record(at)
			if !whole {
				return nil // the rest might be assigned too
			}
			pdo := storedPDO{PDO{Index: header[0], Entries: []Entry{}}, uint8(header[1] >> 8)}
			for range uint8(header[1]) {
				at += recordWords
				entry, whole := e.record(at)
				if !whole {
					pdo.Entries = nil // masters skip the entries of unassigned PDOs
				} else if pdo.Entries != nil {
					pdo.Entries = append(pdo.Entries, Entry{Object: NewObject(entry[0], uint8(entry[1])), Bits: uint8(entry[2] >> 8)})
				}
			}
			pdos, at = append(pdos, pdo), at+recordWords
		}
		at = next
	}
	return pdos
}

// record returns the words that matter of a PDO's header or entry.
func (e *eeprom) record(at int) (words [3]uint16, whole bool) {
	for i := range words {
		if words[i], whole = e.words[uint16(at+i)]; !whole {
			break
		}
	}
	return words, whole
}

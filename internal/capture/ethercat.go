package capture

import (
	"encoding/binary"
	"time"

	"github.com/gopacket/gopacket/layers"

	"icsdqn/ethercat"
	"icsdqn/internal/input"
	"icsdqn/record"
)

// A BusFrame is one EtherCAT frame of a capture.
type BusFrame struct {
	ethercat.Frame
	Number    uint64
	Time      time.Time
	Returning bool
}

// Decode gives one of the frame's datagrams to a decoder, and returns its Records.
func (f *BusFrame) Decode(decoder *ethercat.Decoder, d ethercat.Datagram) (records []record.Record) {
	if f.Returning {
		records = decoder.Returning(f.Time, d)
	} else {
		records = decoder.Outgoing(f.Time, d)
	}
	for i := range records {
		records[i].Origin.Frame = f.Number
	}
	return records
}

// Records calls yield with each message of a capture, in capture order, and
// stops at the first error that yield returns. The Record is reused. Whatever
// could not be read is told to warn, in lines that name the file.
func Records(f *input.File, decoder *ethercat.Decoder, warn func(string), yield func(*record.Record) error) error {
	return Read(f, warn, func(m *Message) error { return yield(&m.Record) }, func(frame *BusFrame) error { return frame.each(decoder, yield) })
}

func (f *BusFrame) each(decoder *ethercat.Decoder, yield func(*record.Record) error) error {
	for _, d := range f.Datagrams {
		records := f.Decode(decoder, d)
		for i := range records {
			if err := yield(&records[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

type busReader struct {
	compass ethercat.Compass
	frame   BusFrame
}

// read reports whether p is EtherCAT, and fills r.frame if so.
func (r *busReader) read(p *packet, t *tally) bool {
	var source, etherType, payload int // offsets
	switch p.link {
	case layers.LinkTypeEthernet:
		source, etherType, payload = 6, 12, 14
	case layers.LinkTypeLinuxSLL:
		source, etherType, payload = 6, 14, 16
	case layers.LinkTypeLinuxSLL2:
		source, etherType, payload = 12, 0, 20
	default:
		return false
	}
	f := &r.frame
	if len(p.data) < payload || !f.ParsePayload(binary.BigEndian.Uint16(p.data[etherType:]), p.data[payload:]) {
		return false
	}
	f.Number, f.Time, f.Returning = p.frame, p.time, r.compass.Returning(p.data[source], &f.Frame)
	if t.messages++; p.snapped {
		// The rest of a cut datagram was there on the wire, so it is not malformed.
		if t.snapped.add(p.frame); !f.Datagrams[len(f.Datagrams)-1].Whole() {
			f.Datagrams = f.Datagrams[:len(f.Datagrams)-1]
		}
	}
	return true
}

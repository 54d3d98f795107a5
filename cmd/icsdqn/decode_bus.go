package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"icsdqn/ethercat"
	"icsdqn/internal/capture"
	"icsdqn/internal/input"
	"icsdqn/internal/report"
	"icsdqn/record"
)

// A busPrinter formats decode's lines for EtherCAT.
type busPrinter struct {
	*messagePrinter
	decoder *ethercat.Decoder
	json    bool
}

func (p *busPrinter) appendDatagrams(b []byte, f *capture.BusFrame) []byte {
	for _, d := range f.Datagrams {
		if p.json {
			b = p.appendDatagramJSON(b, f, d)
		} else {
			b = p.appendDatagramText(b, f, d)
		}
	}
	return b
}

func (p *busPrinter) appendDatagramJSON(b []byte, f *capture.BusFrame, d ethercat.Datagram) []byte {
	b = p.appendTime(append(appendField(b, `{"frame":`, f.Number), `,"timestamp":"`...), f.Time)
	if f.Returning {
		b = append(b, `","direction":"response"`...)
	} else {
		b = append(b, `","direction":"request"`...)
	}
	if b = appendField(b, `,"ethercat":{"command":`, uint8(d.Command())); !d.Whole() {
		return append(b, ",\"malformed\":true}}\n"...)
	}
	b = appendField(appendField(b, `,"index":`, d.Index()), `,"address":`, d.Address())
	b = appendField(appendField(b, `,"length":`, uint64(d.Length())), `,"wkc":`, d.WorkingCounter())
	return append(b, "}}\n"...)
}

func (p *busPrinter) appendDatagramText(b []byte, f *capture.BusFrame, d ethercat.Datagram) []byte {
	arrow := " master -> slaves "
	if f.Returning {
		arrow = " master <- slaves "
	}
	b = p.appendTime(append(appendField(b, "", f.Number), ' '), f.Time)
	if b = append(append(b, arrow...), d.Command().String()...); !d.Whole() {
		return append(b, " [malformed]\n"...)
	}
	if b = appendField(b, " index ", d.Index()); d.Command().Logical() {
		b = fmt.Appendf(b, " address 0x%08X", d.Address())
	} else {
		b = fmt.Appendf(b, " slave 0x%04X offset 0x%04X", d.Slave(), d.Offset())
	}
	b = appendField(appendField(b, " length ", uint64(d.Length())), " wkc ", d.WorkingCounter())
	for _, r := range f.Decode(p.decoder, d) {
		if !ethercat.Cyclic(r.Op) && r.Op.Changes {
			if b = append(append(b, ": "...), ethercat.Describe(r.Op)...); len(r.Values) == 1 {
				b = fmt.Appendf(b, ", value 0x%X", uint32(int32(r.Values[0])))
			}
		}
	}
	return append(b, '\n')
}

// appendDrives appends a line for each drive that the frame has commands for.
func (p *busPrinter) appendDrives(b []byte, f *capture.BusFrame) []byte {
	var commanded []bool
	for _, d := range f.Datagrams {
		if f.Decode(p.decoder, d); f.Returning {
			continue
		}
		for _, drive := range p.decoder.Commanded() {
			commanded = append(commanded, make([]bool, max(drive+1-len(commanded), 0))...)
			commanded[drive] = true
		}
	}
	for n, wanted := range commanded {
		if !wanted || n >= len(p.decoder.Image().Drives) {
			continue
		}
		drive := &p.decoder.Image().Drives[n]
		word, _ := p.decoder.Raw(drive.Controlword)
		mode, mapped := p.decoder.Raw(drive.Mode)
		if !mapped {
			mode = uint32(p.decoder.ModeOf(n))
		}
		target := "null"
		if raw, mapped := p.decoder.Raw(drive.Target); mapped {
			target = strconv.Itoa(int(int32(raw)))
		}
		if p.json {
			b = fmt.Appendf(b, `{"frame":%d,"time":%d.%06d,"drive":%d,"controlword":%d,"mode":%d,"target_position":%s}`+"\n",
				f.Number, f.Time.Unix(), f.Time.Nanosecond()/1e3, n, word, int8(mode), target)
		} else {
			b = p.appendTime(append(appendField(b, "", f.Number), ' '), f.Time)
			b = fmt.Appendf(b, " drive %d controlword 0x%04X mode %d target_position %s\n", n, word, int8(mode), target)
		}
	}
	return b
}

// isXML tells an ENI file from a capture.
func isXML(f *input.File) bool {
	head, _ := f.Peek(64)
	return bytes.HasPrefix(bytes.TrimLeft(head, "\xef\xbb\xbf\xff\xfe\x00 \t\r\n"), []byte("<"))
}

func countLayout(image *ethercat.Image) string {
	return fmt.Sprintf("slaves: %d, drives: %d, points: %d", len(image.Layout.Slaves), len(image.Drives), len(image.Points))
}

type listedPoint struct {
	Slave     int     `json:"slave"`
	Station   uint16  `json:"station"`
	Drive     *int    `json:"drive,omitempty"`
	Direction string  `json:"direction"`
	Index     uint16  `json:"index"`
	Subindex  uint8   `json:"subindex"`
	Bits      uint8   `json:"bits"`
	Address   *uint64 `json:"logical_address"`
	Bit       uint8   `json:"bit"`
	Name      string  `json:"name"`
}

func printLayout(w io.Writer, image *ethercat.Image, asJSON bool) error {
	points, table := []listedPoint{}, report.Table{Header: []string{"Point", "Station", "Object", "Bits", "Address"}}
	for _, p := range image.Points {
		listed := listedPoint{
			Slave: p.Slave, Station: image.Layout.Slaves[p.Slave].Station, Direction: "out",
			Index: p.Object.Index(), Subindex: p.Object.Sub(), Bits: p.Bits, Name: p.String(),
		}
		if p.Table == record.Inputs {
			listed.Direction = "in"
		}
		if p.Drive != ethercat.Unmapped {
			listed.Drive = &p.Drive
		}
		address := "none"
		if bit, mapped := p.Logical(); mapped {
			listed.Address, listed.Bit, address = new(bit/8), uint8(bit%8), fmt.Sprintf("0x%08X.%d", bit/8, bit%8)
		}
		points = append(points, listed)
		table.Rows = append(table.Rows, []string{listed.Name, fmt.Sprintf("0x%04X", listed.Station), p.Object.String(), strconv.Itoa(int(p.Bits)), address})
	}
	if asJSON {
		return json.NewEncoder(w).Encode(struct {
			Slaves int           `json:"slaves"`
			Drives int           `json:"drives"`
			Points []listedPoint `json:"points"`
		}{len(image.Layout.Slaves), len(image.Drives), points})
	}
	_, err := fmt.Fprintf(w, "%s\n%s\n", table, countLayout(image))
	return err
}

package main

import (
	"net/netip"
	"strconv"
	"time"

	"icsdqn/internal/capture"
	"icsdqn/modbus"
	"icsdqn/record"
)

// A messagePrinter formats decode's lines. It appends by hand because
// encoding/json and fmt would take several times as long as the decoding.
// Nothing that it prints needs escaping.
type messagePrinter struct {
	second       int64
	secondText   []byte
	descriptions map[record.Operation]string
}

const maxDescriptions = 1 << 14

var faultNames = []struct {
	fault record.Faults
	name  string
}{{record.Malformed, "malformed"}, {record.BadChecksum, "bad_checksum"}, {record.Unpaired, "unpaired"}}

func newMessagePrinter() *messagePrinter {
	return &messagePrinter{descriptions: map[record.Operation]string{}}
}

func (p *messagePrinter) appendJSON(b []byte, m *capture.Message) []byte {
	from, to := messageEnds(m)
	b = appendField(b, `{"frame":`, m.Origin.Frame)
	b = p.appendTime(append(b, `,"timestamp":"`...), m.Time)
	b = from.Addr().AppendTo(append(b, `","src_ip":"`...))
	b = appendField(b, `","src_port":`, from.Port())
	b = to.Addr().AppendTo(append(b, `,"dest_ip":"`...))
	b = appendField(b, `","dest_port":`, to.Port())
	if m.Reply {
		b = append(b, `,"direction":"response"`...)
	} else {
		b = append(b, `,"direction":"request"`...)
	}
	b = appendField(b, `,"modbus":{"transaction_id":`, m.Modbus.Transaction())
	b = appendField(b, `,"unit_id":`, m.Modbus.Unit())
	b = appendField(b, `,"function":`, m.Modbus.Function())
	b = appendField(b, `,"exception":`, m.Exception)
	b = appendSpan(b, `,"write":{"address":`, m.Op.Write)
	b = appendSpan(b, `,"read":{"address":`, m.Op.Read)
	if len(m.Values) > 0 {
		b = append(appendValues(append(b, `,"values":[`...), m.Values, ','), ']')
	}
	for _, f := range faultNames {
		if m.Faults&f.fault != 0 {
			b = append(append(append(b, `,"`...), f.name...), `":true`...)
		}
	}
	return append(b, "}}\n"...)
}

func (p *messagePrinter) appendText(b []byte, m *capture.Message) []byte {
	b = appendField(b, "", m.Origin.Frame)
	b = p.appendTime(append(b, ' '), m.Time)
	b = netip.AddrPortFrom(m.Client, m.Origin.ClientPort).AppendTo(append(b, ' '))
	if m.Reply {
		b = append(b, " <- "...)
	} else {
		b = append(b, " -> "...)
	}
	b = netip.AddrPortFrom(m.Device.Addr, m.Origin.DevicePort).AppendTo(b)
	b = appendField(b, " unit ", m.Modbus.Unit())
	b = appendField(b, " id ", m.Modbus.Transaction())
	b = append(append(b, ' '), p.describe(m)...)
	switch {
	case m.Exception != 0:
		b = append(append(b, ": "...), modbus.DescribeException(m.Exception)...)
	case len(m.Values) > 0:
		b = appendValues(append(b, ": "...), m.Values, ' ')
	case m.Reply && m.Faults == 0:
		b = append(b, ": done"...)
	}
	for _, f := range faultNames {
		if m.Faults&f.fault != 0 {
			b = append(append(append(b, " ["...), f.name...), ']')
		}
	}
	return append(b, '\n')
}

func (p *messagePrinter) describe(m *capture.Message) string {
	text, ok := p.descriptions[m.Op]
	if !ok {
		if len(p.descriptions) == maxDescriptions {
			clear(p.descriptions)
		}
		text = modbus.Describe(m.Op)
		p.descriptions[m.Op] = text
	}
	return text
}

// appendTime appends t as RFC 3339 in UTC, to the microsecond.
func (p *messagePrinter) appendTime(b []byte, t time.Time) []byte {
	if second := t.Unix(); second != p.second || p.secondText == nil {
		p.second, p.secondText = second, t.UTC().AppendFormat(p.secondText[:0], "2006-01-02T15:04:05")
	}
	b = append(b, p.secondText...)
	point := len(b)
	b = appendField(b, "", uint32(1e6+t.Nanosecond()/1e3)) // the leading 1 keeps the zeros
	b[point] = '.'
	return append(b, 'Z')
}

func messageEnds(m *capture.Message) (from, to netip.AddrPort) {
	client := netip.AddrPortFrom(m.Client, m.Origin.ClientPort)
	device := netip.AddrPortFrom(m.Device.Addr, m.Origin.DevicePort)
	if m.Reply {
		return device, client
	}
	return client, device
}

func appendField[N uint8 | uint16 | uint32 | uint64](b []byte, prefix string, n N) []byte {
	return strconv.AppendUint(append(b, prefix...), uint64(n), 10)
}

func appendSpan(b []byte, prefix string, s record.Span) []byte {
	if s.Table == record.NoTable {
		return b
	}
	return append(appendField(appendField(b, prefix, s.Start), `,"count":`, s.Count), '}')
}

// appendValues appends at least one bit or register.
func appendValues(b []byte, values []float64, separator byte) []byte {
	for _, v := range values {
		if n := int64(v); n < 10 {
			b = append(b, '0'+byte(n), separator)
		} else {
			b = append(strconv.AppendInt(b, n, 10), separator)
		}
	}
	return b[:len(b)-1]
}

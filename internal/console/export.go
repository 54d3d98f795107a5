package console

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"icsdqn/internal/capture"
	"icsdqn/internal/control"
	"icsdqn/modbus"
	"icsdqn/record"
)

func alertsCSV(v *visit) file {
	rows := [][]string{{"id", "first", "last", "count", "blocked", "severity", "source", "signature", "what", "point", "values", "reason", "verdict"}}
	query := control.AlertQuery{Filter: v.alertFilter(), Page: control.Page{Limit: 1000}}
	listed := map[uint64]bool{} // new alerts push groups to the next page
	for more := true; more; query.Offset += query.Limit {
		groups := ask(v, control.ListAlerts, query).Items
		for _, g := range groups {
			if !listed[g.ID] {
				listed[g.ID] = true
				rows = append(rows, []string{
					fmt.Sprint(g.ID), csvTime(g.First), csvTime(g.Last), fmt.Sprint(g.Count), fmt.Sprint(g.Blocked), fmt.Sprint(g.Severity),
					g.Source, g.Signature, g.What, g.Point, g.Values.Text, g.Reason, fmt.Sprint(g.Verdict),
				})
			}
		}
		more = len(groups) == int(query.Limit)
	}
	return csvFile(v, "alerts.csv", rows)
}

func trafficCSV(v *visit) file {
	alert := ask(v, control.GetAlert, v.id())
	rows := [][]string{{"time", "what", "values", "flagged", "in_this_alert"}}
	for _, m := range alert.Traffic {
		rows = append(rows, []string{csvTime(m.Time), m.What, content(&m, math.MaxInt), strconv.FormatBool(m.Flagged), strconv.FormatBool(m.InGroup)})
	}
	return csvFile(v, fmt.Sprintf("alert-%d.csv", alert.ID), rows)
}

func csvTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// csvFile writes rows in which no cell is a formula to a spreadsheet, or a
// command to a terminal.
func csvFile(v *visit, name string, rows [][]string) file {
	for _, row := range rows {
		for i, cell := range row {
			row[i] = defuse(cell)
		}
	}
	text := bytes.NewBufferString("\ufeff") // by which spreadsheets know UTF-8
	v.fail(csv.NewWriter(text).WriteAll(rows))
	return file{name, "text/csv; charset=utf-8", text.Bytes()}
}

// formulaStart finds what begins a formula in a cell, also where a spreadsheet
// splits lines at semicolons.
var formulaStart = regexp.MustCompile(`(^|;)([\s"]*[=+\-@])`)

func defuse(cell string) string {
	cell = strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return unicode.ReplacementChar
		}
		return c
	}, cell)
	return formulaStart.ReplaceAllString(cell, "$1'$2")
}

func trafficPcap(v *visit) file {
	alert := ask(v, control.GetAlert, v.id())
	f := file{name: fmt.Sprintf("alert-%d.pcap", alert.ID), mediaType: "application/vnd.tcpdump.pcap"}
	if alert.Op.Protocol == record.EtherCAT {
		f.content = ask(v, control.GetFrames, v.id()).Pcap
	} else {
		f.content = rebuildPackets(v, alert.Traffic)
	}
	return f
}

// rebuildPackets makes a pcap of Modbus messages, whose bytes are not kept.
func rebuildPackets(v *visit, traffic []control.Message) []byte {
	var pcap bytes.Buffer
	w, err := capture.NewWriter(&pcap)
	v.fail(err)
	requests := map[uint64]*record.Record{}
	for i := 0; i < len(traffic) && v.err == nil; i++ {
		r := new(traffic[i].Record)
		for _, value := range traffic[i].Values {
			r.Values = append(r.Values, float64(value))
		}
		var pdu []byte
		direction := capture.ToServer
		if r.Reply {
			direction, pdu = capture.ToClient, modbus.AppendReply(nil, r, requests[r.Exchange])
		} else {
			requests[r.Exchange], pdu = r, modbus.AppendRequest(nil, r)
		}
		const firstDynamicPort = 49152
		// Wireshark knows Modbus by its port, whichever the device really has.
		client, device := endpoint(r.Client, cmp.Or(r.Origin.ClientPort, firstDynamicPort)), endpoint(r.Device.Addr, modbus.Port)
		v.fail(w.Write(r.Time, client, device, direction, modbus.AppendFrame(nil, uint16(r.Exchange), r.Device.Unit, pdu)))
	}
	return pcap.Bytes()
}

// endpoint gives a serial device, which has no address, that of 0.0.0.0.
func endpoint(ip netip.Addr, port uint16) netip.AddrPort {
	return netip.AddrPortFrom(cmp.Or(ip, netip.IPv4Unspecified()), port)
}

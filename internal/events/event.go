// Package events tells people and SIEMs what was judged: as Suricata's EVE
// JSON lines, and as text.
package events

import (
	"net/netip"

	"icsdqn/policy"
	"icsdqn/record"
)

// An Event is a Record and its verdict.
type Event struct {
	Record  *record.Record
	Verdict policy.Verdict
	// File is where the Record was read from, and is nil for live traffic.
	File *File
	// Suppressed is how many alerts a rate limit left out just before this one.
	Suppressed uint64
}

// A File is an input of recorded traffic.
type File struct {
	Name string
	// Capture is set if Records count frames, and not a dataset's rows.
	Capture bool
}

// action is what became of a flagged message, in Suricata's words.
func (e *Event) action() string {
	if e.Verdict.Block {
		return "blocked"
	}
	return "allowed"
}

// ends returns who sent the message and who it was for. An address that the
// source does not name is 0.0.0.0, which a SIEM's schema accepts.
func (e *Event) ends() (from, to netip.AddrPort) {
	end := func(addr netip.Addr, port uint16) netip.AddrPort {
		if !addr.IsValid() {
			addr = netip.IPv4Unspecified()
		}
		return netip.AddrPortFrom(addr.WithZone(""), port)
	}
	r := e.Record
	client, device := end(r.Client, r.Origin.ClientPort), end(r.Device.Addr, r.Origin.DevicePort)
	if r.Reply {
		return device, client
	}
	return client, device
}

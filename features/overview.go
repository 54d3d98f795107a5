package features

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"icsdqn/record"
)

// An Overview counts what a profile holds.
type Overview struct {
	Observed time.Duration `json:"observed_ns"`
	// Thorough is set if the baseline is mature, and spans a daily cycle.
	Thorough        bool  `json:"thorough"`
	ReadingsSettled bool  `json:"readings_settled"`
	Clients         int   `json:"clients"`
	Devices         int   `json:"devices"`
	Operations      int   `json:"operations"`
	Written         Tally `json:"written"`
	Read            Tally `json:"read"`
}

// A Tally counts points.
type Tally struct {
	ByKind [kindCount]int `json:"by_kind"`
	// Settled counts the points that moved enough to be judged by habit.
	Settled int `json:"settled"`
}

// Overview returns the profile's counts.
func (p *Profile) Overview() Overview {
	o := Overview{Observed: p.Observed, Thorough: p.Mature() && p.Spanned >= 23*time.Hour, ReadingsSettled: p.ReadingsSettled()}
	clients, devices := map[netip.Addr]bool{}, map[record.Device]bool{}
	for _, c := range p.Conversations {
		clients[c.Client], devices[c.Device] = true, true
		o.Operations += len(c.Operations)
	}
	o.Clients, o.Devices = len(clients), len(devices)
	for _, b := range p.Blocks {
		tally := &o.Read
		if b.Written {
			tally = &o.Written
		}
		for _, point := range b.Points {
			tally.ByKind[point.Kind]++
			if point.Habits != nil {
				tally.Settled++
			}
		}
	}
	return o
}

func (t Tally) String() string {
	var kinds []string
	for kind, count := range t.ByKind {
		if count > 0 {
			kinds = append(kinds, fmt.Sprintf("%d %s", count, Kind(kind)))
		}
	}
	if len(kinds) == 0 {
		return "no points"
	}
	return fmt.Sprintf("points: %s; %d moved enough to be judged by habit as well as by limits", strings.Join(kinds, ", "), t.Settled)
}

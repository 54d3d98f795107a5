package control

import (
	"encoding/json"
	"math"

	"icsdqn/internal/alerts"
	"icsdqn/record"
)

// The routes about alerts.
var (
	ListAlerts = Read[AlertQuery, AlertList]("/alerts")
	GetAlert   = Read[ID, AlertDetail]("/alert")
)

// An AlertQuery asks for alert groups.
type AlertQuery struct {
	alerts.Filter
	Page
}

// An AlertList is one page of groups, the latest alert first.
type AlertList struct {
	Items []alerts.Group `json:"items"`
	Total alerts.Totals  `json:"total"`
}

// An AlertDetail is one group, and the traffic around its first alert.
type AlertDetail struct {
	alerts.Group
	// Traffic is what the client and the device exchanged, in order. It is only
	// the group's own samples if the pool no longer has that time.
	Traffic []Message `json:"traffic"`
	// Seen is the values that the point at fault took in learning, if there is one.
	Seen *Range `json:"seen,omitempty"`
	// Learned is the ranges that the point at fault may now take: its limits,
	// then what verdicts have approved.
	Learned []Range `json:"learned,omitempty"`
}

// A Message is a Record, in a form that JSON can hold.
type Message struct {
	record.Record
	Values []Number `json:"values"`
	// What says who sent what.
	What string `json:"what"`
	// Flagged is set if it raised any alert, and InGroup if that is this group's.
	Flagged bool `json:"flagged"`
	InGroup bool `json:"in_group"`
	// Value is that of the point at fault, if the message carries it.
	Value *Number `json:"value,omitempty"`
}

// A Range includes both its ends.
type Range struct {
	Low  Number `json:"low"`
	High Number `json:"high"`
}

// A Number is a value from the wire. JSON has null for one that is not finite.
type Number float64

// MarshalJSON writes the number, or null.
func (n Number) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(n)) || math.IsInf(float64(n), 0) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n))
}

// UnmarshalJSON reads null as NaN.
func (n *Number) UnmarshalJSON(text []byte) error {
	*n = Number(math.NaN())
	return json.Unmarshal(text, (*float64)(n))
}

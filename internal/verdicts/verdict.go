// Package verdicts keeps what operators have said about traffic, together with
// that traffic, which is all that the gateway ever learns from once it judges.
package verdicts

import (
	"fmt"
	"net/netip"
	"time"

	"icsdqn/record"
	"icsdqn/statemonitor"
)

// A Verdict is a person's word on some traffic.
type Verdict struct {
	ID    uint64    `json:"id"`
	Time  time.Time `json:"time"`
	User  string    `json:"user"`
	Label Label     `json:"label"`
	Note  string    `json:"note,omitempty"`
	State State     `json:"state"`
	// Key is its giver's name for it, if it has one.
	Key string `json:"key,omitempty"`

	Selection Selection `json:"selection"`
	// Kind is the signature of what was alerted on, or Missed.
	Kind string `json:"kind"`
	// Messages is how many it covers, and Groups the alert groups that it closed.
	Messages int      `json:"messages"`
	Groups   []uint64 `json:"groups,omitempty"`
	// Arm is how the traffic departs from what the arm's monitor allowed.
	Arm []statemonitor.Departure `json:"arm,omitempty"`
}

// Summary says in a few words what the verdict is on.
func (v *Verdict) Summary() string {
	on := v.Selection.From.Format(time.RFC3339) + " to " + v.Selection.To.Format(time.RFC3339)
	if s := &v.Selection; s.Group != 0 {
		on = fmt.Sprintf("alert group %d (%s)", s.Group, v.Kind)
	} else if s.Window != 0 {
		on = fmt.Sprintf("change window %d", s.Window)
	}
	return fmt.Sprintf("%s: %s, messages: %d", v.Label, on, v.Messages)
}

// Missed is the Kind of a verdict on traffic that was not picked for its alerts.
const Missed = "missed"

// A Label is what a verdict says.
type Label string

// The labels.
const (
	Normal Label = "normal"
	Attack Label = "attack"
)

// ForRecords returns the label that the covered Records carry.
func (l Label) ForRecords() record.Label {
	return map[Label]record.Label{Normal: record.Normal, Attack: record.Attack}[l]
}

// A State says whether a verdict is in force.
type State string

// The states. Only a standing verdict is learned from.
const (
	Standing  State = "standing"
	Withdrawn State = "withdrawn"
	Suspended State = "suspended" // by a rollback to a checkpoint from before it
)

// A Selection names traffic: an alert group, a change window, or a time range.
// The other fields narrow it.
type Selection struct {
	Group  uint64    `json:"group,omitempty"`
	Window uint64    `json:"window,omitempty"`
	From   time.Time `json:"from,omitzero"`
	To     time.Time `json:"to,omitzero"`

	Client   netip.Addr `json:"client,omitzero"`
	Device   netip.Addr `json:"device,omitzero"`
	Unit     *uint8     `json:"unit,omitempty"`
	Function *uint8     `json:"function,omitempty"`
	// Address is a point, counted from 0, that the operation writes or reads.
	Address *uint32 `json:"address,omitempty"`
	// Min and Max leave out the messages in which that point, as on the wire,
	// has another value or none.
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`
	// Requests or Replies leaves out the other, and Flagged what raised no alert.
	Requests bool `json:"requests,omitempty"`
	Replies  bool `json:"replies,omitempty"`
	Flagged  bool `json:"flagged,omitempty"`
}

// Concerns reports whether r is between the selected parties and of the
// selected operation, whenever it was sent.
func (s *Selection) Concerns(r *record.Record) bool {
	holds := func(span record.Span) bool { return span.Start <= *s.Address && *s.Address < span.End() }
	return (!s.Client.IsValid() || s.Client == r.Client) && (!s.Device.IsValid() || s.Device == r.Device.Addr) &&
		(s.Unit == nil || *s.Unit == r.Device.Unit) && (s.Function == nil || *s.Function == r.Op.Function) &&
		(s.Address == nil || holds(r.Op.Write) || holds(r.Op.Read))
}

// Covers reports whether a Record that it Concerns is selected.
func (s *Selection) Covers(r *record.Record, flagged bool) bool {
	return !r.Time.Before(s.From) && !r.Time.After(s.To) && (flagged || !s.Flagged) &&
		(s.Requests == s.Replies || s.Replies == r.Reply) && s.admitsValue(r)
}

func (s *Selection) admitsValue(r *record.Record) bool {
	if s.Address == nil || s.Min == nil && s.Max == nil {
		return true
	}
	i := int64(*s.Address) - int64(r.Span().Start)
	return i >= 0 && i < int64(len(r.Values)) && (s.Min == nil || r.Values[i] >= *s.Min) && (s.Max == nil || r.Values[i] <= *s.Max)
}

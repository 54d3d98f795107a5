package control

import (
	"net/netip"
	"strings"
	"time"

	"icsdqn/internal/verdicts"
)

// The routes about verdicts. A verdict is on disk and in force when it is answered.
var (
	PreviewVerdict   = Read[VerdictRequest, Preview]("/verdicts/preview")
	GiveVerdict      = Change[VerdictRequest, Outcome]("/verdicts")
	WithdrawVerdict  = Change[ID, Outcome]("/verdicts/withdraw")
	ReinstateVerdict = Change[ID, Outcome]("/verdicts/reinstate")
	ListVerdicts     = Read[Page, List[Verdict]]("/verdicts")
)

// The routes about change windows. A verdict that selects a window decides it:
// normal approves all its traffic, and attack rejects what was flagged.
var (
	OpenWindow  = Change[WindowRequest, Window]("/windows")
	CloseWindow = Change[ID, Window]("/windows/close")
	ListWindows = Read[Page, List[Window]]("/windows")
)

// A VerdictRequest says what some traffic was.
type VerdictRequest struct {
	Label verdicts.Label `json:"label"`
	verdicts.Selection
	Note string `json:"note,omitempty"`
	// Key makes the request safe to repeat: the verdict that has it already is
	// returned, and no other is given.
	Key string `json:"key,omitempty"`
}

// A Preview is what a verdict would cover.
type Preview struct {
	// Selection has its times filled in. A verdict on it covers what the
	// preview shows, and nothing that has come since.
	Selection verdicts.Selection `json:"selection"`
	Messages  int                `json:"messages"`
	// Flows is the first 100, those with most alerts first.
	Flows List[Flow] `json:"flows"`
	// Groups is the open alert groups that it would close.
	Groups []uint64 `json:"groups"`
	// Warnings say where it would not do what a person may expect.
	Warnings []string `json:"warnings"`
}

// A Flow is the covered traffic of one client, device and operation.
type Flow struct {
	What     string    `json:"what"`
	Messages int       `json:"messages"`
	Flagged  int       `json:"flagged"`
	First    time.Time `json:"first"`
	Last     time.Time `json:"last"`
	// Written and Read are the range of each point, as on the wire.
	Written []Range `json:"written,omitempty"`
	Read    []Range `json:"read,omitempty"`
}

// A Verdict is a stored verdict, and what has become of it.
type Verdict struct {
	verdicts.Verdict
	// Contested is set on a normal verdict that is not applied, because it
	// would let through traffic that has an attack verdict.
	Contested bool `json:"contested,omitempty"`
}

// An Outcome is what a change of the verdicts has done.
type Outcome struct {
	// Verdict is nil for a change window in which there was nothing to judge.
	Verdict *Verdict `json:"verdict,omitempty"`
	// Checkpoint is the number of the one now in use.
	Checkpoint uint64   `json:"checkpoint,omitempty"`
	Warnings   []string `json:"warnings"`
	// Pending is set by a hub that has stored the change for a gateway which has not answered yet.
	Pending bool `json:"pending,omitempty"`
}

// A Scope is what a change window is for. All that it names must match.
type Scope struct {
	Client netip.Addr `json:"client,omitzero"`
	Device netip.Addr `json:"device,omitzero"`
	// Arm stands for the EtherCAT segment, and for commands to the arm.
	Arm bool `json:"arm,omitempty"`
}

func (s Scope) String() string {
	var parts []string
	if s.Client.IsValid() {
		parts = append(parts, "client "+s.Client.String())
	}
	if s.Device.IsValid() {
		parts = append(parts, "device "+s.Device.String())
	}
	if s.Arm {
		parts = append(parts, "the arm")
	}
	return strings.Join(parts, " with ")
}

// A WindowRequest opens a change window now.
type WindowRequest struct {
	Scope
	Duration time.Duration `json:"duration_ns"`
	Note     string        `json:"note,omitempty"`
}

// A Window is a time in which some traffic is monitored and not blocked.
type Window struct {
	ID uint64 `json:"id"`
	Scope
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	User  string    `json:"user"`
	Note  string    `json:"note,omitempty"`
	// Decision is empty until the traffic is approved or rejected. Verdict is
	// what did that, or 0 if there was nothing to judge.
	Decision verdicts.Label `json:"decision,omitempty"`
	Verdict  uint64         `json:"verdict,omitempty"`
}

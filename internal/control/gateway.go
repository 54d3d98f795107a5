package control

import (
	"cmp"
	"math"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/internal/alerts"
	"icsdqn/internal/capture"
	"icsdqn/internal/proxy"
	"icsdqn/policy"
	"icsdqn/replay"
)

// The routes about the gateway as a whole.
var (
	GetStatus   = Read[None, Status]("/status")
	GetActivity = Read[None, Activity]("/activity")
	// SetMode trains first if it leaves learn mode, which takes some seconds.
	SetMode   = Change[ModeChange, Status]("/mode")
	ListAudit = Read[Page, List[AuditEntry]]("/audit")
	// NoteAccount puts a change of the console's accounts in the audit log.
	NoteAccount = Change[AccountChange, None]("/audit/account")
)

// Status is a gateway's state at one moment.
type Status struct {
	Mode policy.Mode `json:"mode"`
	// ConfiguredMode is the one in the settings, which a change of mode outranks.
	ConfiguredMode policy.Mode `json:"configured_mode"`
	Started        time.Time   `json:"started"`
	// Troubles is what is wrong now, and what was found damaged in this run.
	Troubles []string `json:"troubles"`

	Counts
	Devices []proxy.DeviceHealth `json:"devices"`
	Passive []capture.TapHealth  `json:"passive,omitempty"`
	// OpenAlerts have no verdict yet. DroppedAlerts came too fast to be grouped.
	OpenAlerts    alerts.Totals `json:"open_alerts"`
	DroppedAlerts uint64        `json:"dropped_alerts"`
	// Windows is the change windows that are open or await a decision.
	Windows []Window `json:"windows"`

	// Checkpoint is the one in use, and is nil before the first. Its number is
	// 0 while it cannot be stored.
	Checkpoint *checkpoints.Lineage `json:"checkpoint,omitempty"`
	Readiness  Readiness            `json:"readiness"`
	Learner    Learner              `json:"learner"`
	Pool       replay.Status        `json:"pool"`
}

// Counts is what a gateway has seen since it started.
type Counts struct {
	Messages uint64 `json:"messages"`
	Flagged  uint64 `json:"flagged"`
	Blocked  uint64 `json:"blocked"`
}

// Readiness is what to know before enforcing.
type Readiness struct {
	// FalseAlarms says what the model flagged of traffic held out of its training.
	FalseAlarms string `json:"false_alarms,omitempty"`
	// Doubts are the reasons to learn for longer.
	Doubts          []string `json:"doubts,omitempty"`
	AlwaysPassRules int      `json:"always_pass_rules"`
}

// Activity is the traffic of each minute of this run's last day, oldest first.
type Activity struct {
	Minutes []Minute `json:"minutes"`
	// Recent is the last quarter of an hour, in steps of a few seconds.
	Recent []Minute `json:"recent"`
}

// A Minute is the traffic up to a time.
type Minute struct {
	End time.Time `json:"end"`
	Counts
}

// A ModeChange asks for a mode.
type ModeChange struct {
	Mode policy.Mode `json:"mode"`
}

// An AuditEntry is one change that someone made.
type AuditEntry struct {
	Time time.Time `json:"time"`
	User string    `json:"user"`
	// Action is the command, such as "verdict" or "rollback".
	Action string `json:"action"`
	// ID is that of the verdict, change window or checkpoint.
	ID     uint64 `json:"id,omitempty"`
	Detail string `json:"detail"`
}

// An AccountChange has no Role if the account was removed.
type AccountChange struct {
	Name string `json:"name"`
	Role string `json:"role,omitempty"`
}

// A Page asks for part of a list, which starts with the newest.
type Page struct {
	Offset uint `json:"offset,omitempty"`
	// Limit is 50 if it is 0, and at most 1,000.
	Limit uint `json:"limit,omitempty"`
}

// Bounds returns the offset and the limit that apply.
func (p Page) Bounds() (offset, limit int) {
	return int(min(p.Offset, math.MaxInt32)), int(min(cmp.Or(p.Limit, 50), 1000))
}

// A List is one Page of items.
type List[T any] struct {
	Items []T `json:"items"`
	// Total counts the items of all pages.
	Total int `json:"total"`
}

// Paged returns one page of all the items.
func Paged[T any](all []T, p Page) List[T] {
	offset, limit := p.Bounds()
	return List[T]{append([]T{}, all[min(offset, len(all)):min(offset+limit, len(all))]...), len(all)}
}

// An ID names a group, a verdict, a change window or a checkpoint.
type ID struct {
	ID uint64 `json:"id"`
}

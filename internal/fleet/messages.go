package fleet

import (
	"time"

	"icsdqn/internal/alerts"
	"icsdqn/internal/control"
	"icsdqn/policy"
)

// Health is a gateway's state, which it publishes every period.
type Health struct {
	Time     time.Time   `json:"time"`
	Mode     policy.Mode `json:"mode"`
	Troubles []string    `json:"troubles,omitempty"`
	control.Counts
	Checkpoint uint64 `json:"checkpoint,omitempty"`
	// Queued is how many messages wait on its disk.
	Queued int `json:"queued,omitempty"`
	// Offer is what it made of the hub's latest network.
	Offer Outcome `json:"offer,omitzero"`
}

// An Outcome is a gateway's decision on an Offer. One that could not be read has no Number.
type Outcome struct {
	Number  uint64 `json:"number,omitempty"`
	Adopted bool   `json:"adopted"`
	Reason  string `json:"reason"`
}

// MaxAlerts is how many of its open groups a gateway publishes.
const MaxAlerts = 200

// Alerts is a gateway's open alert groups, the latest first.
type Alerts struct {
	Time   time.Time      `json:"time"`
	Groups []alerts.Group `json:"groups"`
	Total  alerts.Totals  `json:"total"`
}

// A Baseline is a sample of the states that a gateway's network was trained on.
type Baseline struct {
	Time     time.Time       `json:"time"`
	Examples policy.Examples `json:"examples"`
}

// MaxLesson bounds a sealed Lesson or Receipt.
const MaxLesson = 256 << 10

// A Lesson is the labelled states of one verdict. Without any, it takes back
// the earlier Lesson with its Key.
type Lesson struct {
	Time     time.Time       `json:"time"`
	Key      string          `json:"key"`
	Examples policy.Examples `json:"examples,omitzero"`
}

// An Order is something that the hub asks of a gateway: one of three things.
type Order struct {
	ID   string `json:"id"`
	User string `json:"user,omitempty"`

	Verdict  *control.VerdictRequest `json:"verdict,omitempty"`
	Withdraw uint64                  `json:"withdraw,omitempty"`
	// Reshare is sent by a hub that has nothing of what was shared before.
	Reshare bool `json:"reshare,omitempty"`
}

// A Receipt tells what became of an Order about a verdict.
type Receipt struct {
	Order   string          `json:"order"`
	Outcome control.Outcome `json:"outcome,omitzero"`
	Refusal string          `json:"refusal,omitempty"`
}

// An Offer is a network that the hub has trained on the fleet's experience.
type Offer struct {
	Number uint64 `json:"number"`
	// Time is later in each, so an old one cannot be offered again.
	Time time.Time `json:"time"`
	// Basis is a digest of the experience, and the counts say how much that was.
	Basis    string `json:"basis"`
	Gateways int    `json:"gateways"`
	Verdicts int    `json:"verdicts"`
	// Attempt counts the networks trained on that Basis, from 1.
	Attempt int `json:"attempt"`

	Network []byte `json:"network"`
	// Lessons keeps a gateway's own learner from unlearning what the fleet knows.
	Lessons policy.Examples `json:"lessons"`
}

// A Question is a read of a gateway's control API.
type Question struct {
	// ID is the last token of the Answer's subject.
	ID string `json:"id"`
	// Target is a path and a query.
	Target string `json:"target"`
}

// An Answer is the API's response to a Question.
type Answer struct {
	Status int    `json:"status"`
	Body   string `json:"body"`
}

package control

import (
	"time"

	"icsdqn/policy"
)

// The routes for a review before enforcing. All need a checkpoint.
var (
	// GetRehearsal judges the latest traffic again, as enforce mode would now.
	GetRehearsal = Read[None, Rehearsal]("/rehearsal")
	GetProposal  = Read[None, Proposal]("/proposal")
	// GetTraining tells how the checkpoint in use was made, without reading the disk.
	GetTraining = Read[None, policy.Training]("/training")
)

// A Rehearsal is what enforce mode makes of traffic that came after learning.
type Rehearsal struct {
	Duration time.Duration `json:"duration_ns"`
	Messages int           `json:"messages"`
	Blocked  int           `json:"blocked"`
	// PerDay is the rate of Blocked, and is nil if Duration is too short to tell.
	PerDay *int `json:"per_day,omitempty"`
	// Kinds is the 50 that would be blocked most.
	Kinds []BlockedKind `json:"kinds"`
}

// A BlockedKind is messages that are alike, described by the first.
type BlockedKind struct {
	Signature string `json:"signature"`
	What      string `json:"what"`
	Reason    string `json:"reason"`
	Count     int    `json:"count"`
}

// A Proposal is the rules that the learned traffic kept to.
type Proposal struct {
	// Rules is the text of a file of rules.
	Rules string `json:"rules"`
}

package control

import (
	"time"

	"icsdqn/agent"
	"icsdqn/checkpoints"
	"icsdqn/internal/learner"
	"icsdqn/policy"
)

// The routes about checkpoints and the learner.
var (
	ListCheckpoints = Read[Page, List[checkpoints.Entry]]("/checkpoints")
	// GetCheckpoint and ExportCheckpoint take an ID of 0 for the newest.
	GetCheckpoint    = Read[ID, CheckpointDetail]("/checkpoint")
	ExportCheckpoint = Read[ID, CheckpointFile]("/checkpoint/export")
	ImportCheckpoint = Change[CheckpointFile, Switch]("/checkpoints/import")
	RollBack         = Change[ID, Switch]("/checkpoints/rollback")
	PinCheckpoint    = Change[Pin, checkpoints.Entry]("/checkpoints/pin")
	ListDecisions    = Read[Page, List[Decision]]("/decisions")
)

// A CheckpointDetail is all there is to tell of a checkpoint.
type CheckpointDetail struct {
	checkpoints.Entry
	InUse  bool `json:"in_use"`
	HasArm bool `json:"has_arm"`
	// Training is how its root was made, with the curves of reward and loss.
	Training policy.Training `json:"training"`
}

// A CheckpointFile is a checkpoint as checkpoints.Decode reads it.
type CheckpointFile struct {
	// Name says where it came from.
	Name string `json:"name"`
	File []byte `json:"file"`
}

// A Switch is what a rollback or an import has done.
type Switch struct {
	Checkpoint checkpoints.Lineage `json:"checkpoint"`
	// The verdicts that a rollback has suspended, and put back in force.
	Suspended  []uint64 `json:"suspended,omitempty"`
	Reinstated []uint64 `json:"reinstated,omitempty"`
}

// A Pin keeps a checkpoint however old it gets, or ends that.
type Pin struct {
	ID     uint64 `json:"id"`
	Pinned bool   `json:"pinned"`
}

// Learner is what the background learner is doing.
type Learner struct {
	// Stage is empty while it rests.
	Stage string `json:"stage,omitempty"`
	Done  int    `json:"done,omitempty"`
	Total int    `json:"total,omitempty"`
	// CPU is the share of one core that it may use.
	CPU float64 `json:"cpu"`
	// Last is its latest decision, without the curve.
	Last *Decision `json:"last,omitempty"`
}

// A Decision is what became of one of the learner's candidates.
type Decision struct {
	Time time.Time `json:"time"`
	// From is the checkpoint that it started from, and Checkpoint the one that
	// it became, if it was accepted.
	From       uint64   `json:"from"`
	Checkpoint uint64   `json:"checkpoint,omitempty"`
	Verdicts   []uint64 `json:"verdicts"`
	// Source is where the network came from, unless it was trained here.
	Source string `json:"source,omitempty"`
	learner.Decision
	Curve []agent.Round `json:"curve,omitempty"`
}

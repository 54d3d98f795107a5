package checkpoints

import "time"

const lineageSection = "lineage"

// Lineage is a checkpoint's place in one gateway's history.
type Lineage struct {
	Number uint64 `json:"number"`
	// Parent is the checkpoint that this was made from, or 0. Root is its
	// earliest ancestor, or itself.
	Parent uint64    `json:"parent,omitempty"`
	Root   uint64    `json:"root"`
	Time   time.Time `json:"time"`
	Cause  Cause     `json:"cause"`
	Note   string    `json:"note,omitempty"`

	// Verdicts is those that stood. Contested is the ones among them that were
	// not applied, and Taught those that the network has trained on.
	Verdicts  []uint64 `json:"verdicts,omitempty"`
	Contested []uint64 `json:"contested,omitempty"`
	Taught    []uint64 `json:"taught,omitempty"`
	// Figures is nil until the learner has tried the network.
	Figures *Figures `json:"figures,omitempty"`

	// Site is the ID of the gateway's pool.
	Site string `json:"site"`
	// Source is the digest of the model file that the gateway last took in, by
	// which it knows a new one.
	Source string `json:"source,omitempty"`
}

// A Cause is why a checkpoint was made.
type Cause string

// The causes.
const (
	Learned    Cause = "learned"  // in learn mode
	Imported   Cause = "imported" // from a file
	Amended    Cause = "amended"  // the verdicts changed
	Improved   Cause = "improved" // the learner's candidate was accepted
	RolledBack Cause = "rollback"
)

// Figures are a network's results on the guard set.
type Figures struct {
	Threshold      float32            `json:"threshold"`
	FalseAlarmRate float64            `json:"false_alarm_rate"`
	Recall         map[string]float64 `json:"recall"`
}

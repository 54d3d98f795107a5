package learner

import (
	"math"
	"slices"
	"time"

	"icsdqn/agent"
	"icsdqn/features"
	"icsdqn/policy"
	"icsdqn/record"
)

// A Trial is the verdicts on normal traffic that was held out of training.
type Trial struct {
	duration time.Duration
	byRule   int
	tabular  bool
	scores   []float32 // of the Records that no rule flagged, descending
}

const (
	// minThreshold keeps a quiet site from spending its budget on Records
	// that the network is unsure of. It stands for odds of three to one.
	minThreshold = 0.5
	// Nothing is blocked in a table, so there a doubt is worth an alert.
	minRowThreshold = -0.9
	// With few Records to go by, the network must be surer.
	unprovenThreshold = 0.8
	// maxFlagged is the share of a table's normal rows that no budget goes beyond.
	maxFlagged = 0.01
)

func runTrial(profile *features.Profile, network *agent.Network, windows []record.Window) *Trial {
	t := &Trial{duration: features.Duration(windows)}
	model := &policy.Model{Profile: profile, Network: network, Threshold: math.MaxFloat32}
	for _, w := range windows {
		engine := policy.NewEngine(model, policy.Monitor)
		for i := range w.Records {
			t.tabular = w.Records[i].IsRow()
			switch verdict := engine.Judge(&w.Records[i]); {
			case w.Labels[i] != record.Normal:
			case verdict.Alert:
				t.byRule++
			default:
				t.scores = append(t.scores, verdict.Score)
			}
		}
	}
	slices.Sort(t.scores)
	slices.Reverse(t.scores)
	return t
}

// Threshold returns the lowest threshold at which the trial stays within a
// budget of falsely flagged Records a day. What the rules flag counts against
// it, but takes no more than half: silencing the network would not help there.
func (t *Trial) Threshold(budget float64) float32 {
	allowed := budget * t.duration.Hours() / 24
	allowed -= min(float64(t.byRule), allowed/2)
	threshold := float32(minThreshold)
	if allowed < 3 {
		threshold = unprovenThreshold
	}
	if t.tabular { // a budget made for traffic would allow every row of an hourly table
		if allowed = min(allowed, maxFlagged*float64(len(t.scores))); allowed >= 3 {
			threshold = minRowThreshold
		}
	}
	if allowed < float64(len(t.scores)) {
		threshold = max(threshold, t.scores[int(allowed)])
	}
	return threshold
}

func (t *Trial) outcome(threshold float32) policy.HeldOut {
	byDQN := slices.IndexFunc(t.scores, func(score float32) bool { return score <= threshold })
	return policy.HeldOut{Duration: t.duration, Records: t.byRule + len(t.scores), ByRule: t.byRule, ByDQN: max(byDQN, 0)}
}

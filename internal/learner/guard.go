package learner

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"icsdqn/agent"
	"icsdqn/policy"
)

// A Decision says whether a candidate may replace its parent, and why.
type Decision struct {
	Accepted  bool    `json:"accepted"`
	Reason    string  `json:"reason"`
	Parent    Figures `json:"parent"`
	Candidate Figures `json:"candidate"`
}

// Figures are a network's results on the guard set, which it never trains on.
type Figures struct {
	Threshold float32 `json:"threshold"`
	// FalseAlarmRate is a share of the normal Records.
	FalseAlarmRate float64 `json:"false_alarm_rate"`
	// Recall is by kind of attack.
	Recall map[string]float64 `json:"recall"`
}

// Two trainings never agree on every doubtful Record. A kind's recall may be
// this much lower, or lower by this many Records or verdicts, and count as no worse.
const (
	recallTolerance  = 0.01
	recordsTolerance = 1.5
)

// Try reports whether a network from elsewhere may replace the model's, and
// returns the model that it would make.
func Try(model *policy.Model, memory *policy.Memory, lessons []Lesson, network *agent.Network) (*policy.Model, Decision) {
	if memory == nil || network.Inputs() != model.Network.Inputs() {
		return nil, Decision{Reason: "the network does not fit this model's state, or the model has no guard set"}
	}
	var guard experience
	guard.addAll(&memory.Guard)
	for _, l := range lessons {
		examples := l.Examples(model.Profile, rand.New(rand.NewPCG(l.ID, 0)))
		guard.addAll(&examples)
	}
	candidate := *model
	candidate.Network = network
	return &candidate, guard.try(model, &candidate, memory.Threshold)
}

// try gives the candidate the lowest threshold at which it raises no more
// false alarms than its parent, and then compares what each catches.
func (e *experience) try(parent, candidate *policy.Model, leastThreshold float32) Decision {
	if len(e.Attack) == 0 {
		return Decision{Reason: "the baseline was too short to leave a guard set"}
	}
	scores := e.scores(candidate.Network)
	d := Decision{Parent: e.figures(e.scores(parent.Network), parent.Threshold)}
	candidate.Threshold = e.thresholdFor(scores, d.Parent.FalseAlarmRate, leastThreshold)
	d.Candidate = e.figures(scores, candidate.Threshold)

	totals := e.totals(func(int) bool { return true })
	for _, kind := range slices.Sorted(maps.Keys(d.Parent.Recall)) {
		before, after := d.Parent.Recall[kind], d.Candidate.Recall[kind]
		if before-after > max(recallTolerance, recordsTolerance/totals[kind]) {
			d.Reason = fmt.Sprintf("it would catch %.1f%% of %q, down from %.1f%%", 100*after, kind, 100*before)
			return d
		}
	}
	d.Accepted, d.Reason = true, "no worse on the guard set, for false alarms and for every kind of attack"
	return d
}

// totals sums the weights of the rows that count, by kind.
func (e *experience) totals(counts func(row int) bool) map[string]float64 {
	totals := map[string]float64{}
	for row, kind := range e.kinds {
		if counts(row) {
			totals[kind] += float64(e.Weights[row])
		}
	}
	return totals
}

func (e *experience) figures(scores []float32, threshold float32) Figures {
	f := Figures{Threshold: threshold, Recall: map[string]float64{}}
	flagged := e.totals(func(row int) bool { return scores[row] > threshold })
	for kind, total := range e.totals(func(int) bool { return true }) {
		if kind == "" {
			f.FalseAlarmRate = flagged[kind] / total
		} else {
			f.Recall[kind] = flagged[kind] / total
		}
	}
	return f
}

func (e *experience) thresholdFor(scores []float32, falseAlarmRate float64, least float32) float32 {
	var normal []int
	var total float64
	for row, attack := range e.Attack {
		if !attack {
			normal, total = append(normal, row), total+float64(e.Weights[row])
		}
	}
	slices.SortFunc(normal, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	allowed := falseAlarmRate * total * (1 + 1e-9) // so that rounding cannot cost a row
	for _, row := range normal {
		if allowed -= float64(e.Weights[row]); allowed < 0 {
			return max(scores[row], least)
		}
	}
	return least
}

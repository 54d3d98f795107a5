package eval

import (
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"icsdqn/agent"
	"icsdqn/classifier"
	"icsdqn/features"
	"icsdqn/internal/dataset"
	"icsdqn/policy"
	"icsdqn/record"
)

// A Result is the figures of the whole verdict, rules included.
type Result struct {
	Metrics
	RecallByCategory map[string]float64 `json:"recall_by_category"`
	RecallByAttack   map[int]float64    `json:"recall_by_attack"`
	AUC              float64            `json:"auc"`
	Baselines        Baselines          `json:"baselines"`
	ClassFigures

	// Operations is nil for a random split, which tests no stretch of time.
	*Operations
	Paper *PaperFigures `json:"paper,omitempty"`

	Table      *dataset.Table   `json:"table,omitempty"`
	Network    agent.Design     `json:"network"`
	Search     agent.Candidates `json:"search,omitempty"`
	Split      Split            `json:"split"`
	NormalOnly bool             `json:"normal_only"`
	Withheld   string           `json:"withheld,omitempty"`
	Seed       uint64           `json:"seed"`
	Threshold  float32          `json:"threshold"`

	trial *trial
}

// Baselines are what can be had without the network.
type Baselines struct {
	AlwaysNormal Metrics `json:"always_normal"`
	RulesAlone   Metrics `json:"rules_alone"`
}

// Operations are the figures that an operator would live with.
type Operations struct {
	Episodes Episodes `json:"episodes"`
	// FalseAlarmsPerDay counts falsely flagged Records.
	FalseAlarmsPerDay float64 `json:"false_alarms_per_day"`
	Strict            Strict  `json:"strict_budget"`
}

// Episodes are runs of one attack with no gap over episodeGap, or in adjacent
// rows of a table. One is found if any of its Records is flagged.
type Episodes struct {
	Total int     `json:"total"`
	Found int     `json:"found"`
	Share float64 `json:"share_found"`
	// Delays run from a found episode's first Record to its first alert.
	AtOnce      int     `json:"found_at_first_record"`
	MeanDelay   float64 `json:"mean_delay_seconds"`
	MedianDelay float64 `json:"median_delay_seconds"`
	MaxDelay    float64 `json:"max_delay_seconds"`
}

// Strict is what is left under a tight budget. Its threshold, like the usual
// one, is set without the test part, so the budget may be missed.
type Strict struct {
	Budget            float64 `json:"budget_per_day"`
	Recall            float64 `json:"recall"`
	FalseAlarmsPerDay float64 `json:"false_alarms_per_day"`
}

const (
	episodeGap   = 30 * time.Second
	strictBudget = 10
)

func (t *trial) result(s Settings) *Result {
	r := &Result{
		Metrics:          measure(t.rows, alerted),
		RecallByCategory: recallBy(t, category),
		RecallByAttack:   recallBy(t, func(a dataset.Attack) int { return a.Number }),
		AUC:              sweep(t.rows).area(),
		Baselines:        Baselines{AlwaysNormal: measure(t.rows, never), RulesAlone: measure(t.rows, byRule)},
		Table:            t.table,
		Network:          t.trained.Model.Network.Design(),
		Search:           t.trained.Training.Search,
		Split:            s.Split,
		NormalOnly:       s.NormalOnly,
		Withheld:         s.Withhold,
		Seed:             s.Learner.Agent.Seed,
		Threshold:        t.trained.Model.Threshold,
		trial:            t,
	}
	r.ClassFigures = classFigures([]string{classifier.Normal, dataset.PlainAttack},
		agent.Confusion{{float64(r.TN), float64(r.FP)}, {float64(r.FN), float64(r.TP)}})
	if s.Split == ByTime {
		span := policy.HeldOut{Duration: features.Duration([]record.Window{t.test.Window})}
		threshold := float64(t.trained.Trial.Threshold(strictBudget))
		strict := measure(t.rows, func(j judged) bool { return j.suspicion > threshold })
		r.Operations = &Operations{
			Episodes:          summarize(t.episodes()),
			FalseAlarmsPerDay: span.PerDay(r.FP),
			Strict:            Strict{Budget: strictBudget, Recall: strict.Recall, FalseAlarmsPerDay: span.PerDay(strict.FP)},
		}
	}
	return r
}

func category(a dataset.Attack) string { return a.Category }

// recallBy returns the recall for each key but the zero one.
func recallBy[K comparable](t *trial, key func(dataset.Attack) K) map[K]float64 {
	groups := map[K][]judged{}
	for _, j := range t.rows {
		if k := key(t.test.Attacks[j.row]); j.attack && k != *new(K) {
			groups[k] = append(groups[k], j)
		}
	}
	recall := map[K]float64{}
	for k, rows := range groups {
		recall[k] = measure(rows, alerted).Recall
	}
	return recall
}

type episode struct {
	start, end time.Time
	found      time.Time // zero if never
}

func (t *trial) episodes() []*episode {
	var all []*episode
	open := map[dataset.Attack]*episode{}
	for _, j := range t.rows {
		if !j.attack {
			continue
		}
		now, attack := t.test.Records[j.row].Time, t.test.Attacks[j.row]
		e := open[attack]
		// A table's rows may be hours apart.
		follows := e != nil && t.test.Table != nil && e.end.Equal(t.test.Records[j.row-1].Time)
		if e == nil || now.Sub(e.end) > episodeGap && !follows {
			e = &episode{start: now}
			open[attack], all = e, append(all, e)
		}
		if e.end = now; j.alert && e.found.IsZero() {
			e.found = now
		}
	}
	return all
}

func summarize(episodes []*episode) Episodes {
	s := Episodes{Total: len(episodes)}
	var delays []float64
	for _, e := range episodes {
		if !e.found.IsZero() {
			delays = append(delays, e.found.Sub(e.start).Seconds())
		}
		if e.found.Equal(e.start) {
			s.AtOnce++
		}
	}
	if s.Found, s.Share = len(delays), ratio(len(delays), len(episodes)); s.Found > 0 {
		slices.Sort(delays)
		s.MeanDelay, s.MedianDelay, s.MaxDelay = stat.Mean(delays, nil), delays[s.Found/2], delays[s.Found-1]
	}
	return s
}

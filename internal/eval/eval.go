// Package eval trains on one part of a labelled dataset and measures the
// gateway's verdicts on another.
package eval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"icsdqn/internal/dataset"
	"icsdqn/internal/learner"
	"icsdqn/policy"
	"icsdqn/record"
)

// Settings control Run.
type Settings struct {
	Split Split
	// Test, if not nil, is tested on in place of a part of the dataset.
	Test *dataset.Dataset
	// NormalOnly leaves all attacks out of training, and Withhold one category.
	NormalOnly bool
	Withhold   string
	Learner    learner.Settings
	// WrongVerdicts is the share of them that RunContinual's operator gets wrong.
	WrongVerdicts float64
}

// A Split is a way to part a dataset.
type Split string

// The splits.
const (
	ByTime  Split = "time"    // train on the first 80%, test on the rest
	Shuffle Split = "shuffle" // test on a random 20%
	Paper   Split = "paper"   // the ICSDQN paper's protocol
)

// Splits lists the splits.
var Splits = []Split{ByTime, Shuffle, Paper}

// Progress is told how far a stage of the work is. It must be safe for
// concurrent use.
type Progress func(stage string, done, total int)

// Run trains and tests.
func Run(ctx context.Context, data *dataset.Dataset, s Settings, progress Progress) (*Result, error) {
	if err := s.resolve(data); err != nil {
		return nil, err
	}
	if s.Split == Paper {
		if data.Table != nil {
			return nil, errors.New("--split paper is the gas pipeline's protocol; for the other papers', add --classifier")
		}
		return runPaper(ctx, data, s, progress)
	}

	rows := len(data.Records)
	trainingRows := rows * 4 / 5
	var e experiment
	switch {
	case s.Test != nil:
		e = experiment{training: data, test: s.Test}
	case s.Split == Shuffle:
		e = interleaved(data, s.random(0).Perm(rows), trainingRows)
	default:
		e = experiment{training: data.Slice(0, trainingRows), test: data.Slice(trainingRows, rows)}
	}
	t, err := e.run(ctx, s, progress)
	if err != nil {
		return nil, err
	}
	return t.result(s), nil
}

// resolve checks the settings against the data, and respells Withhold as the
// data does.
func (s *Settings) resolve(data *dataset.Dataset) error {
	tested := data
	if s.Test != nil {
		tested = s.Test
	}
	if !tested.Labelled {
		return errors.New("the test data has no labels to measure against; give a labelled dataset, or use 'train' and 'scan'")
	}
	if s.Withhold == "" {
		return nil
	}
	categories := map[string]bool{}
	for _, attack := range data.Attacks {
		if attack.Category != "" && strings.EqualFold(attack.Category, s.Withhold) {
			s.Withhold = attack.Category
			return nil
		}
		categories[attack.Category] = true
	}
	delete(categories, "")
	return fmt.Errorf("the dataset has no category %q; choose from: %s", s.Withhold, strings.Join(slices.Sorted(maps.Keys(categories)), ", "))
}

func (s *Settings) random(stream int) *rand.Rand {
	return rand.New(rand.NewPCG(s.Learner.Agent.Seed, uint64(stream)))
}

// An experiment is a training set and a test set. Only labelled rows count in
// either; the others are history for the rows after them.
type experiment struct {
	training, test *dataset.Dataset
}

// interleaved trains on the first n rows of order, and tests on the others.
func interleaved(data *dataset.Dataset, order []int, n int) experiment {
	return experiment{training: labelOnly(data, order[:n]), test: labelOnly(data, order[n:])}
}

func labelOnly(data *dataset.Dataset, rows []int) *dataset.Dataset {
	part := *data
	part.Labels = make([]record.Label, len(data.Labels))
	for _, row := range rows {
		part.Labels[row] = data.Labels[row]
	}
	return &part
}

// A trial is a finished experiment.
type trial struct {
	trained *learner.Result
	table   *dataset.Table // of the training data, if that is one
	test    *dataset.Dataset
	rows    []judged // the labelled rows of test
}

type judged struct {
	row    int
	attack bool
	alert  bool
	// suspicion is the score, or infinity where a rule alerted.
	suspicion float64
}

func (e experiment) run(ctx context.Context, s Settings, progress Progress) (*trial, error) {
	training := e.training
	if s.NormalOnly || s.Withhold != "" {
		training = training.Filter(func(row int) bool {
			return training.Labels[row] != record.Attack || !s.NormalOnly && training.Attacks[row].Category != s.Withhold
		})
	}
	trained, err := learner.Train(ctx, []record.Window{training.Window}, s.Learner, progress)
	if err != nil {
		return nil, err
	}

	t := &trial{trained: trained, table: training.Table, test: e.test}
	t.judge(trained.Model)
	if len(t.rows) == 0 {
		return nil, errNothingToTest
	}
	return t, nil
}

func (t *trial) judge(model *policy.Model) {
	engine := policy.NewEngine(model, policy.Enforce)
	for row := range t.test.Records {
		t.add(row, engine.Judge(&t.test.Records[row]))
	}
}

func (t *trial) add(row int, verdict policy.Verdict) {
	label := t.test.Labels[row]
	j := judged{row: row, attack: label == record.Attack, alert: verdict.Alert, suspicion: float64(verdict.Score)}
	if verdict.Source == policy.Rule {
		j.suspicion = math.Inf(1)
	}
	if label != record.Unlabelled {
		t.rows = append(t.rows, j)
	}
}

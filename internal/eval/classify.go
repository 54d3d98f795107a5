package eval

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"icsdqn/agent"
	"icsdqn/classifier"
	"icsdqn/internal/dataset"
	"icsdqn/record"
)

// A Classification is the figures of a plain classifier. Its Metrics count any
// attack class as right for any attack.
type Classification struct {
	Metrics
	RecallByCategory map[string]float64 `json:"recall_by_category"`
	AUC              float64            `json:"auc"`
	ClassFigures

	Table    *dataset.Table   `json:"table"`
	Network  agent.Design     `json:"network"`
	Search   agent.Candidates `json:"search,omitempty"`
	Split    Split            `json:"split"`
	Withheld string           `json:"withheld,omitempty"`
	Seed     uint64           `json:"seed"`

	taught int
	curve  []agent.Round
	trial  *trial
}

// ClassFigures tell the classes apart.
type ClassFigures struct {
	Classes []Class `json:"classes"`
	// Overall is the share of rows given their own class, and the means over the classes.
	Overall agent.Marks `json:"over_classes"`
	// Confusion counts by true class, and then by the class given.
	Confusion agent.Confusion `json:"confusion"`
}

// A Class is one class against all others.
type Class struct {
	Name string `json:"name"`
	Rows int    `json:"rows"`
	agent.Marks
}

func classFigures(names []string, confusion agent.Confusion) ClassFigures {
	f := ClassFigures{Overall: confusion.Overall(), Confusion: confusion}
	for i, name := range names {
		marks, rows := confusion.Of(i)
		f.Classes = append(f.Classes, Class{name, int(rows), marks})
	}
	return f
}

// Examples returns the labelled ones of some rows of a table.
func Examples(data *dataset.Dataset, rows []int) classifier.Examples {
	e := classifier.Examples{Schema: data.Table.Schema}
	for _, row := range rows {
		if data.Labels[row] != record.Unlabelled {
			e.Rows, e.Classes = append(e.Rows, data.Records[row].Values), append(e.Classes, data.Class(row))
		}
	}
	return e
}

// Classify trains a classifier on part of a table, and tests it on the rest.
func Classify(ctx context.Context, data *dataset.Dataset, s Settings, progress Progress) (*Classification, error) {
	if err := s.resolve(data); err != nil {
		return nil, err
	}
	training, tested, err := s.partRows(data)
	if err != nil {
		return nil, err
	}
	if s.Withhold != "" {
		training = slices.DeleteFunc(training, func(row int) bool { return data.Attacks[row].Category == s.Withhold })
	}
	examples := Examples(data, training)
	trained, err := classifier.Train(ctx, examples, s.Learner.Classifier(), progress)
	if err != nil {
		return nil, err
	}

	t, judge, names := &trial{test: data}, trained.Model.NewJudge(), slices.Clone(trained.Model.Classes)
	if s.Test != nil {
		t.test = s.Test
	}
	var pairs [][2]int
	index := func(name string) int { // the test part may have classes of its own
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		return slices.Index(names, name)
	}
	for _, row := range tested {
		if t.test.Labels[row] == record.Unlabelled {
			continue
		}
		var pair [2]int
		verdict := judge.Judge(&t.test.Records[row])
		if t.add(row, verdict); verdict.Class != nil {
			pair[1] = index(*verdict.Class)
		}
		if class := t.test.Class(row); class != "" {
			pair[0] = index(class)
		}
		pairs = append(pairs, pair)
	}
	if len(pairs) == 0 {
		return nil, errNothingToTest
	}
	confusion := agent.NewConfusion(len(names))
	for _, pair := range pairs {
		confusion[pair[0]][pair[1]]++
	}
	return &Classification{
		Metrics: measure(t.rows, alerted), RecallByCategory: recallBy(t, category), AUC: sweep(t.rows).area(),
		ClassFigures: classFigures(names, confusion),
		Table:        data.Table, Network: trained.Model.Network.Design(), Search: trained.Search,
		Split: s.Split, Withheld: s.Withhold, Seed: trained.Settings.Seed,
		taught: len(examples.Rows), curve: trained.Curve, trial: t,
	}, nil
}

// partRows returns the rows to train on, and those to test on.
func (s *Settings) partRows(data *dataset.Dataset) (training, tested []int, err error) {
	rows := data.ByTime()
	cut := len(rows) * 4 / 5
	switch {
	case s.Test != nil:
		return rows, s.Test.ByTime(), nil
	case s.Split != ByTime: // 10 to 1, as in the ARN paper
		rows, cut = s.random(0).Perm(len(rows)), len(rows)*10/11
	case data.Table.Untimed != nil:
		return nil, nil, fmt.Errorf("use --split shuffle, as the rows cannot be split by time: %w", data.Table.Untimed)
	}
	return rows[:cut:cut], rows[cut:], nil
}

var errNothingToTest = errors.New("the test part has no labelled rows; give a larger dataset")

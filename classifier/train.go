package classifier

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"icsdqn/agent"
	"icsdqn/record"
)

// Examples are the rows to learn from.
type Examples struct {
	Schema *record.Schema
	Rows   [][]float64
	// Classes names each row's class, and is empty for a normal row.
	Classes []string
}

// Settings control Train.
type Settings struct {
	Kind agent.Kind
	Seed uint64
	// Search tries a grid of sizes and rates first.
	Search bool
}

// A Result is a trained model.
type Result struct {
	Model    *Model
	Settings agent.Settings
	Curve    []agent.Round
	// Search is empty unless one was asked for.
	Search agent.Candidates
}

// schedules were chosen on validation rows of UNSW-NB15. The cheaper a kind's
// step, the more it gets.
var schedules = map[agent.Kind]struct {
	epochs int
	rate   float64
}{agent.MLP: {80, 0.006}, agent.ARN: {25, 0.0015}, agent.GRU: {20, 0.003}, agent.MHASConv: {20, 0.003}}

// A table is trained on for as long as one of at least leastRows, and at most mostRows.
const leastRows, mostRows = 4000, 80_000

func (s Settings) optimiser(rows int) agent.Settings {
	o, schedule := agent.DefaultSettings(), schedules[s.Kind]
	o.Design.Kind, o.Seed, o.LearningRate, o.WeightDecay = s.Kind, s.Seed, schedule.rate, 0.2
	o.Steps = schedule.epochs * min(max(rows, leastRows), mostRows) / o.BatchSize
	return o
}

// validationShare is one over the share of rows on which a search is judged.
const validationShare = 10

// Train fits the preprocessing and a network. Progress may be nil.
func Train(ctx context.Context, e Examples, s Settings, progress func(stage string, done, total int)) (*Result, error) {
	if progress == nil {
		progress = func(string, int, int) {}
	}
	classes, err := e.classes()
	if err != nil {
		return nil, err
	}
	r := &Result{Settings: s.optimiser(len(e.Rows))}
	random := rand.New(rand.NewPCG(s.Seed, 1))
	if s.Search {
		if r.Search, err = e.search(ctx, classes, r.Settings, random, func(done, total int) { progress("Searching", done, total) }); err != nil {
			return nil, err
		}
		r.Settings = r.Search.Best(r.Settings)
	}

	r.Model = &Model{Classes: classes}
	if r.Model.Preprocessor, err = fitPreprocessor(e.Schema, e.Rows, random); err != nil {
		return nil, err
	}
	encoded := e.encode(r.Model.Preprocessor, classes)
	r.Model.Network, r.Curve, err = agent.Fit(ctx, encoded, r.Settings, func(done, total int) { progress("Training", done, total) })
	return r, err
}

// classes returns Normal, and then the others by name.
func (e *Examples) classes() ([]string, error) {
	classes := slices.Compact(slices.Sorted(slices.Values(e.Classes)))
	switch {
	case len(classes) == 0:
		return nil, errors.New("no training row is labelled; name the column of labels with --label")
	case classes[0] != "":
		return nil, fmt.Errorf("no training row is labelled normal; name that label, such as %.40q, with --normal-label", classes[0])
	case len(classes) == 1:
		return nil, errors.New("every training row is normal, and a classifier needs attacks too; add some, or use --normal-only")
	case len(classes) > agent.MaxClasses:
		return nil, fmt.Errorf("there are %d classes, and the limit is %d; name a column of classes with --label", len(classes), agent.MaxClasses)
	}
	classes[0] = Normal
	return classes, nil
}

func (e *Examples) encode(p *Preprocessor, classes []string) *agent.Examples {
	width, encoder := len(p.Inputs), p.newEncoder()
	encoded := &agent.Examples{Columns: p.columns(), Classes: len(classes), Values: make([]float32, len(e.Rows)*width)}
	for i, row := range e.Rows {
		encoder.encode(encoded.Values[i*width:][:width], row)
		encoded.Labels = append(encoded.Labels, 1+slices.Index(classes[1:], e.Classes[i]))
	}
	return encoded
}

// search holds out a random part of the rows, from the preprocessing too.
func (e *Examples) search(ctx context.Context, classes []string, base agent.Settings, random *rand.Rand, progress func(done, total int)) (agent.Candidates, error) {
	training, validation := Examples{Schema: e.Schema}, Examples{}
	for i, row := range random.Perm(len(e.Rows)) {
		part := &training
		if i%validationShare == 0 {
			part = &validation
		}
		part.Rows, part.Classes = append(part.Rows, e.Rows[row]), append(part.Classes, e.Classes[row])
	}
	p, err := fitPreprocessor(e.Schema, training.Rows, random)
	if err != nil {
		return nil, err
	}
	taught, unseen := training.encode(p, classes), validation.encode(p, classes)
	return agent.Search(ctx, base, progress, func(ctx context.Context, s agent.Settings) (agent.Confusion, error) {
		network, _, err := agent.Fit(ctx, taught, s, nil)
		if err != nil {
			return nil, err
		}
		confusion, scorer, width := agent.NewConfusion(len(classes)), network.NewScorer(), len(p.Inputs)
		for i, label := range unseen.Labels {
			class, _ := decide(scorer.Classify(unseen.Values[i*width:][:width]))
			confusion[label][class]++
		}
		return confusion, nil
	})
}

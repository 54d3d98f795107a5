package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"icsdqn/checkpoints"
	"icsdqn/classifier"
	"icsdqn/internal/dataset"
	"icsdqn/internal/eval"
	"icsdqn/internal/learner"
)

// tableFlags say how to read a table, and what to learn from it.
type tableFlags struct {
	dataset.TableOptions
	attacks    string
	classifier bool
}

func (t *tableFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&t.Label, "label", "", "a table's `COLUMN` of labels, whose values are the classes")
	flags.StringVar(&t.Time, "time", "", "a table's `COLUMN` of times, which makes its rows the readings of a process")
	flags.StringSliceVar(&t.Ignore, "ignore", nil, "a table's `COLUMNS` that are no inputs")
	flags.StringVar(&t.Normal, "normal-label", "", "the `LABEL` of normal rows, if not 0, normal or benign")
	flags.StringVar(&t.attacks, "attacks", "", "label a table's rows by this `FILE` of attacks, with the columns start and end")
	flags.BoolVar(&t.classifier, "classifier", false, "train a plain classifier of a table's rows and no DQN; the default for flows")
}

// read completes the options from the flags. Some ways to train need a DQN.
func (t *tableFlags) read(cmd *cobra.Command, needsDQN bool) (err error) {
	switch {
	case t.classifier && needsDQN:
		return usageError{errors.New("a classifier learns once, from labelled attacks; leave out --classifier")}
	case t.classifier:
		t.Use = dataset.AsExamples
	case needsDQN || cmd.Flags().Changed("classifier"):
		t.Use = dataset.AsSeries
	}
	if t.attacks != "" {
		t.Attacks, err = dataset.ReadIntervals(t.attacks)
	}
	return err
}

// follow makes later inputs be read as the first was.
func (t *tableFlags) follow(first *dataset.Dataset, s *learner.Settings) error {
	if first.Table == nil {
		return nil
	}
	if len(s.Features.Map) > 0 {
		return usageError{errors.New("a table's header names its points; leave out --map")}
	}
	t.Schema, s.Features.Map = first.Table.Schema, first.Table.Points()
	return nil
}

func errMixed(path string) error {
	return fmt.Errorf("%s is a table, and the input before it is network traffic; give inputs of one kind", path)
}

// trainOnTables returns a checkpoint, and what to say about it.
func trainOnTables(ctx context.Context, inputs []*dataset.Dataset, s learner.Settings, bar *progress) (*checkpoints.Checkpoint, string, error) {
	table := inputs[0].Table
	c, summary := &checkpoints.Checkpoint{Schema: table.Schema}, table.Summary()
	line := func(title, format string, args ...any) {
		summary += fmt.Sprintf("%-14s%s\n", title, fmt.Sprintf(format, args...))
	}
	if table.Schema.Series {
		result, err := learner.Train(ctx, windowsOf(inputs), s, bar.update)
		if err != nil {
			return nil, "", err
		}
		c.Model, c.Training = result.Model, result.Training
		line("Rows", "%d taken as normal, %d labelled attack", c.Training.Normal, c.Training.Attacks)
		line("Network", "%s, as a DQN with threshold %.3f", c.Model.Network.Design(), c.Model.Threshold)
		line("False alarms", "%s", c.Training.FalseAlarms())
		return c, describeSearch(c.Training.Search) + summary, nil
	}

	all := classifier.Examples{Schema: table.Schema}
	for _, data := range inputs {
		e := eval.Examples(data, data.ByTime())
		all.Rows, all.Classes = append(all.Rows, e.Rows...), append(all.Classes, e.Classes...)
	}
	result, err := classifier.Train(ctx, all, s.Classifier(), bar.update)
	if err != nil {
		return nil, "", err
	}
	c.Classifier = result.Model
	line("Rows", "%d, of the classes %q", len(all.Rows), result.Model.Classes)
	line("Network", "%s, as a classifier; 'icsdqn eval' says how well it does", result.Model.Network.Design())
	return c, describeSearch(result.Search) + summary, nil
}

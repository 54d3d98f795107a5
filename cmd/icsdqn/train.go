package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"icsdqn/checkpoints"
	"icsdqn/features"
	"icsdqn/internal/config"
	"icsdqn/internal/dataset"
	"icsdqn/internal/learner"
	"icsdqn/record"
)

func trainCommand() *cobra.Command {
	var (
		training trainingFlags
		motion   motionFlags
		out      string
		points   bool
	)
	cmd := &cobra.Command{
		Use:   "train INPUT... --out FILE",
		Short: "Make a model from captures of normal traffic, or from labelled datasets",
		Long: `Make a model from captures of normal traffic, or from labelled datasets.

Everything in a capture is taken as normal. Give the inputs in the order that
they were recorded: the end of the last is held out to set the threshold.

The inputs may instead be tables, as for 'eval'. Such a model is for 'scan'.`,
		Example: "  icsdqn train monday.pcap tuesday.pcap --out plant.ckpt --map points.csv",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if out == "" {
				return usageError{errors.New("--out needs a file name")}
			}
			if err := checkOutput(out, append(slices.Clip(paths), training.pointMap, training.tables.attacks, motion.config, motion.eni)...); err != nil {
				return err
			}
			settings, err := training.settings()
			if err != nil {
				return err
			}
			if err := cmp.Or(motion.read(), training.tables.read(cmd, false)); err != nil {
				return err
			}
			var bar progress
			defer bar.clear()
			inputs, err := loadInputs(paths, &motion, &training.tables, &settings, &bar)
			if err != nil {
				return err
			}
			settings.Motion = motion.Motion
			train := trainOnTraffic
			if inputs[0].Table != nil {
				train = trainOnTables
			}
			checkpoint, summary, err := train(cmd.Context(), inputs, settings, &bar)
			if err != nil {
				return fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
			}
			bar.clear()
			for _, path := range paths {
				checkpoint.Training.Inputs = append(checkpoint.Training.Inputs, filepath.Base(path))
			}
			if err := checkpoints.Save(out, checkpoint); err != nil {
				return err
			}
			if points && checkpoint.Model != nil {
				summary = checkpoint.Model.Profile.Listing() + "\n" + summary
			}
			if checkpoint.Schema == nil {
				if err := training.checkMap(settings.Features.Map, checkpoint.Model.Profile, windowsOf(inputs), &bar); err != nil {
					return err
				}
				summary += proposeRules(out, checkpoint.Model.Profile, &bar)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s%-14s%s\n", summary, "Saved", out)
			return err
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "checkpoint `FILE` to write")
	cmd.Flags().BoolVar(&points, "points", false, "list every point with its type, range and limits")
	training.register(cmd)
	motion.register(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

// trainOnTraffic returns a checkpoint, and what to say about it.
func trainOnTraffic(ctx context.Context, inputs []*dataset.Dataset, s learner.Settings, bar *progress) (*checkpoints.Checkpoint, string, error) {
	result, err := learner.Train(ctx, windowsOf(inputs), s, bar.update)
	if err != nil {
		return nil, "", err
	}
	summary := describeSearch(result.Training.Search) + result.Training.Summary() + describeMotion(result)
	return &checkpoints.Checkpoint{Model: result.Model, Training: result.Training, Memory: result.Memory}, summary, nil
}

// proposeRules returns a line for the summary. It is no reason for train to fail.
func proposeRules(checkpoint string, profile *features.Profile, bar *progress) string {
	rules, err := config.SaveProposal(checkpoint, profile)
	if err != nil {
		bar.warn(err.Error())
		return ""
	}
	return fmt.Sprintf("%-14sproposed in %s; edit them, and name the file with --rules\n", "Rules", rules)
}

func loadInputs(paths []string, motion *motionFlags, tables *tableFlags, s *learner.Settings, bar *progress) (inputs []*dataset.Dataset, err error) {
	total := 0
	for i, path := range paths {
		data, err := motion.load(path, tables.TableOptions, bar)
		if err == nil && i == 0 {
			err = tables.follow(data, s)
		}
		switch {
		case err != nil:
			return nil, err
		case data.Table != nil && tables.Schema == nil:
			return nil, errMixed(path)
		case !slices.ContainsFunc(data.Labels, func(l record.Label) bool { return l != record.Unlabelled }) && len(data.Labels) > 0:
			return nil, fmt.Errorf("%s: no row is labelled, so none is known to be normal; add the label columns, or use 'scan'", path)
		}
		if total += len(data.Records); total > dataset.MaxRecords {
			return nil, fmt.Errorf("the inputs up to %s have more than %d records; train on fewer", path, dataset.MaxRecords)
		}
		inputs = append(inputs, data)
	}
	return inputs, nil
}

func windowsOf(inputs []*dataset.Dataset) (windows []record.Window) {
	for _, data := range inputs {
		windows = append(windows, data.Window)
	}
	return windows
}

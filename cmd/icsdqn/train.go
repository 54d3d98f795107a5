package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"icsdqn/checkpoints"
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
they were recorded: the end of the last is held out to set the threshold.`,
		Example: "  icsdqn train monday.pcap tuesday.pcap --out plant.ckpt --map points.csv",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if out == "" {
				return usageError{errors.New("--out needs a file name")}
			}
			if err := checkWritable(out, append(slices.Clip(paths), training.pointMap, motion.config, motion.eni)...); err != nil {
				return err
			}
			settings, err := training.settings()
			if err != nil {
				return err
			}
			if err := motion.read(); err != nil {
				return err
			}
			var bar progress
			defer bar.clear()
			windows, err := loadWindows(paths, &motion, &bar)
			if err != nil {
				return err
			}
			settings.Motion = motion.Motion
			result, err := learner.Train(cmd.Context(), windows, settings, bar.update)
			if err != nil {
				return fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
			}
			bar.clear()
			for _, path := range paths {
				result.Training.Inputs = append(result.Training.Inputs, filepath.Base(path))
			}
			if err := checkpoints.Save(out, &checkpoints.Checkpoint{Model: result.Model, Training: result.Training, Memory: result.Memory}); err != nil {
				return err
			}
			if err := training.checkMap(settings.Features.Map, result.Model.Profile, windows, &bar); err != nil {
				return err
			}
			summary := result.Training.Summary() + describeMotion(result)
			if points {
				summary = result.Model.Profile.Listing() + "\n" + summary
			}
			if rules, err := config.SaveProposal(out, result.Model.Profile); err != nil {
				bar.warn(err.Error())
			} else {
				summary += fmt.Sprintf("%-14sproposed in %s; edit them, and name the file with --rules\n", "Rules", rules)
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

func loadWindows(paths []string, motion *motionFlags, bar *progress) (windows []record.Window, err error) {
	total := 0
	for _, path := range paths {
		data, err := motion.load(path, bar)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(data.Labels, func(l record.Label) bool { return l != record.Unlabelled }) && len(data.Labels) > 0 {
			return nil, fmt.Errorf("%s: no row is labelled, so none is known to be normal; add the label columns, or use 'scan'", path)
		}
		if total += len(data.Records); total > dataset.MaxRecords {
			return nil, fmt.Errorf("the inputs up to %s have more than %d records; train on fewer", path, dataset.MaxRecords)
		}
		windows = append(windows, data.Window)
	}
	return windows, nil
}

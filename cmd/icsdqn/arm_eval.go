package main

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"icsdqn/internal/armeval"
	"icsdqn/internal/armlog"
)

func armEvalCommand() *cobra.Command {
	var flags armFlags
	var settings armeval.Settings
	var faultPaths []string
	var reportPath string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "eval LOG...",
		Short: "Measure the arm monitor on held-out runs and on attacks built from them",
		Long: `Measure the arm monitor on held-out runs and on attacks built from them.

The logs must show normal work. Their runs are dealt into folds, and each fold is
judged by a model trained on the others.`,
		Example: "  icsdqn arm eval cycles.csv --faults missed-grasps.csv --report arm.html",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if settings.Folds < 2 {
				return usageError{errors.New("--folds takes 2 or more")}
			}
			if err := checkOutput(reportPath, slices.Concat(paths, faultPaths, []string{flags.taskPath})...); err != nil {
				return err
			}
			recordings, task, err := flags.load(paths, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			if settings.Faults, err = armlog.Load(faultPaths, flags.log, nil); err != nil {
				return err
			}
			var bar progress
			settings.Task, settings.Search, settings.Progress = task, flags.search, bar.update
			result, err := armeval.Evaluate(cmd.Context(), recordings, settings)
			if bar.clear(); err != nil {
				return err
			}
			if asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(result)
			} else {
				err = result.WriteText(cmd.OutOrStdout())
			}
			if err != nil || reportPath == "" {
				return err
			}
			return result.Page(strings.Join(paths, ", ")).Save(reportPath)
		},
	}
	flags.addForTraining(cmd)
	cmd.Flags().IntVar(&settings.Folds, "folds", 3, "number of parts to hold out in turn")
	cmd.Flags().StringArrayVar(&faultPaths, "faults", nil, "`LOG` in which every cycle went wrong, to see how many alert")
	cmd.Flags().StringVar(&reportPath, "report", "", "also write an HTML report to `FILE`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "write one JSON object")
	return cmd
}

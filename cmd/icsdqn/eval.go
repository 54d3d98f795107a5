package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"icsdqn/internal/eval"
	"icsdqn/internal/report"
)

// An evaluation is the result of any kind of experiment.
type evaluation interface {
	Text() string
	Page(dataset string) report.Page
}

func evalCommand() *cobra.Command {
	var (
		settings                 eval.Settings
		training                 trainingFlags
		split, testFile, outPage string
		asJSON, continual        bool
	)
	cmd := &cobra.Command{
		Use:   "eval DATASET",
		Short: "Train on part of a labelled dataset, and test on the rest",
		Long: `Eval trains on part of a labelled dataset and reports the gateway's verdicts
on the rest. The default split, by time, is the one that says how the gateway
would do in service.`,
		Example: "  icsdqn eval IanArffDataset.arff --normal-only --report eval.html",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if settings.Split = eval.Split(split); !slices.Contains(eval.Splits, settings.Split) {
				return usageError{fmt.Errorf("%q is not a split; choose time, shuffle or paper", split)}
			}
			if testFile != "" && settings.Split != eval.ByTime {
				return usageError{errors.New("--test takes the place of a split; leave out --split")}
			}
			if wrong := settings.WrongVerdicts; !(wrong >= 0 && wrong <= 1) || wrong > 0 && !continual {
				return usageError{errors.New("--wrong-verdicts takes a share from 0 to 1, and goes with --continual")}
			}
			if err := checkWritable(outPage, args[0], testFile, training.pointMap); err != nil {
				return err
			}
			if settings.Learner, err = training.settings(); err != nil {
				return err
			}
			var bar progress
			defer bar.clear()
			data, err := load(args[0], &bar)
			if err == nil && testFile != "" {
				settings.Test, err = load(testFile, &bar)
			}
			if err != nil {
				return err
			}
			var result evaluation
			if continual {
				result, err = eval.RunContinual(cmd.Context(), data, settings, bar.update)
			} else {
				result, err = eval.Run(cmd.Context(), data, settings, bar.update)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			bar.clear()

			if asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(result)
			} else {
				_, err = fmt.Fprint(cmd.OutOrStdout(), result.Text())
			}
			if err != nil || outPage == "" {
				return err
			}
			return result.Page(filepath.Base(args[0])).Save(outPage)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&split, "split", string(eval.ByTime), "how to part the dataset: time, shuffle or paper")
	flags.StringVar(&testFile, "test", "", "train on all of DATASET, and test on this `FILE`")
	flags.BoolVar(&settings.NormalOnly, "normal-only", false, "train without attack records, as a plant would")
	flags.StringVar(&settings.Withhold, "withhold", "", "train without this `CATEGORY` of attack")
	flags.BoolVar(&continual, "continual", false, "compare a frozen model with one that learns from a simulated operator")
	flags.Float64Var(&settings.WrongVerdicts, "wrong-verdicts", 0, "`SHARE` of that operator's verdicts that are wrong")
	flags.BoolVar(&asJSON, "json", false, "print one JSON object")
	flags.StringVar(&outPage, "report", "", "also write an HTML report to this `FILE`")
	training.register(cmd)
	cmd.MarkFlagsMutuallyExclusive("normal-only", "withhold")
	for _, other := range []string{"split", "test", "withhold"} {
		cmd.MarkFlagsMutuallyExclusive("continual", other)
	}
	return cmd
}

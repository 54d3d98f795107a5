package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"icsdqn/ethercat"
	"icsdqn/internal/dataset"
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
would do in service.

DATASET may also be a table, as CSV, ARFF or xlsx. UNSW-NB15, CICFlowMeter
exports, SWaT, BATADAL and the Mississippi sets are known by their headers; any
other needs --label or --time. Flows go to a classifier, split at random.`,
		Example: "  icsdqn eval IanArffDataset.arff --normal-only --report eval.html\n  icsdqn eval UNSW_NB15_testing-set.csv --net arn --label attack_cat",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if settings.Split = eval.Split(split); !slices.Contains(eval.Splits, settings.Split) {
				return usageError{fmt.Errorf("%q is not a split; choose time, shuffle or paper", split)}
			}
			if testFile != "" && settings.Split != eval.ByTime {
				return usageError{errors.New("--test takes the place of a split; leave out --split")}
			}
			if settings.Split == eval.Paper && training.learner.Search {
				return usageError{errors.New("the paper's protocol holds out nothing to search on; leave out --search, or choose another split")}
			}
			if wrong := settings.WrongVerdicts; !(wrong >= 0 && wrong <= 1) || wrong > 0 && !continual {
				return usageError{errors.New("--wrong-verdicts takes a share from 0 to 1, and goes with --continual")}
			}
			if err := checkOutput(outPage, args[0], testFile, training.pointMap, training.tables.attacks); err != nil {
				return err
			}
			if settings.Learner, err = training.settings(); err != nil {
				return err
			}
			var bar progress
			defer bar.clear()
			tables := &training.tables
			if err := tables.read(cmd, settings.NormalOnly || continual); err != nil {
				return err
			}
			data, err := loadSplit(args[0], testFile, tables, &settings, &bar)
			if err != nil {
				return err
			}
			var result evaluation
			switch {
			case continual:
				result, err = eval.RunContinual(cmd.Context(), data, settings, bar.update)
			case data.Classified():
				if testFile == "" && !cmd.Flags().Changed("split") {
					settings.Split = eval.Shuffle
				}
				result, err = eval.Classify(cmd.Context(), data, settings, bar.update)
			default:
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

// loadSplit reads the dataset, and any test file into the settings. With a
// test file, the intervals of attacks are that file's.
func loadSplit(path, testPath string, tables *tableFlags, s *eval.Settings, bar *progress) (*dataset.Dataset, error) {
	options := tables.TableOptions
	if testPath != "" {
		options.Attacks = nil
	}
	data, err := load(path, ethercat.NewLearningDecoder(nil), options, bar)
	if err != nil {
		return nil, err
	}
	if err := tables.follow(data, &s.Learner); err != nil || testPath == "" {
		return data, err
	}
	if s.Test, err = load(testPath, ethercat.NewLearningDecoder(nil), tables.TableOptions, bar); err == nil && data.Table == nil && s.Test.Table != nil {
		err = errMixed(testPath)
	}
	return data, err
}

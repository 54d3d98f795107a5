package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"icsdqn/internal/armlog"
	"icsdqn/statemonitor"
)

func armCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "arm",
		Short: "Label, train, evaluate and run the robot arm monitor on logs",
		Long: `Label, train, evaluate and run the robot arm monitor on logs.

A LOG is a table with the columns time, q1, q2, ... and gripper, and optionally
v1, v2, ..., run, cycle and state; or the output of 'rostopic echo -p' or of
Universal Robots' RTDE recorder. It may be gzip-compressed, or - for standard
input.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(armLabelCommand(), armTrainCommand(), armEvalCommand(), armScanCommand())
	return cmd
}

// armFlags are those that the arm commands share.
type armFlags struct {
	log      armlog.Options
	holding  string
	taskPath string
	search   statemonitor.Search
}

var holdings = map[string]statemonitor.Holding{"": statemonitor.HoldingUnknown, "high": statemonitor.HoldingHigh, "low": statemonitor.HoldingLow}

func (a *armFlags) addForReading(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&a.log.Time, "time", "", "`COLUMN` of the time")
	flags.StringVar(&a.log.TimeUnit, "time-unit", "", "`UNIT` of the time: s, ms, us or ns")
	flags.StringSliceVar(&a.log.Joints, "joints", nil, "`COLUMNS` of the joint positions, with commas between")
	flags.StringVar(&a.log.Gripper, "gripper", "", "`COLUMN` of the gripper signal, or none")
	a.search = statemonitor.DefaultSearch
	cmd.PreRunE = func(*cobra.Command, []string) error { return a.check() }
}

func (a *armFlags) addForLabelling(cmd *cobra.Command) {
	a.addForReading(cmd)
	cmd.Flags().StringVar(&a.holding, "holding", "", "`LEVEL` of the gripper signal while an object is held: high or low")
}

func (a *armFlags) addForTraining(cmd *cobra.Command) {
	a.addForLabelling(cmd)
	flags := cmd.Flags()
	flags.StringVar(&a.taskPath, "task", "", "YAML `FILE` with the states, tree and transitions of a task other than pick and place")
	flags.IntVar(&a.search.Particles, "particles", a.search.Particles, "size of the swarm that tunes each classifier (the paper has 120)")
	flags.IntVar(&a.search.Rounds, "rounds", a.search.Rounds, "rounds of the swarm (the paper has 20)")
	flags.Uint64Var(&a.search.Seed, "seed", a.search.Seed, "seed of the swarm")
}

func (a *armFlags) check() error {
	const most = 10_000
	if _, known := armlog.TimeUnits[a.log.TimeUnit]; !known && a.log.TimeUnit != "" {
		return usageError{errors.New("--time-unit takes s, ms, us or ns")}
	}
	if _, known := holdings[a.holding]; !known {
		return usageError{errors.New("--holding takes high or low")}
	}
	if s := a.search; min(s.Particles, s.Rounds) < 1 || max(s.Particles, s.Rounds) > most {
		return usageError{fmt.Errorf("--particles and --rounds take 1 to %d", most)}
	}
	return nil
}

// load reads logs and their task, and labels those that have no states.
func (a *armFlags) load(paths []string, notes io.Writer) ([]armlog.Recording, statemonitor.Task, error) {
	task := statemonitor.PickAndPlace()
	if a.taskPath != "" {
		var err error
		if task, err = armlog.LoadTask(a.taskPath); err != nil {
			return nil, task, err
		}
	}
	recordings, err := armlog.Load(paths, a.log, &task)
	switch {
	case err != nil || armlog.Labelled(recordings):
	case a.taskPath != "":
		err = errors.New("only pick and place can be labelled by itself; add a state column to every log")
	case a.log.Gripper == armlog.NoGripper:
		task = statemonitor.AnyMotion()
	default:
		err = a.label(recordings, notes)
	}
	return recordings, task, err
}

func (a *armFlags) label(recordings []armlog.Recording, notes io.Writer) error {
	holding, err := armlog.Label(recordings, holdings[a.holding])
	for level, h := range holdings {
		if err == nil && a.holding == "" && h == holding {
			fmt.Fprintf(notes, "States derived from the gripper, taken to be %s while it holds an object (--holding changes that).\n", level)
		}
	}
	return err
}

package main

import (
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"icsdqn/checkpoints"
	"icsdqn/internal/armlog"
	"icsdqn/internal/report"
	"icsdqn/statemonitor"
)

func armTrainCommand() *cobra.Command {
	var flags armFlags
	var outPath string
	cmd := &cobra.Command{
		Use:   "train LOG... --out FILE",
		Short: "Learn an arm's states and limits from logs of normal work",
		Long: `Learn an arm's states and limits from logs of normal work.

A log without a state column is labelled as 'icsdqn arm label' would. If FILE is
a checkpoint already, only its arm model is replaced.`,
		Example: "  icsdqn arm train monday.csv tuesday.csv --out arm.ckpt",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := checkOutput(outPath, append(paths, flags.taskPath)...); err != nil {
				return err
			}
			recordings, task, err := flags.load(paths, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			var bar progress
			flags.search.Progress = func(done, total int) { bar.update("tuning", done, total) }
			model, validation, err := statemonitor.Train(cmd.Context(), armlog.Runs(recordings), task, flags.search)
			if bar.clear(); err != nil {
				return err
			}
			checkpoint, err := checkpoints.Load(outPath)
			if err != nil {
				checkpoint = new(checkpoints.Checkpoint)
			}
			checkpoint.Arm = model
			if err := checkpoints.Save(outPath, checkpoint); err != nil {
				return err
			}
			describeArmModel(cmd.OutOrStdout(), model, validation)
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s.\n", outPath)
			return nil
		},
	}
	flags.addForTraining(cmd)
	cmd.Flags().StringVar(&outPath, "out", "", "checkpoint `FILE` to write")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

func describeArmModel(w io.Writer, model *statemonitor.Model, v statemonitor.Validation) {
	number := func(x float64) string { return strconv.FormatFloat(x, 'g', 4, 64) }
	joints := report.Table{Header: []string{"Joint", "Lowest", "Highest", "Speed", "Acceleration"}}
	for j, l := range model.Limits() {
		joints.Rows = append(joints.Rows, []string{strconv.Itoa(j + 1), number(l.Min), number(l.Max), number(l.Speed), number(l.Acceleration)})
	}
	fmt.Fprintln(w, joints)
	if len(model.Machines()) == 0 {
		fmt.Fprintln(w, "Without states, the monitor checks these limits alone.")
		return
	}
	machines := report.Table{Header: []string{"Classifier", "C", "Gamma", "Support vectors"}}
	for i, m := range model.Machines() {
		split := model.Task().Tree[i]
		machines.Rows = append(machines.Rows, []string{fmt.Sprint(split.Left, " against ", split.Right), number(m.C), number(m.Gamma), strconv.Itoa(len(m.Vectors))})
	}
	fmt.Fprintln(w, machines)
	fmt.Fprintf(w, "Held out in turn, the %d cycles had %s of their states right and %d illegal transitions.\n", v.Cycles, report.Percent(v.Accuracy), v.Alerts)
	for _, s := range model.Unseen() {
		fmt.Fprintf(w, "State %s is not recognised reliably, so skipping it will raise no alert; record more cycles, or cycles that stop for it.\n", model.Task().Name(s))
	}
	if v.Alerts > 0 {
		fmt.Fprintln(w, "Expect as many false alerts in service; check the states with 'icsdqn arm label --report', or record more cycles.")
	}
}

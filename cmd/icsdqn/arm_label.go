package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"icsdqn/internal/armeval"
	"icsdqn/internal/armlog"
	"icsdqn/statemonitor"
)

func armLabelCommand() *cobra.Command {
	var flags armFlags
	var outPath, reportPath string
	cmd := &cobra.Command{
		Use:   "label LOG...",
		Short: "Derive the five states of pick and place from gripper and speed",
		Long: `Derive the five states of pick and place from gripper and speed.

Writes the log as CSV with a state column: 1 approach, 2 grasp, 3 carry,
4 place, 5 return. States that the log already has are replaced.`,
		Example: "  icsdqn arm label shift.csv --out labelled.csv --report states.html",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := cmp.Or(checkOutput(outPath, paths...), checkOutput(reportPath, paths...)); err != nil {
				return err
			}
			recordings, err := armlog.Load(paths, flags.log, nil)
			if err != nil {
				return err
			}
			if err := flags.label(recordings, cmd.ErrOrStderr()); err != nil {
				return err
			}
			runs, task := armlog.Runs(recordings), statemonitor.PickAndPlace()
			fmt.Fprint(cmd.ErrOrStderr(), armeval.Durations(runs, task))
			if reportPath != "" {
				if err := armeval.LabelPage(strings.Join(paths, ", "), runs, task).Save(reportPath); err != nil {
					return err
				}
			}
			if outPath == "" {
				return armlog.Write(cmd.OutOrStdout(), recordings)
			}
			return armlog.Save(outPath, recordings)
		},
	}
	flags.addForLabelling(cmd)
	cmd.Flags().StringVar(&outPath, "out", "", "write the labelled log to `FILE`, not to standard output")
	cmd.Flags().StringVar(&reportPath, "report", "", "draw the states in an HTML `FILE`")
	return cmd
}

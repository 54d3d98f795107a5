package main

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"icsdqn/checkpoints"
	"icsdqn/internal/control"
)

func checkpointsCommand() *cobra.Command {
	o := new(operating)
	pin := func(use, short string, pinned bool) *cobra.Command {
		return &cobra.Command{Use: use + " NUMBER", Short: short, Args: cobra.ExactArgs(1), RunE: withID(func(cmd *cobra.Command, id uint64) error {
			return show(cmd, o, control.PinCheckpoint, control.Pin{ID: id, Pinned: pinned}, func(w io.Writer, e checkpoints.Entry) {
				fmt.Fprintf(w, "Checkpoint %d is %spinned.\n", e.Number, when(!e.Pinned, "not "))
			})
		})}
	}
	return parentCommand(o, "checkpoints", "List, roll back, pin, export and import a running gateway's models",
		`Every change to the model makes a numbered checkpoint, and the newest is in use.
The last 50 are kept, with the pinned ones and those that they all started from.`,
		listCommand(o, "list", "List the checkpoints", control.ListCheckpoints, "NUMBER\tPARENT\tTIME\tCAUSE\tVERDICTS\tPINNED\tNOTE", func(e checkpoints.Entry) []any {
			return []any{e.Number, when(e.Parent != 0, fmt.Sprint(e.Parent)), e.Time, e.Cause, len(e.Verdicts), when(e.Pinned, "pinned"), e.Note}
		}),
		&cobra.Command{Use: "show [NUMBER]", Short: "Show a checkpoint's history and figures", Args: cobra.MaximumNArgs(1), RunE: withID(func(cmd *cobra.Command, id uint64) error {
			return show(cmd, o, control.GetCheckpoint, control.ID{ID: id}, writeCheckpoint)
		})},
		&cobra.Command{Use: "rollback NUMBER", Short: "Go back to a checkpoint, and suspend the verdicts given since", Args: cobra.ExactArgs(1), RunE: withID(func(cmd *cobra.Command, id uint64) error {
			return show(cmd, o, control.RollBack, control.ID{ID: id}, writeSwitch)
		})},
		pin("pin", "Keep a checkpoint however old it gets", true),
		pin("unpin", "Let a checkpoint go when it gets old", false),
		exportCommand(o),
		importCommand(o),
		listCommand(o, "decisions", "List what became of the learner's candidates", control.ListDecisions, "TIME\tFROM\tDECISION\tFALSE ALARMS\tWHY", func(d control.Decision) []any {
			return []any{d.Time, d.From, accepted(d.Accepted) + when(d.Checkpoint != 0, fmt.Sprint(" as ", d.Checkpoint)),
				fmt.Sprintf("%.3f%% to %.3f%%", 100*d.Parent.FalseAlarmRate, 100*d.Candidate.FalseAlarmRate), d.Reason}
		}),
	)
}

func exportCommand(o *operating) *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use: "export [NUMBER] --out FILE", Short: "Copy a checkpoint to a file", Args: cobra.MaximumNArgs(1),
		RunE: withID(func(cmd *cobra.Command, id uint64) error {
			file, err := call(cmd, o, control.ExportCheckpoint, control.ID{ID: id})
			if err != nil {
				return err
			}
			c, err := checkpoints.Decode(file.File)
			if err == nil {
				err = checkpoints.Save(out, c)
			}
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s to %s.\n", file.Name, out)
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&out, "out", "", "the `FILE` to write")
	cmd.MarkFlagsOneRequired("out")
	return cmd
}

func importCommand(o *operating) *cobra.Command {
	return &cobra.Command{
		Use: "import FILE", Short: "Put a checkpoint file in use, with the standing verdicts applied", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := checkpoints.LoadWithModel(args[0])
			if err != nil {
				return err
			}
			file, err := c.Encode()
			if err != nil {
				return err
			}
			return show(cmd, o, control.ImportCheckpoint, control.CheckpointFile{Name: filepath.Base(args[0]), File: file}, writeSwitch)
		},
	}
}

func writeSwitch(w io.Writer, s control.Switch) {
	fmt.Fprintf(w, "Checkpoint %d is in use.\n", s.Checkpoint.Number)
	if len(s.Suspended) > 0 {
		fmt.Fprintf(w, "Suspended verdicts %v; 'icsdqn verdict reinstate' brings one back.\n", s.Suspended)
	}
	if len(s.Reinstated) > 0 {
		fmt.Fprintf(w, "Reinstated verdicts %v.\n", s.Reinstated)
	}
}

func writeCheckpoint(w io.Writer, c control.CheckpointDetail) {
	g := newGrid(w)
	g.line("Checkpoint", "%d%s%s%s, %s", c.Number, when(c.InUse, ", in use"), when(c.Pinned, ", pinned"), when(c.HasArm, ", with an arm monitor"), mebibytes(int64(c.Bytes)))
	g.line("Made", "%s, %s%s%s", clock(c.Time), c.Cause, when(c.Parent != 0, fmt.Sprint(" from ", c.Parent)), when(c.Note != "", ": "+c.Note))
	g.line("Verdicts", "%v, contested %v, taught to the network %v", c.Verdicts, c.Contested, c.Taught)
	if f := c.Figures; f != nil {
		g.line("Guard set", "false alarms %.3f%% at threshold %.3f", 100*f.FalseAlarmRate, f.Threshold)
		for _, kind := range slices.Sorted(maps.Keys(f.Recall)) {
			g.line("", "%5.1f%% caught of %s", 100*f.Recall[kind], kind)
		}
	}
	g.end()
	fmt.Fprintf(w, "\nThe training that it goes back to, in checkpoint %d:\n%s", c.Root, c.Training.Summary())
}

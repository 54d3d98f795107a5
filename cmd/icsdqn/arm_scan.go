package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"icsdqn/checkpoints"
	"icsdqn/internal/armlog"
	"icsdqn/internal/input"
	"icsdqn/statemonitor"
)

func armScanCommand() *cobra.Command {
	var s armScanner
	var modelPath string
	cmd := &cobra.Command{
		Use:     "scan LOG --model FILE",
		Short:   "Judge a log as the live monitor would",
		Long:    "Judge a log as the live monitor would: sample by sample, without its cycle and state columns.",
		Example: "  icsdqn arm scan today.csv --model arm.ckpt",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			checkpoint, err := checkpoints.Load(modelPath)
			if err != nil {
				return err
			}
			if checkpoint.Arm == nil {
				return fmt.Errorf("%s: the checkpoint has no arm model; add one with 'icsdqn arm train'", modelPath)
			}
			s.model, s.out = checkpoint.Arm, bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
			return cmp.Or(s.scan(args[0]), s.out.Flush())
		},
	}
	s.flags.addForReading(cmd)
	cmd.Flags().StringVar(&modelPath, "model", "", "checkpoint `FILE` to judge with")
	cmd.Flags().BoolVar(&s.json, "json", false, "write JSON Lines")
	cmd.Flags().BoolVar(&s.all, "all", false, "list every row, also those without an alert")
	cobra.CheckErr(cmd.MarkFlagRequired("model"))
	return cmd
}

type armScanner struct {
	flags     armFlags
	model     *statemonitor.Model
	json, all bool
	out       *bufio.Writer
}

type armScanLine struct {
	Row    int                `json:"row"`
	Time   float64            `json:"time"`
	State  statemonitor.State `json:"state"`
	Alert  bool               `json:"alert"`
	Reason string             `json:"reason"`
}

func (s *armScanner) scan(path string) error {
	f, err := input.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if !s.model.UsesGripper() {
		s.flags.log.Gripper = cmp.Or(s.flags.log.Gripper, armlog.NoGripper)
	} else if s.flags.log.Gripper == armlog.NoGripper {
		return usageError{fmt.Errorf("the model needs the gripper signal; name its column in %s with --gripper", f.Name)}
	}
	log, err := armlog.NewReader(f, s.flags.log)
	if err != nil {
		return err
	}
	if log.Joints() != s.model.Joints() {
		return fmt.Errorf("%s: has %d joints, and the model %d; use this arm's model, or choose columns with --joints", f.Name, log.Joints(), s.model.Joints())
	}

	monitor, encoder := s.model.NewMonitor(), json.NewEncoder(s.out)
	encoder.SetEscapeHTML(false)
	var line armScanLine
	var last statemonitor.Verdict
	run, alerts := "", 0
	err = log.Each(func(row *armlog.Row) (err error) {
		if row.Run != run {
			run = row.Run
			monitor.Reset()
		}
		v := monitor.Judge(row.Sample)
		line = armScanLine{row.Number, row.Time, v.State, v.Alert != statemonitor.NoAlert, s.model.Reason(v)}
		if line.Alert {
			alerts++
		}
		repeats := v.Alert == last.Alert && v.Joint == last.Joint
		last = v
		switch {
		case !s.all && (!line.Alert || repeats && !s.json):
		case s.json:
			err = encoder.Encode(&line)
		case line.Alert:
			_, err = fmt.Fprintf(s.out, "row %d at %.3f s: Alert: %s\n", line.Row, line.Time, line.Reason)
		default:
			_, err = fmt.Fprintf(s.out, "row %d at %.3f s: state %s\n", line.Row, line.Time, s.model.Task().Name(v.State))
		}
		return err
	})
	if err == nil && !s.json {
		_, err = fmt.Fprintf(s.out, "%d rows, %d with an alert.\n", line.Row, alerts)
	}
	return err
}

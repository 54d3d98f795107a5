package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"icsdqn/checkpoints"
	"icsdqn/ethercat"
	"icsdqn/internal/capture"
	"icsdqn/internal/config"
	"icsdqn/internal/events"
	"icsdqn/internal/input"
	"icsdqn/policy"
	"icsdqn/record"
)

func scanCommand() *cobra.Command {
	var s scanner
	var modelPath, rulesPath, configPath string
	cmd := &cobra.Command{
		Use:   "scan INPUT... --model FILE",
		Short: "Judge recorded traffic as the gateway would in enforce mode",
		Long: `Judge recorded traffic as the gateway would in enforce mode.

INPUT is a capture, a dataset or a table, gzip-compressed or not, or - for
standard input. Alerts that are alike are grouped; --json lists each one.`,
		Example: "  icsdqn scan today.pcapng --model plant.ckpt\n  tcpdump -i eth1 -U -w - | icsdqn scan - --model plant.ckpt --json",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			checkpoint, err := checkpoints.LoadForScan(modelPath)
			if err != nil {
				return err
			}
			if checkpoint.Schema != nil && rulesPath+configPath != "" {
				return usageError{errors.New("the model is for a table, and --rules and --config are for network traffic; leave them out")}
			}
			if rulesPath != "" {
				if s.rules, err = config.LoadRules(rulesPath); err != nil {
					return err
				}
			}
			if checkpoint.Model, err = wire(checkpoint, configPath); err != nil {
				return err
			}
			s.checkpoint, s.out = checkpoint, bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
			return cmp.Or(s.scanAll(cmd.Context(), paths), s.out.Flush())
		},
	}
	cmd.Flags().StringVar(&modelPath, "model", "", "checkpoint `FILE` to judge with")
	cmd.Flags().StringVar(&rulesPath, "rules", "", "`FILE` of rules that hold beside the model")
	cmd.Flags().StringVar(&configPath, "config", "", "the gateway's YAML `FILE`, for the arm of a monitor that was trained from logs")
	cmd.Flags().BoolVar(&s.json, "json", false, "write one EVE JSON line for each flagged message")
	cmd.Flags().BoolVar(&s.all, "all", false, "list every message, also those that passed")
	cobra.CheckErr(cmd.MarkFlagRequired("model"))
	return cmd
}

type scanner struct {
	checkpoint *checkpoints.Checkpoint
	rules      *policy.Rules
	json, all  bool
	out        *bufio.Writer // keeps its first error for Flush
	bar        progress
	summary    events.Summary
}

func (s *scanner) scanAll(ctx context.Context, paths []string) (err error) {
	for _, path := range paths {
		if err = s.scan(ctx, path); err != nil {
			break
		}
	}
	if s.json {
		return err
	}
	if s.all {
		fmt.Fprintln(s.out)
	}
	// What was found before a failure still stands, but totals would mislead.
	fmt.Fprint(s.out, s.summary.Groups())
	if err == nil {
		fmt.Fprint(s.out, s.summary.Totals())
	}
	return err
}

func (s *scanner) scan(ctx context.Context, path string) error {
	f, err := input.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	defer s.bar.clear()
	linesOnScreen := (s.json || s.all) && term.IsTerminal(int(os.Stdout.Fd()))
	showBar := f.Size > 0 && !linesOnScreen

	// Each input has a history of its own, so the order of inputs is no matter.
	judge, layout := s.newJudge()
	e := events.Event{File: &events.File{Name: f.Name, Capture: capture.Detect(f)}}
	return readAhead(ctx, f, ethercat.NewDecoder(layout), s.checkpoint.Schema, s.bar.warn, func(batch []record.Record) error {
		for i, verdict := range judge(batch) {
			e.Record, e.Verdict = &batch[i], verdict
			s.report(&e)
		}
		if showBar {
			s.bar.update("scanning "+f.Name, int(f.Offset()), int(f.Size))
		}
		return s.out.Flush()
	})
}

// newJudge returns what judges one input, a batch at a time, and the EtherCAT
// layout that it expects, if any.
func (s *scanner) newJudge() (func([]record.Record) []policy.Verdict, *ethercat.Layout) {
	if model := s.checkpoint.Model; model != nil {
		return policy.NewPanel(model, policy.Enforce, s.rules, runtime.GOMAXPROCS(0)).Judge, model.Layout()
	}
	judge := s.checkpoint.Classifier.NewJudge()
	return func(batch []record.Record) (verdicts []policy.Verdict) {
		for i := range batch {
			verdicts = append(verdicts, judge.Judge(&batch[i]))
		}
		return verdicts
	}, nil
}

func (s *scanner) report(e *events.Event) {
	switch {
	case !s.json:
		s.summary.Add(e)
		if s.all {
			_, _ = s.out.Write(e.AppendText(s.out.AvailableBuffer()))
		}
	case s.all || e.Verdict.Alert:
		_, _ = s.out.Write(e.AppendJSON(s.out.AvailableBuffer()))
	}
}

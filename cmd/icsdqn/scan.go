package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"icsdqn/checkpoints"
	"icsdqn/internal/capture"
	"icsdqn/internal/dataset"
	"icsdqn/internal/events"
	"icsdqn/internal/input"
	"icsdqn/policy"
	"icsdqn/record"
)

func scanCommand() *cobra.Command {
	var s scanner
	var modelPath string
	cmd := &cobra.Command{
		Use:   "scan INPUT... --model FILE",
		Short: "Judge recorded traffic as the gateway would in enforce mode",
		Long: `Judge recorded traffic as the gateway would in enforce mode.

INPUT is a capture or a dataset, gzip-compressed or not, or - for standard
input. Alerts that are alike are grouped; --json lists each one.`,
		Example: "  icsdqn scan today.pcapng --model plant.ckpt\n  tcpdump -i eth1 -U -w - | icsdqn scan - --model plant.ckpt --json",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			checkpoint, err := checkpoints.LoadWithModel(modelPath)
			if err != nil {
				return err
			}
			s.model, s.out = checkpoint.Model, bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
			return cmp.Or(s.scanAll(paths), s.out.Flush())
		},
	}
	cmd.Flags().StringVar(&modelPath, "model", "", "checkpoint `FILE` to judge with")
	cmd.Flags().BoolVar(&s.json, "json", false, "write one EVE JSON line for each flagged message")
	cmd.Flags().BoolVar(&s.all, "all", false, "list every message, also those that passed")
	cobra.CheckErr(cmd.MarkFlagRequired("model"))
	return cmd
}

type scanner struct {
	model     *policy.Model
	json, all bool
	out       *bufio.Writer // keeps its first error for Flush
	bar       progress
	summary   events.Summary
}

func (s *scanner) scanAll(paths []string) (err error) {
	for _, path := range paths {
		if err = s.scan(path); err != nil {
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

func (s *scanner) scan(path string) error {
	f, err := input.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	defer s.bar.clear()
	warn := func(warning string) {
		s.bar.clear()
		fmt.Fprintln(os.Stderr, "icsdqn: warning:", warning)
	}
	piped := f.Size == 0
	linesOnScreen := (s.json || s.all) && term.IsTerminal(int(os.Stdout.Fd()))

	// Each input has a history of its own, so the order of inputs is no matter.
	engine := policy.NewEngine(s.model, policy.Enforce)
	e := events.Event{File: &events.File{Name: f.Name, Capture: capture.Detect(f)}}
	var shown int64
	return dataset.Stream(f, warn, func(r *record.Record, _ record.Label) error {
		e.Record, e.Verdict = r, engine.Judge(r)
		if err := s.report(&e); err != nil {
			return err
		}
		if piped && f.Buffered() == 0 {
			return s.out.Flush() // a live capture may now keep us waiting
		}
		if offset := f.Offset(); offset != shown && !piped && !linesOnScreen {
			shown = offset
			s.bar.update("scanning "+f.Name, int(offset), int(f.Size))
		}
		return nil
	})
}

func (s *scanner) report(e *events.Event) (err error) {
	switch {
	case !s.json:
		s.summary.Add(e)
		if s.all {
			_, err = s.out.Write(e.AppendText(s.out.AvailableBuffer()))
		}
	case s.all || e.Verdict.Alert:
		_, err = s.out.Write(e.AppendJSON(s.out.AvailableBuffer()))
	}
	return err
}

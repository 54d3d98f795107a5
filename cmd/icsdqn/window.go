package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"icsdqn/internal/control"
	"icsdqn/internal/verdicts"
)

func windowCommand() *cobra.Command {
	o := new(operating)
	decide := func(use, short string, label verdicts.Label) *cobra.Command {
		g := giving{VerdictRequest: control.VerdictRequest{Label: label}}
		cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), RunE: withID(func(cmd *cobra.Command, id uint64) error {
			g.Window = id
			return g.run(cmd, o)
		})}
		g.addTo(cmd)
		return cmd
	}
	cmd := parentCommand(o, "window", "Let a recipe change, jogging or maintenance through",
		`In a change window, one client, device or arm is monitored and not blocked, so
that a recipe is never half applied. Nothing is learned until it is approved.`,
		listCommand(o, "list", "List the change windows", control.ListWindows, "WINDOW\tFROM\tUSER\tFOR\tSTATE\tNOTE", func(w control.Window) []any {
			return []any{w.ID, w.From, w.User, w.Scope, windowState(w), w.Note}
		}),
		openWindowCommand(o),
		&cobra.Command{Use: "close WINDOW", Short: "End a change window early", Args: cobra.ExactArgs(1), RunE: withID(func(cmd *cobra.Command, id uint64) error {
			return show(cmd, o, control.CloseWindow, control.ID{ID: id}, writeWindow)
		})},
		decide("approve WINDOW", "End it, and let its traffic pass from now on", verdicts.Normal),
		decide("reject WINDOW", "End it, and mark what was flagged in it as an attack", verdicts.Attack),
	)
	cmd.Example = `  icsdqn window open --client 192.0.2.7 --for 30m --note "recipe 14"
  icsdqn window approve 1`
	return cmd
}

func openWindowCommand(o *operating) *cobra.Command {
	var request control.WindowRequest
	cmd := &cobra.Command{
		Use: "open --client IP | --device IP | --arm --for TIME", Short: "Open a change window now", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return show(cmd, o, control.OpenWindow, request, writeWindow)
		},
	}
	addAddressFlags(cmd, &request.Client, &request.Device)
	cmd.Flags().BoolVar(&request.Arm, "arm", false, "only the arm, and its EtherCAT segment")
	cmd.Flags().DurationVar(&request.Duration, "for", 0, "the `TIME` that it stays open, such as 30m; at most 24h")
	cmd.Flags().StringVar(&request.Note, "note", "", "`TEXT` to keep with it")
	cmd.MarkFlagsOneRequired("client", "device", "arm")
	cmd.MarkFlagsOneRequired("for")
	return cmd
}

func writeWindow(w io.Writer, window control.Window) {
	fmt.Fprintf(w, "Change window %d, for %s: %s.\n", window.ID, window.Scope, windowState(window))
}

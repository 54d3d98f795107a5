package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"icsdqn/internal/control"
	"icsdqn/internal/verdicts"
)

func verdictCommand() *cobra.Command {
	o := new(operating)
	change := func(use, short string, route control.Route[control.ID, control.Outcome]) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), RunE: withID(func(cmd *cobra.Command, id uint64) error {
			return show(cmd, o, route, control.ID{ID: id}, writeOutcome)
		})}
	}
	cmd := parentCommand(o, "verdict", "Tell a running gateway what some traffic was",
		`Tell the gateway that an alert group, or the traffic of a time range, was normal
or an attack. Verdicts are all that it learns from once it has left learn mode.`,
		listCommand(o, "list", "List the verdicts", control.ListVerdicts, "VERDICT\tTIME\tUSER\tSTATE\tSAYS\tNOTE", func(v control.Verdict) []any {
			return []any{v.ID, v.Time, v.User, verdictState(&v), v.Summary(), v.Note}
		}),
		giveCommand(o, verdicts.Normal, "Let such traffic pass from now on"),
		giveCommand(o, verdicts.Attack, "Confirm an alert, or report an attack that was missed"),
		change("withdraw VERDICT", "Undo a verdict, and all that was learned from it", control.WithdrawVerdict),
		change("reinstate VERDICT", "Put a withdrawn or suspended verdict back in force", control.ReinstateVerdict),
	)
	cmd.Example = `  icsdqn verdict normal 12 --note "new recipe"
  icsdqn verdict attack --from 14:05 --to 14:10 --client 192.0.2.7 --function 6 --preview
  icsdqn verdict withdraw 3`
	return cmd
}

func giveCommand(o *operating, label verdicts.Label, short string) *cobra.Command {
	g := giving{VerdictRequest: control.VerdictRequest{Label: label}}
	cmd := &cobra.Command{
		Use: string(label) + " GROUP | --from TIME [--to TIME]", Short: short, Args: cobra.MaximumNArgs(1),
		RunE: withID(func(cmd *cobra.Command, id uint64) error {
			if g.Group = id; id == 0 && g.From.IsZero() {
				return usageError{errors.New("name an alert group, or a time range with --from")}
			}
			return g.run(cmd, o)
		}),
	}
	g.addTo(cmd)
	return cmd
}

// giving is the flags of a command that gives a verdict.
type giving struct {
	control.VerdictRequest
	preview, yes bool
}

func (g *giving) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	addTimeFlag(cmd, &g.From, "from", "only traffic since `TIME`, such as 14:05, or 10m for ten minutes ago")
	addTimeFlag(cmd, &g.To, "to", "only traffic until `TIME`")
	addAddressFlags(cmd, &g.Client, &g.Device)
	addOptional(cmd, &g.Unit, "unit", "only this Modbus `UNIT`")
	addOptional(cmd, &g.Function, "function", "only this function `CODE`")
	addOptional(cmd, &g.Address, "address", "only operations on this `POINT`, counted from 0")
	addOptional(cmd, &g.Min, "min", "only messages in which that point has at least this `VALUE`, as on the wire")
	addOptional(cmd, &g.Max, "max", "only messages in which that point has at most this `VALUE`")
	flags.BoolVar(&g.Requests, "requests", false, "only requests")
	flags.BoolVar(&g.Replies, "replies", false, "only replies")
	flags.BoolVar(&g.Flagged, "flagged", false, "only what raised an alert")
	flags.StringVar(&g.Note, "note", "", "`TEXT` to keep with the verdict")
	flags.BoolVar(&g.preview, "preview", false, "show what it would cover, and change nothing")
	flags.BoolVarP(&g.yes, "yes", "y", false, "do not ask first")
}

func (g *giving) run(cmd *cobra.Command, o *operating) error {
	if g.preview {
		return show(cmd, o, control.PreviewVerdict, g.VerdictRequest, writePreview)
	}
	if o.asks(g.yes) {
		preview, err := call(cmd, o, control.PreviewVerdict, g.VerdictRequest)
		if err != nil {
			return err
		}
		writePreview(cmd.ErrOrStderr(), preview)
		if err := confirm(cmd, fmt.Sprintf("Mark it as %s?", g.Label)); err != nil {
			return err
		}
		g.Selection = preview.Selection // and not what has come since
	}
	return show(cmd, o, control.GiveVerdict, g.VerdictRequest, writeOutcome)
}

func writePreview(w io.Writer, p control.Preview) {
	fmt.Fprintf(w, "Messages from %s to %s: %d\n", clock(p.Selection.From), clock(p.Selection.To), p.Messages)
	g := newGrid(w)
	g.row("MESSAGES", "FLAGGED", "WHAT", "VALUES")
	for _, f := range p.Flows.Items {
		g.row(f.Messages, f.Flagged, f.What, joinRanges(append(f.Written, f.Read...)))
	}
	g.end()
	if more := p.Flows.Total - len(p.Flows.Items); more > 0 {
		fmt.Fprintf(w, "Further operations: %d\n", more)
	}
	if len(p.Groups) > 0 {
		fmt.Fprintf(w, "It closes alert groups %v.\n", p.Groups)
	}
	writeWarnings(w, p.Warnings)
}

func verdictState(v *control.Verdict) string {
	return cmp.Or(when(v.Contested, "contested"), string(v.State))
}

func writeOutcome(w io.Writer, o control.Outcome) {
	if v := o.Verdict; v == nil {
		fmt.Fprintln(w, "The change window is decided. It had no traffic to learn from.")
	} else {
		fmt.Fprintf(w, "Verdict %d is %s (%s).%s\n", v.ID, verdictState(v), v.Summary(), when(o.Checkpoint != 0, fmt.Sprintf(" The checkpoint is now %d.", o.Checkpoint)))
	}
	writeWarnings(w, o.Warnings)
}

package main

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"icsdqn/internal/control"
	"icsdqn/policy"
)

func statusCommand() *cobra.Command {
	var o operating
	cmd := &cobra.Command{
		Use: "status", Short: "Show what a running gateway is doing", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return show(cmd, &o, control.GetStatus, control.None{}, writeStatus)
		},
	}
	o.addTo(cmd)
	return cmd
}

func writeStatus(w io.Writer, s control.Status) {
	g := newGrid(w)
	defer g.end()
	g.row("Mode", s.Mode.String()+when(s.Mode != s.ConfiguredMode, ", in place of the configured "+s.ConfiguredMode.String()))
	for _, trouble := range s.Troubles {
		g.row("TROUBLE", trouble)
	}
	g.line("Traffic", "%d messages since %s, %d flagged, %d blocked", s.Messages, clock(s.Started), s.Flagged, s.Blocked)
	for _, d := range s.Devices {
		g.line("Device", "%s: %s", d.Name, cmp.Or(d.Trouble, when(d.LastReply.IsZero(), "no reply yet"), "last replied at "+clock(d.LastReply)))
	}
	g.line("Open alerts", "%d, in groups: %d%s", s.OpenAlerts.Alerts, s.OpenAlerts.Groups,
		when(s.DroppedAlerts > 0, fmt.Sprintf("; %d more came too fast to be grouped", s.DroppedAlerts)))
	for _, window := range s.Windows {
		g.line("Change window", "%d, for %s: %s", window.ID, window.Scope, windowState(window))
	}
	if c := s.Checkpoint; c == nil {
		g.row("Checkpoint", "none yet")
	} else {
		g.line("Checkpoint", "%d, %s at %s; verdicts in force: %d", c.Number, c.Cause, clock(c.Time), len(c.Verdicts)-len(c.Contested))
		writeReadiness(g, s.Readiness)
	}
	g.row("Learner", learnerState(s.Learner))
	p := s.Pool
	g.line("Pool", "%s of %s%s%s", mebibytes(p.Baseline+p.Recent+p.Thinned), mebibytes(p.MaxBytes),
		when(!p.WholeSince.IsZero(), ", whole since "+clock(p.WholeSince)), when(p.Shed > 0, fmt.Sprintf("; %d messages were not recorded", p.Shed)))
}

func writeReadiness(g grid, r control.Readiness) {
	g.row("False alarms", cmp.Or(r.FalseAlarms, "unknown"))
	for _, doubt := range r.Doubts {
		g.row("Doubt", "the baseline may be too short: "+doubt)
	}
	g.row("Always-pass rules", r.AlwaysPassRules)
}

func learnerState(l control.Learner) string {
	switch {
	case l.Stage != "":
		return fmt.Sprintf("%s, %d of %d", l.Stage, l.Done, l.Total)
	case l.Last != nil:
		return fmt.Sprintf("resting; its candidate of %s was %s: %s", clock(l.Last.Time), accepted(l.Last.Accepted), l.Last.Reason)
	}
	return "resting"
}

func accepted(so bool) string { return cmp.Or(when(so, "accepted"), "rejected") }

func modeCommand() *cobra.Command {
	var o operating
	var yes bool
	cmd := &cobra.Command{
		Use:   "mode [learn|monitor|enforce]",
		Short: "Show or change a running gateway's mode",
		Long: `Show or change the mode, between two messages and without dropping a connection.

Leaving learn mode first trains on what was recorded, which takes some seconds.
The mode outlives a restart, unless the configured one is changed.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return show(cmd, &o, control.GetStatus, control.None{}, func(w io.Writer, s control.Status) { fmt.Fprintln(w, s.Mode) })
			}
			mode, err := policy.ParseMode(args[0])
			if err != nil {
				return usageError{err}
			}
			if o.asks(yes) {
				if err := confirmMode(cmd, &o, mode); err != nil {
					return err
				}
			}
			return show(cmd, &o, control.SetMode, control.ModeChange{Mode: mode}, writeStatus)
		},
	}
	o.addTo(cmd)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

// confirmMode asks before the two changes that can do harm.
func confirmMode(cmd *cobra.Command, o *operating, mode policy.Mode) error {
	s, err := call(cmd, o, control.GetStatus, control.None{})
	switch {
	case err != nil || mode == s.Mode || mode == policy.Monitor:
		return err
	case mode == policy.Learn:
		return confirm(cmd, "Learn mode blocks nothing, takes all traffic as normal, and replaces the model. Learn?")
	}
	g := newGrid(cmd.ErrOrStderr())
	writeReadiness(g, s.Readiness)
	g.end()
	return confirm(cmd, when(s.Readiness.AlwaysPassRules == 0, "Without always-pass rules, a shutdown command that learning never saw will be blocked. ")+"Enforce?")
}

func auditCommand() *cobra.Command {
	var o operating
	cmd := listCommand(&o, "audit", "List who changed what in a running gateway", control.ListAudit, "TIME\tUSER\tACTION\tID\tDETAIL",
		func(e control.AuditEntry) []any {
			return []any{e.Time, e.User, e.Action, when(e.ID != 0, fmt.Sprint(e.ID)), e.Detail}
		})
	o.addTo(cmd)
	return cmd
}

func windowState(w control.Window) string {
	switch {
	case w.Decision != "":
		return "judged " + string(w.Decision)
	case w.Until.After(time.Now()):
		return "open until " + clock(w.Until)
	}
	return "ended; approve or reject it"
}

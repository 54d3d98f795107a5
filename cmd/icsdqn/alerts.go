package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"icsdqn/internal/alerts"
	"icsdqn/internal/control"
)

func alertsCommand() *cobra.Command {
	var o operating
	var q control.AlertQuery
	cmd := &cobra.Command{
		Use:   "alerts [GROUP]",
		Short: "List a running gateway's alert groups, or show one",
		Long: `List the alert groups that have no verdict yet, or show one with the traffic
around it. A group is the alerts of one client, device, operation, point and kind.`,
		Args: cobra.MaximumNArgs(1),
		RunE: withID(func(cmd *cobra.Command, id uint64) error {
			if id != 0 {
				return show(cmd, &o, control.GetAlert, control.ID{ID: id}, writeAlert)
			}
			found, err := call(cmd, &o, control.ListAlerts, q)
			if err != nil {
				return err
			}
			list := control.List[alerts.Group]{Items: found.Items, Total: found.Total.Groups}
			return writeList(cmd, &o, list, q.Page, "GROUP\tLAST\tALERTS\tBLOCKED\tVERDICT\tWHAT\tWHY", func(g alerts.Group) []any {
				why := g.Reason + when(g.Values.High > g.Values.Low, "; values "+g.Values.Text)
				return []any{g.ID, g.Last, g.Count, g.Blocked, verdictOf(g), g.What, cmp.Or(when(g.Overflow, g.Signature), why)}
			})
		}),
	}
	o.addTo(cmd)
	addPageFlags(cmd, &q.Page)
	addAddressFlags(cmd, &q.Client, &q.Device)
	addTimeFlag(cmd, &q.Since, "since", "only groups with an alert since `TIME`, such as 14:05 or 10m")
	cmd.Flags().BoolVar(&q.All, "all", false, "include the groups that have a verdict")
	return cmd
}

func verdictOf(g alerts.Group) string {
	return cmp.Or(when(g.Verdict != 0, fmt.Sprint(g.Verdict)), "none")
}

func writeAlert(w io.Writer, a control.AlertDetail) {
	g := newGrid(w)
	defer g.end()
	g.line("Group", "%d: %s (%s)", a.ID, a.Signature, a.Source)
	g.row("What", a.What)
	g.row("Why", a.Reason)
	g.line("Alerts", "%d from %s to %s, %d blocked", a.Count, clock(a.First), clock(a.Last), a.Blocked)
	if a.Values.Text != "" {
		g.row("Values", a.Values.Text)
	}
	if len(a.Learned) > 0 {
		g.row("Allowed", joinRanges(a.Learned))
	}
	g.row("Verdict", verdictOf(a.Group))
	g.row()

	const around, mostValues = 8, 16
	first := slices.IndexFunc(a.Traffic, func(m control.Message) bool { return m.InGroup })
	for _, m := range a.Traffic[max(0, first-around):min(len(a.Traffic), first+around+1)] {
		values := fmt.Sprint(m.Values[:min(len(m.Values), mostValues)]) + when(len(m.Values) > mostValues, "...")
		g.row(m.Time.Local().Format("15:04:05.000"), when(m.Flagged, "ALERT"), m.What, when(len(m.Values) > 0, values))
	}
}

package armeval

import (
	"fmt"
	"io"
	"strings"

	"icsdqn/internal/report"
	"icsdqn/statemonitor"
)

// WriteText writes the result for a terminal.
func (r *Result) WriteText(w io.Writer) error {
	_, err := fmt.Fprintf(w, "%s\n\n%s\n%s\n%s", r.protocol(), r.summary(), r.methods(), r.kinds())
	return err
}

// Page returns the result as a report on the named logs.
func (r *Result) Page(logs string) report.Page {
	figures := report.Figures{
		{Label: "State accuracy", Value: r.Methods[2].Right.percent(), Note: r.Methods[2].Right.outOf() + " samples"},
		{Label: "Normal cycles alerted", Value: r.FalseAlerts.percent(), Note: r.FalseAlerts.outOf()},
		{Label: "Attacks alerted", Value: r.Attacks.percent(), Note: r.Attacks.outOf() + ", constructed"},
	}
	if r.Faults.Total > 0 {
		figures = append(figures, report.Figure{Label: "Faulty cycles alerted", Value: r.Faults.percent(), Note: r.Faults.outOf() + ", recorded"})
	}
	confusion := report.Confusion{Title: "PSO-H-SVM by state", Counts: r.Confusion}
	for s := range r.task.States {
		confusion.Classes = append(confusion.Classes, r.task.Name(statemonitor.State(s+1)))
	}
	return report.Page{Title: "Arm monitor evaluation", Subtitle: logs, Parts: []report.Part{
		figures, report.Paragraph(r.protocol()), r.summary(),
		report.Heading("States"), r.methods(), confusion, r.timeline(),
		report.Heading("Attacks"),
		report.Paragraph("Each attack overwrites one state of a held-out cycle with the commands of another. Abrupt attacks jump " +
			"at the seams; blended ones fade the difference out smoothly. Delays are the median and the 95th percentile, from the first injected command."),
		r.kinds(), r.delays(),
	}}
}

func (r *Result) protocol() string {
	parts := "whole runs"
	if !r.WholeRuns {
		parts = "stretches of whole cycles"
	}
	return fmt.Sprintf("%d %s in %d folds, each streamed without cycle marks through a model trained on the others.", r.Runs, parts, r.Folds)
}

func (r *Result) summary() report.Table {
	t := report.Table{Rows: [][]string{
		{"State accuracy", r.Methods[2].Right.String()},
		{"Normal cycles alerted", r.FalseAlerts.String()},
		{"The same, if every flicker counted", r.PaperRuleFalseAlerts.String()},
		{"Mid-cycle starts alerted within 10 s", r.LateStartAlerts.String()},
		{"Attacks alerted", r.Attacks.String()},
		{"Abrupt attacks alerted", r.Abrupt.String()},
		{"Blended attacks alerted", r.Blended.String()},
		{"Attacks alerted by the order alone", Share{Count: r.Attacks.ByOrder, Total: r.Attacks.Total}.String()},
		{"Abrupt delay, median / 95th percentile", r.Abrupt.delay()},
		{"Blended delay, median / 95th percentile", r.Blended.delay()},
	}}
	if r.Faults.Total > 0 {
		t.Rows = append(t.Rows, []string{"Faulty cycles alerted", r.Faults.String()})
	}
	return t
}

func (r *Result) methods() report.Table {
	t := report.Table{Title: "Classifiers, on the same features", Header: []string{"Method", "Accuracy", "C / gamma in the first fold"}}
	for _, m := range r.Methods {
		var params []string
		for _, p := range m.Params[0] {
			params = append(params, fmt.Sprintf("%.3g / %.3g", p.C, p.Gamma))
		}
		t.Rows = append(t.Rows, []string{m.Name, m.Right.percent(), strings.Join(params, ", ")})
	}
	return t
}

func (r *Result) kinds() report.Table {
	t := report.Table{Title: "Attacks alerted, by kind", Header: []string{"Attack", "Abrupt", "Delay", "Blended", "Delay"}}
	for _, k := range r.Kinds {
		name := r.task.States[k.With-1] + " in place of " + r.task.States[k.Overwritten-1]
		if k.Table3 {
			name += " (Table 3)"
		}
		t.Rows = append(t.Rows, []string{name, k.Abrupt.outOf(), k.Abrupt.delay(), k.Blended.outOf(), k.Blended.delay()})
	}
	return t
}

func (r *Result) delays() report.Lines {
	chart := report.Lines{Title: "How soon attacks alert", XLabel: "seconds since the first injected command", YLabel: "% of attacks"}
	for i, d := range []Detection{r.Abrupt, r.Blended} {
		series := report.Series{Name: []string{"abrupt", "blended"}[i], X: []float64{0}, Y: []float64{0}}
		for n, delay := range d.delays {
			if n+1 == len(d.delays) || d.delays[n+1] > series.X[len(series.X)-1]+0.02 {
				series.X, series.Y = append(series.X, delay), append(series.Y, 100*float64(n+1)/float64(d.Total))
			}
		}
		chart.Series = append(chart.Series, series)
	}
	return chart
}

func (r *Result) timeline() report.Timeline {
	run := firstMinute(r.longest)
	said := report.Series{Name: "classified state"}
	alerted := report.Marks{Name: "alert"}
	for i, s := range run.Samples {
		t := s.Time - run.Samples[0].Time
		said.X, said.Y = append(said.X, t), append(said.Y, float64(r.longestVerdicts[i].State))
		if alerts(r.longestVerdicts[i]) {
			alerted.At = append(alerted.At, t)
		}
	}
	return report.Timeline{
		Title: "A held-out run: the classifier against the labels", XLabel: "seconds", YLabel: "state",
		Series: []report.Series{said}, Bands: bands(run, r.task), Marks: []report.Marks{alerted},
	}
}

package eval

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"icsdqn/internal/report"
)

// Method says in one line how the result was obtained.
func (c *Continual) Method() string {
	return fmt.Sprintf("Trained without labels on the first 20%%, then streamed with a simulated operator; the last %d records tested; seed %d",
		len(c.Frozen.trial.rows), c.Frozen.Seed)
}

func (c *Continual) tables() []report.Table {
	models := report.Table{
		Title:  "Frozen and learning",
		Header: append(metricsHeader("Model"), "Errors"),
		Rows: [][]string{
			append(c.Frozen.row("Frozen"), strconv.Itoa(c.Frozen.errors())),
			append(c.Learning.row("Learning"), strconv.Itoa(c.Learning.errors())),
		},
	}
	recall := report.Table{Title: "Recall by category", Header: []string{"Category", "Frozen", "Learning"}}
	for _, name := range c.categories() {
		recall.Rows = append(recall.Rows, []string{name, fixed(c.Frozen.RecallByCategory[name]), fixed(c.Learning.RecallByCategory[name])})
	}
	v := c.Verdicts
	work := report.Table{Title: "What was learned from", Header: []string{"Measure", "Result"}, Rows: [][]string{
		{"Alert groups judged attack", strconv.Itoa(v.Attack)},
		{"Alert groups judged normal", strconv.Itoa(v.Normal)},
		{"Missed episodes reported", strconv.Itoa(v.Missed)},
		{"Wrong verdicts among these", strconv.Itoa(v.Wrong)},
		{"Contested, and not applied", strconv.Itoa(v.Contested)},
		{"Candidates adopted", fmt.Sprintf("%d of %d", c.Adopted, c.Candidates)},
		{"Largest loss of a category's recall", fixed(c.Forgetting)},
	}}
	return []report.Table{models, recall, work}
}

func (c *Continual) categories() []string { return slices.Sorted(maps.Keys(c.Frozen.RecallByCategory)) }

// Text returns the result for a terminal.
func (c *Continual) Text() string { return text(c.Method(), c.tables()) }

// Page returns the report on the named dataset.
func (c *Continual) Page(name string) report.Page {
	v := c.Verdicts
	parts := []report.Part{report.Figures{
		{Label: "F1, learning", Value: fmt.Sprintf("%.3f", c.Learning.F1), Note: fmt.Sprintf("frozen %.3f", c.Frozen.F1)},
		{Label: "Errors left", Value: report.Percent(c.ErrorRatio), Note: fmt.Sprintf("%d against %d", c.Learning.errors(), c.Frozen.errors())},
		{Label: "Verdicts used", Value: strconv.Itoa(v.Attack + v.Normal + v.Missed), Note: fmt.Sprintf("%d of them wrong", v.Wrong)},
	}}
	for _, table := range c.tables() {
		parts = append(parts, table)
	}
	var recall []report.Series
	for _, name := range c.categories() {
		recall = append(recall, c.series(name, func(s Step) float64 { return s.RecallByCategory[name] }))
	}
	const hours = "Hours of streaming"
	parts = append(parts,
		report.Heading("Over time"),
		report.Paragraph("Each point is the model of that hour, tested on the last 20% without learning."),
		report.Lines{Title: "F1", XLabel: hours, YLabel: "F1", Series: []report.Series{
			c.series("Learning", func(s Step) float64 { return s.F1 }),
			c.series("Frozen", func(Step) float64 { return c.Frozen.F1 }),
		}},
		report.Lines{Title: "False positives", XLabel: hours, YLabel: "Percent of normal records", Series: []report.Series{
			c.series("Learning", func(s Step) float64 { return 100 * s.FPR }),
			c.series("Frozen", func(Step) float64 { return 100 * c.Frozen.FPR }),
		}},
		report.Lines{Title: "Recall by category", XLabel: hours, YLabel: "Recall", Series: recall})
	return report.Page{Title: "Continual learning on " + name, Subtitle: c.Method(), Parts: parts}
}

func (c *Continual) series(name string, figure func(Step) float64) report.Series {
	s := report.Series{Name: name}
	for _, step := range c.Steps {
		s.X, s.Y = append(s.X, step.Hours), append(s.Y, figure(step))
	}
	return s
}

package eval

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"icsdqn/agent"
	"icsdqn/internal/report"
	"icsdqn/policy"
)

// Method says in one line how the result was obtained.
func (r *Result) Method() string {
	method := map[Split]string{
		ByTime:  "Split by time",
		Shuffle: "Random split, which flatters: each attack episode is on both sides",
		Paper:   "The paper's random split of the write commands, ten times over, which flatters: each attack episode is on both sides",
	}[r.Split]
	switch {
	case r.NormalOnly:
		method += "; trained on normal traffic and drills"
	case r.Withheld != "":
		method += "; trained without any " + r.Withheld
	}
	return fmt.Sprintf("%s; %d records tested; network %s; seed %d", method, len(r.trial.rows), r.Network, r.Seed)
}

func fixed(v float64) string { return strconv.FormatFloat(v, 'f', 4, 64) }

func (m Metrics) row(name string) []string {
	return []string{name, fixed(m.Accuracy), fixed(m.Precision), fixed(m.Recall), fixed(m.F1), fmt.Sprintf("%.3f%%", 100*m.FPR)}
}

func metricsHeader(first string) []string {
	return []string{first, "Accuracy", "Precision", "Recall", "F1", "False positives"}
}

// Tables returns the result as tables, for the terminal and the report alike.
func (r *Result) Tables() []report.Table {
	tables := append(SearchTables(r.Search), report.Table{
		Title:  "Against the baselines",
		Header: metricsHeader("Detector"),
		Rows: [][]string{
			r.row("DQN and rules"),
			r.Baselines.RulesAlone.row("Rules alone"),
			r.Baselines.AlwaysNormal.row("Always normal"),
		},
	})
	if r.Table != nil {
		tables = append(tables, r.table())
	}
	if o := r.Operations; o != nil {
		e := o.Episodes
		tables = append(tables, report.Table{Title: "In operation", Header: []string{"Measure", "Result"}, Rows: [][]string{
			{"Attack episodes found", fmt.Sprintf("%d of %d (%s)", e.Found, e.Total, report.Percent(e.Share))},
			{"Found at their first record", strconv.Itoa(e.AtOnce)},
			{"Delay to detection", fmt.Sprintf("mean %.1f s, longest %.0f s", e.MeanDelay, e.MaxDelay)},
			{"Falsely flagged records a day", policy.Rate(o.FalseAlarmsPerDay)},
			{fmt.Sprintf("Recall at a budget of %g a day", o.Strict.Budget), fmt.Sprintf("%s, with %s a day", fixed(o.Strict.Recall), policy.Rate(o.Strict.FalseAlarmsPerDay))},
		}})
	}
	if p := r.Paper; p != nil {
		sizes := report.Table{Title: "By training size", Header: metricsHeader("Training rows")}
		for _, size := range p.BySize {
			sizes.Rows = append(sizes.Rows, size.row(strconv.Itoa(size.Rows)))
		}
		folds := report.Table{Title: "Six-fold cross-validation", Header: []string{"Fold", "Area under ROC"}}
		for i, area := range p.FoldAUCs {
			folds.Rows = append(folds.Rows, []string{strconv.Itoa(i + 1), fixed(area)})
		}
		tables = append(tables, sizes, folds)
	}
	return tables
}

// Text returns the result for a terminal.
func (r *Result) Text() string {
	return text(r.Table.Summary()+r.Method(), append(r.Tables(), categoryTable(r.RecallByCategory)))
}

func categoryTable(recall map[string]float64) report.Table {
	categories := report.Table{Header: []string{"Category", "Recall"}}
	for _, bar := range recallBars(recall) {
		categories.Rows = append(categories.Rows, []string{printable(bar.Label), fixed(bar.Value)})
	}
	return categories
}

// appendTables adds the lines of a note, and then the tables.
func appendTables(parts []report.Part, note string, tables []report.Table) []report.Part {
	for line := range strings.Lines(note) {
		parts = append(parts, report.Paragraph(line))
	}
	for _, table := range tables {
		parts = append(parts, table)
	}
	return parts
}

func text(method string, tables []report.Table) string {
	blocks := []string{method + "\n"}
	for _, table := range tables {
		blocks = append(blocks, table.String())
	}
	return strings.Join(blocks, "\n")
}

func recallBars[K int | string](recall map[K]float64) (bars []report.Bar) {
	for _, key := range slices.Sorted(maps.Keys(recall)) {
		bars = append(bars, report.Bar{Label: fmt.Sprint(key), Value: recall[key], Text: report.Percent(recall[key])})
	}
	return bars
}

// Page returns the report on the named dataset.
func (r *Result) Page(name string) report.Page {
	figures := report.Figures{
		{Label: "F1", Value: fmt.Sprintf("%.3f", r.F1), Note: fmt.Sprintf("rules alone %.3f", r.Baselines.RulesAlone.F1)},
		{Label: "Recall", Value: report.Percent(r.Recall), Note: fmt.Sprintf("%d of %d attack records", r.TP, r.TP+r.FN)},
		{Label: "False positives", Value: fmt.Sprintf("%.2f%%", 100*r.FPR), Note: fmt.Sprintf("%d of %d normal records", r.FP, r.FP+r.TN)},
	}
	if o := r.Operations; o != nil {
		figures = append(figures, report.Figure{Label: "Episodes found", Value: report.Percent(o.Episodes.Share), Note: fmt.Sprintf("%d of %d", o.Episodes.Found, o.Episodes.Total)})
	}
	parts := appendTables([]report.Part{figures}, r.Table.Summary(), r.Tables())
	parts = append(parts,
		report.Confusion{Title: "Confusion matrix", Classes: []string{"Normal", "Attack"}, Counts: [][]int{{r.TN, r.FP}, {r.FN, r.TP}}},
		report.Bars{Title: "Recall by category", Max: 1, Bars: recallBars(r.RecallByCategory)},
		report.Bars{Title: "Recall by attack", Max: 1, Bars: recallBars(r.RecallByAttack)},
		report.Heading("Every threshold"))
	parts = append(parts, r.thresholdCharts()...)
	parts = append(parts, report.Heading("Training"))
	parts = append(parts, trainingCharts(r.trial.trained.Training.Curve, "exploration included", "Mean squared error")...)
	if r.Operations != nil {
		parts = append(parts, report.Heading("The test period"))
		parts = append(parts, r.trial.timelines()...)
	}
	return report.Page{Title: "Evaluation on " + name, Subtitle: r.Method(), Parts: parts}
}

func (r *Result) thresholdCharts() []report.Part {
	c := sweep(r.trial.rows)
	roc := []report.Series{{Name: "DQN and rules", X: c.fpr, Y: c.recall}}
	if r.Paper != nil {
		roc = nil
		for i, fold := range r.Paper.folds {
			roc = append(roc, report.Series{Name: fmt.Sprintf("Fold %d", i+1), X: fold.fpr, Y: fold.recall})
		}
	}
	return []report.Part{
		rocChart(r.AUC, roc),
		report.Lines{Title: "Precision and recall", XLabel: "Recall", YLabel: "Precision", Series: []report.Series{{X: c.recall, Y: c.precision}}},
	}
}

func rocChart(area float64, series []report.Series) report.Lines {
	return report.Lines{Title: "ROC, area " + fixed(area), XLabel: "False-positive rate", YLabel: "Recall", LogX: true, Series: series}
}

func trainingCharts(curve []agent.Round, rewardNote, lossName string) []report.Part {
	var steps, reward, loss []float64
	for _, round := range curve {
		steps, reward, loss = append(steps, float64(round.Step)), append(reward, round.Reward), append(loss, round.Loss)
	}
	return []report.Part{
		report.Lines{Title: "Reward, " + rewardNote, XLabel: "Step", YLabel: "Mean reward", Series: []report.Series{{X: steps, Y: reward}}},
		report.Lines{Title: "Loss", XLabel: "Step", YLabel: lossName, Series: []report.Series{{X: steps, Y: loss}}},
	}
}

package eval

import (
	"fmt"
	"strconv"
	"strings"

	"icsdqn/agent"
	"icsdqn/internal/report"
)

// Method says in one line how the result was obtained.
func (c *Classification) Method() string {
	method := "Random split, 10 to 1"
	if c.Split == ByTime {
		method = "Split by time"
	}
	if c.Withheld != "" {
		method += "; trained without any " + c.Withheld
	}
	return fmt.Sprintf("%s; %d rows trained on and %d tested; classifier %s; seed %d", method, c.taught, len(c.trial.rows), c.Network, c.Seed)
}

func marksRow(m agent.Marks, names ...string) []string {
	return append(names, fixed(m.Accuracy), fixed(m.Precision), fixed(m.Recall), fixed(m.F1))
}

func marksHeader(names ...string) []string {
	return append(names, "Accuracy", "Precision", "Recall", "F1")
}

// SearchTables returns the table of a grid search, if there was one.
func SearchTables(candidates agent.Candidates) []report.Table {
	if len(candidates) == 0 {
		return nil
	}
	t := report.Table{Title: "Grid search, on validation data", Header: marksHeader("Searched on validation data", "Learning rate", "Weight decay")}
	for _, c := range candidates {
		t.Rows = append(t.Rows, marksRow(c.Marks, c.Design.String(), fmt.Sprintf("%.3g", c.LearningRate), fmt.Sprintf("%.3g", c.WeightDecay)))
	}
	t.Rows[0][0] += " (chosen)"
	return []report.Table{t}
}

func (f *ClassFigures) table() report.Table {
	t := report.Table{Title: "By class", Header: marksHeader("Class", "Rows")}
	rows := 0
	for _, c := range f.Classes {
		t.Rows, rows = append(t.Rows, marksRow(c.Marks, printable(c.Name), strconv.Itoa(c.Rows))), rows+c.Rows
	}
	t.Rows = append(t.Rows, marksRow(f.Overall, "Over all classes", strconv.Itoa(rows)))
	return t
}

// printable keeps a file's text from steering the terminal.
func printable(text string) string { return strings.Trim(strconv.QuoteToGraphic(text), `"`) }

func (c *Classification) tables() []report.Table {
	return append(SearchTables(c.Search), report.Table{
		Title:  "Attack or normal",
		Header: metricsHeader("Detector"),
		Rows:   [][]string{c.row("Classifier"), measure(c.trial.rows, never).row("Always normal")},
	}, c.table())
}

// Text returns the result for a terminal.
func (c *Classification) Text() string {
	return text(c.Table.Summary()+c.Method(), append(c.tables(), categoryTable(c.RecallByCategory)))
}

// Page returns the report on the named dataset.
func (c *Classification) Page(name string) report.Page {
	parts := []report.Part{report.Figures{
		{Label: "Accuracy", Value: report.Percent(c.Accuracy), Note: fmt.Sprintf("%d errors in %d rows", c.errors(), len(c.trial.rows))},
		{Label: "F1", Value: fmt.Sprintf("%.3f", c.F1), Note: fmt.Sprintf("%.3f over the classes", c.Overall.F1)},
		{Label: "False positives", Value: report.Percent(c.FPR), Note: fmt.Sprintf("%d of %d normal rows", c.FP, c.FP+c.TN)},
	}}
	parts = appendTables(parts, c.Table.Summary(), c.tables())
	confusion := report.Confusion{Title: "Confusion matrix", Counts: make([][]int, len(c.Classes))}
	for i, class := range c.Classes {
		confusion.Classes = append(confusion.Classes, class.Name)
		for _, n := range c.Confusion[i] {
			confusion.Counts[i] = append(confusion.Counts[i], int(n))
		}
	}
	roc := sweep(c.trial.rows)
	parts = append(parts, confusion,
		report.Bars{Title: "Recall by category", Max: 1, Bars: recallBars(c.RecallByCategory)},
		rocChart(c.AUC, []report.Series{{X: roc.fpr, Y: roc.recall}}),
		report.Heading("Training"))
	parts = append(parts, trainingCharts(c.curve, "+1 for a right class and -1 for a wrong one", "Cross-entropy")...)
	return report.Page{Title: "Evaluation on " + name, Subtitle: c.Method(), Parts: parts}
}

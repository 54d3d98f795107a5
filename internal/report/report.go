// Package report writes results as one HTML page that needs nothing else: no
// script, and nothing loaded from outside. All text is shown as text.
package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"icsdqn/internal/disk"
	"icsdqn/internal/input"
)

// A Page is a whole report.
type Page struct {
	Title, Subtitle string
	Parts           []Part
}

// A Part is one of this package's types: [Heading], [Paragraph], [Figures],
// [Table], [Confusion], [Bars], [Lines] or [Timeline].
type Part interface {
	// view returns the name of the part's template and what that shows.
	view() (name string, data any, err error)
}

// A Heading starts a section.
type Heading string

// A Paragraph is plain text.
type Paragraph string

// Figures are headline numbers, side by side.
type Figures []Figure

// A Figure is one headline number, already formatted.
type Figure struct{ Label, Value, Note string }

// A Table has names in its first column and figures in the others.
type Table struct {
	Title  string
	Header []string
	Rows   [][]string
}

// String sets the table for a terminal, without its title.
func (t Table) String() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range append([][]string{t.Header}, t.Rows...) {
		if row != nil {
			fmt.Fprintln(columns, strings.Join(row, "\t"))
		}
	}
	_ = columns.Flush() // a Builder cannot fail
	return text.String()
}

// A Confusion is a confusion matrix: Counts[actual][predicted].
type Confusion struct {
	Title   string
	Classes []string
	Counts  [][]int
}

// Bars is a horizontal bar chart.
type Bars struct {
	Title string
	// Max is the value of a full bar; 0 means the largest value.
	Max  float64
	Bars []Bar
}

// A Bar is a value, with the text to show beside it.
type Bar struct {
	Label string
	Value float64
	Text  string
}

// Percent formats a fraction of 1, and NaN as a dash.
func Percent(fraction float64) string {
	if math.IsNaN(fraction) {
		return "–"
	}
	return fmt.Sprintf("%.2f%%", 100*fraction)
}

//go:embed page.html
var pageSource string

// Write writes the page.
func (p Page) Write(w io.Writer) error {
	templates, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	var body bytes.Buffer
	for _, part := range p.Parts {
		name, data, err := part.view()
		if err == nil {
			err = templates.ExecuteTemplate(&body, name, data)
		}
		if err != nil {
			return fmt.Errorf("drawing the report: %w", err)
		}
	}
	return templates.Execute(w, struct {
		Page
		Body template.HTML
	}{p, template.HTML(body.String())}) // escaped by the templates above
}

// Save writes the page to a file, which it replaces only once it is complete.
func (p Page) Save(path string) error {
	if err := disk.Export(path, p.Write); err != nil {
		return input.Explain(path, err)
	}
	return nil
}

func (h Heading) view() (string, any, error)   { return "heading", h, nil }
func (p Paragraph) view() (string, any, error) { return "paragraph", p, nil }
func (f Figures) view() (string, any, error)   { return "figures", f, nil }
func (t Table) view() (string, any, error)     { return "table", t, nil }

func (c Confusion) view() (string, any, error) {
	type cell struct {
		Count    int
		Share    string
		Shade    float64
		Diagonal bool
	}
	cells := make([][]cell, len(c.Counts))
	for actual, counts := range c.Counts {
		total := 0
		for _, n := range counts {
			total += n
		}
		for predicted, n := range counts {
			// The root keeps a few errors among many rows visible.
			shade := 0.35 * math.Sqrt(float64(n)/float64(max(total, 1)))
			cells[actual] = append(cells[actual], cell{n, Percent(float64(n) / float64(total)), shade, actual == predicted})
		}
	}
	return "confusion", struct {
		Confusion
		Cells [][]cell
	}{c, cells}, nil
}

func (b Bars) view() (string, any, error) {
	full := b.Max
	for _, bar := range b.Bars {
		if finite(bar.Value) {
			full = max(full, bar.Value)
		}
	}
	widths := make([]float64, len(b.Bars))
	for i, bar := range b.Bars {
		if bar.Value > 0 && finite(bar.Value) {
			widths[i] = math.Round(1000*bar.Value/full) / 10
		}
	}
	return "bars", struct {
		Title  string
		Bars   []Bar
		Widths []float64
	}{b.Title, b.Bars, widths}, nil
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

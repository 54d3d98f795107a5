package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"icsdqn/internal/control"
)

// A grid lines up rows of cells. Call Flush at the end.
type grid struct{ *tabwriter.Writer }

func newGrid(w io.Writer) grid { return grid{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (g grid) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if t, ok := cell.(time.Time); ok {
			cell = clock(t)
		}
		// People's notes must not steer the terminal.
		texts[i] = strings.Map(func(r rune) rune {
			if unicode.IsGraphic(r) {
				return r
			}
			return ' '
		}, fmt.Sprint(cell))
	}
	fmt.Fprintln(g, strings.TrimRight(strings.Join(texts, "\t"), "\t"))
}

func (g grid) line(title, format string, args ...any) { g.row(title, fmt.Sprintf(format, args...)) }

func (g grid) end() { _ = g.Flush() } // as with Fprint, a closed output is no failure of the command

func clock(t time.Time) string { return t.Local().Format(time.DateTime) }

func mebibytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

func when(so bool, text string) string {
	if so {
		return text
	}
	return ""
}

// writeList writes a table, or a line of JSON for each item.
func writeList[T any](cmd *cobra.Command, o *operating, list control.List[T], page control.Page, heading string, row func(T) []any) error {
	w := cmd.OutOrStdout()
	if left := list.Total - int(page.Offset) - len(list.Items); left > 0 {
		defer fmt.Fprintf(cmd.ErrOrStderr(), "%d more; see --limit and --offset.\n", left)
	}
	switch {
	case o.json:
		for _, item := range list.Items {
			if err := json.NewEncoder(w).Encode(item); err != nil {
				return err
			}
		}
	case len(list.Items) == 0:
		fmt.Fprintln(w, "None.")
	default:
		g := newGrid(w)
		fmt.Fprintln(g, heading)
		for _, item := range list.Items {
			cells := row(item)
			for i := range cells[:len(cells)-1] {
				if cells[i] == "" {
					cells[i] = "-" // a row that ends early would break its columns
				}
			}
			g.row(cells...)
		}
		return g.Flush()
	}
	return nil
}

func writeWarnings(w io.Writer, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintf(w, "Note: %s.\n", warning)
	}
}

// joinRanges gives the first few of many ranges.
func joinRanges(ranges []control.Range) string {
	const most = 16
	var texts []string
	for _, r := range ranges[:min(len(ranges), most)] {
		texts = append(texts, fmt.Sprint(r.Low)+when(r.High > r.Low, fmt.Sprint(" to ", r.High)))
	}
	return strings.Join(texts, ", ") + when(len(ranges) > most, fmt.Sprintf(", and %d more", len(ranges)-most))
}

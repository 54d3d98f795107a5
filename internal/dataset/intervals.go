package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"icsdqn/internal/input"
	"icsdqn/internal/table"
	"icsdqn/record"
)

// An Interval is the time of one attack, both ends included.
type Interval struct {
	From, To time.Time
	// File and Category may be empty.
	File, Category string
}

const maxIntervals = 100_000

var (
	startName = regexp.MustCompile(`^(attack )?(start|starting|begin|from)( |time|$)`)
	endName   = regexp.MustCompile(`^(attack )?(end|ending|stop|to|until)( |time|$)`)
)

// ReadIntervals reads a table with columns such as start and end.
func ReadIntervals(path string) (intervals []Interval, err error) {
	f, err := input.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	t, err := table.Open(f, func(names []string) bool {
		return slices.ContainsFunc(names, startName.MatchString) && slices.ContainsFunc(names, endName.MatchString)
	})
	if errors.Is(err, table.ErrNoHeader) {
		return nil, fmt.Errorf("%w with the columns start and end; add one", err)
	} else if err != nil {
		return nil, err
	}
	start, end := slices.IndexFunc(t.Names(), startName.MatchString), slices.IndexFunc(t.Names(), endName.MatchString)
	text := func(names ...string) string {
		if col, found := t.Column(names...); found {
			return t.Text(col)
		}
		return ""
	}
	for t.Next() {
		v := Interval{File: text("file"), Category: text("category", "type")}
		if v.From, err = timeOf(t, start); err == nil {
			v.To, err = timeOf(t, end)
		}
		switch {
		case err != nil:
			return nil, err
		case v.To.Before(v.From):
			return nil, t.CellError(end, "lies before the start; give both with their dates")
		case len(intervals) == maxIntervals:
			return nil, t.Errorf("there are more than %d intervals; put the labels in a column of the table", maxIntervals)
		}
		intervals = append(intervals, v)
	}
	if t.Err() == nil && intervals == nil {
		return nil, fmt.Errorf("%s: there are no intervals under the header; add some", f.Name)
	}
	return intervals, t.Err()
}

// labelBy labels the rows within the intervals as attacks, and the unlabelled
// ones outside as normal. If no row lies within any, the intervals are about
// another file: it changes nothing, and returns false.
func (d *Dataset) labelBy(intervals []Interval, file string) bool {
	stem := func(path string) string {
		stem, _, _ := strings.Cut(filepath.Base(path), ".")
		return strings.ToLower(stem)
	}
	named := slices.ContainsFunc(intervals, func(v Interval) bool { return stem(v.File) == stem(file) })
	byTime := d.ByTime()
	touched := false
	for i, v := range intervals {
		if named && v.File != "" && stem(v.File) != stem(file) {
			continue
		}
		first, _ := slices.BinarySearchFunc(byTime, v.From, func(row int, t time.Time) int { return d.Records[row].Time.Compare(t) })
		for _, row := range byTime[first:] {
			if d.Records[row].Time.After(v.To) {
				break
			}
			touched, d.Labels[row], d.Attacks[row].Number = true, record.Attack, i+1
			if v.Category != "" || d.Attacks[row].Category == "" {
				d.Attacks[row].Category = cmp.Or(v.Category, PlainAttack)
			}
		}
	}
	for row, label := range d.Labels {
		if touched && label == record.Unlabelled {
			d.Labels[row] = record.Normal
		}
	}
	d.Labelled = d.Labelled || touched
	return touched
}

// ByTime returns the numbers of the rows, oldest first.
func (d *Dataset) ByTime() []int {
	rows := make([]int, len(d.Records))
	for row := range rows {
		rows[row] = row
	}
	slices.SortStableFunc(rows, func(a, b int) int { return d.Records[a].Time.Compare(d.Records[b].Time) })
	return rows
}

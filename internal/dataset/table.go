package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"icsdqn/features"
	"icsdqn/internal/table"
	"icsdqn/record"
)

// TableOptions say how to read a table. A known one needs none.
type TableOptions struct {
	// Label and Time name those columns, and Ignore others that are no inputs.
	Label, Time string
	Ignore      []string
	// Normal is the label of normal rows, if it is not a usual one.
	Normal string
	// Attacks, if any, label the rows by their times.
	Attacks []Interval
	// Use, unless it is the zero one, overrules what the header suggests.
	Use Use
	// Schema, if not nil, is that of an earlier table, which this one must
	// fit. New categories are added to it.
	Schema *record.Schema

	unlabelled bool // labels are of no interest
}

// A Use is a way to learn from a table.
type Use uint8

// The uses.
const (
	AsItSuggests Use = iota
	AsSeries         // rows are readings of points, for the DQN
	AsExamples       // rows stand alone, for a classifier
)

func (o *TableOptions) demandsTable() bool {
	return o.Schema != nil || o.Label != "" || o.Time != "" || o.Use == AsExamples || len(o.Attacks) > 0 || len(o.Ignore) > 0
}

func (o *TableOptions) isHeader(names []string) bool {
	has := func(name string) bool { return name != "" && slices.Contains(names, table.Normalize(name)) }
	if o.Schema != nil {
		return slices.ContainsFunc(o.Schema.Columns, func(c record.Column) bool { return has(c.Name) })
	}
	return recognise(names) != nil || len(names) > 1 && (has(o.Label) || has(o.Time))
}

func (o *TableOptions) noHeader() error {
	switch {
	case o.Schema != nil:
		return fmt.Errorf("no header has the columns that were trained on, such as %.40q; give a table like that one", o.Schema.Columns[0].Name)
	case o.Label != "" || o.Time != "":
		return fmt.Errorf("no header has a column named %.40q; spell it as the file does", cmp.Or(o.Label, o.Time))
	case o.unlabelled:
		return errors.New("neither a capture nor a known dataset; give a pcap or pcapng file, or a dataset like the one that was trained on")
	}
	return errors.New("neither a capture nor a known dataset; give a pcap or pcapng file, or name a table's columns with --label and --time")
}

// A Table says what was made of a file's columns.
type Table struct {
	// Format names a known table, and is empty for any other.
	Format string         `json:"format,omitempty"`
	Schema *record.Schema `json:"-"`
	Inputs []string       `json:"inputs"`
	// Label is empty if the file has no such column.
	Label   string     `json:"label,omitempty"`
	LeftOut []Omission `json:"left_out"`
	// ByCategory is set if the label itself tells attacks apart, so that their
	// categories are the classes to learn.
	ByCategory bool `json:"-"`
	// Untimed says why the rows are merely a second apart, if they are.
	Untimed error `json:"-"`
}

// An Omission is a column that is no input, and what it is instead.
type Omission struct {
	Column string `json:"column"`
	Reason string `json:"reason"`
}

// Summary returns lines for a person, and nothing for a nil Table.
func (t *Table) Summary() string {
	if t == nil {
		return ""
	}
	kind, labels := "rows that stand alone", "no column of labels"
	if t.Schema.Series {
		kind = "readings of a process"
	}
	if t.Format != "" {
		kind = t.Format + ", as " + kind
	}
	if t.Label != "" {
		labels = fmt.Sprintf("labels from %q", t.Label)
	}
	summary := fmt.Sprintf("%-14s%s; %d inputs; %s\n", "Table", kind, len(t.Inputs), labels)
	var omitted []string
	for _, o := range t.LeftOut {
		omitted = append(omitted, fmt.Sprintf("%q (%s)", o.Column, o.Reason))
	}
	if omitted != nil {
		summary += fmt.Sprintf("%-14s%s\n", "Left out", strings.Join(omitted, ", "))
	}
	return summary
}

// Classified reports whether the Records are for a classifier.
func (d *Dataset) Classified() bool { return d.Table != nil && !d.Table.Schema.Series }

// Class returns what a classifier is to call a labelled row: nothing if it is normal.
func (d *Dataset) Class(row int) string {
	if d.Labels[row] == record.Attack && !d.Table.ByCategory {
		return PlainAttack
	}
	return d.Attacks[row].Category
}

// Points names the columns, as a point map would. A nil Table has none.
func (t *Table) Points() (points []features.Declaration) {
	if t == nil {
		return nil
	}
	for i, name := range t.Inputs {
		points = append(points, features.Declaration{Table: record.Columns, Encoding: features.Encoding{Address: uint32(i)}, Name: name})
	}
	return points
}

// finishTable does what takes all the rows.
func (d *Dataset) finishTable(file string, o TableOptions, warn func(string)) error {
	t, rows := d.Table, len(d.Records)
	if rows == 0 {
		return errors.New("there are no rows under the header; check that the file was saved in full")
	}
	if t.Schema.Series && d.Records[rows-1].Time.Before(d.Records[0].Time) {
		return errors.New("the last row is older than the first; sort the rows by time, oldest first")
	}
	for row := range d.Attacks {
		if a := &d.Attacks[row]; a.Category == "1" && !t.ByCategory {
			a.Category = PlainAttack
		}
	}
	if len(o.Attacks) > 0 {
		if t.Untimed != nil {
			return fmt.Errorf("--attacks goes by time, and %w", t.Untimed)
		}
		if !d.labelBy(o.Attacks, file) {
			warn(file + ": no row lies in an interval of --attacks, so those give it no labels")
		}
	}
	switch {
	case !d.Labelled && t.Label == "" && t.Schema.Series: // like a capture
		d.Labels = slices.Repeat([]record.Label{record.Normal}, rows)
	case !d.Labelled || slices.Contains(d.Labels, record.Normal):
	case slices.Contains(d.Labels, record.Unlabelled):
		warn(file + ": no row is labelled normal, and unlabelled rows count for nothing; give the true intervals with --attacks")
	default:
		warn(file + ": no row is labelled normal; if some are, name their label with --normal-label")
	}
	return nil
}

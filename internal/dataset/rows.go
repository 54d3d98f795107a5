package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"icsdqn/internal/table"
	"icsdqn/record"
)

const (
	// maxCategories limits the words of one column. Any more share one code.
	maxCategories = 1000
	// maxLabels limits the different labels.
	maxLabels = 1000
)

// A rowReader makes Records of a table's rows.
type rowReader struct {
	*table.Reader
	*Table
	format format
	// These are columns, or -1.
	label, category, time int
	inputs                []int
	codes                 []map[string]int // of each input that is text
	labels, categories    *labeller
}

func openRows(t *table.Reader, o TableOptions) (r *rowReader, err error) {
	r = &rowReader{Reader: t, format: *cmp.Or(recognise(t.Names()), new(format)), label: -1, category: -1}
	r.Table = &Table{Format: r.format.name, Schema: o.Schema, LeftOut: []Omission{}}
	if r.format.flows && o.Use == AsSeries {
		return nil, fmt.Errorf("the rows of %s stand alone, and only a classifier can learn from them; leave out --normal-only, --continual and --classifier=false", r.Format)
	}
	if r.Format != "" {
		t.PreferDayFirst()
	}
	if !o.unlabelled {
		if err := r.findLabels(o); err != nil {
			return nil, err
		}
	}
	if err := r.findTime(o); err != nil {
		return nil, err
	}
	if r.Schema == nil {
		r.Schema = &record.Schema{Series: o.Use == AsSeries || o.Use == AsItSuggests && (r.format.series || r.Format == "" && o.Time != "")}
		if r.time >= 0 {
			r.Schema.Time = t.Title(r.time)
		}
		if err := r.chooseInputs(o.Ignore); err != nil {
			return nil, err
		}
	}
	return r, r.findInputs()
}

func (r *rowReader) findLabels(o TableOptions) (err error) {
	if r.label, err = find(r.Reader, o.Label, r.format.label, labelName); err != nil {
		return err
	}
	if r.format.category != "" {
		r.category, _ = r.Column(r.format.category)
	}
	if r.label < 0 {
		r.label = r.category
	}
	r.categories, r.labels = newLabeller("", r.format.numbered), newLabeller(o.Normal, nil)
	if r.label >= 0 {
		r.Label = r.Title(r.label)
		if name := r.Names()[r.label]; name == cmp.Or(r.format.category, r.format.label) {
			r.labels.numbered = r.format.numbered
		}
	}
	return nil
}

func (r *rowReader) findTime(o TableOptions) (err error) {
	named := o.Time
	if r.Schema != nil {
		if r.time, _ = r.Column(r.Schema.Time); r.Schema.Time == "" || r.time < 0 && !r.Schema.Series {
			r.time = -1
		} else if r.time < 0 {
			return fmt.Errorf("no column is named %.40q, as that of the times was in training; rename it", r.Schema.Time)
		}
	} else if r.time, err = find(r.Reader, named, r.format.time, timeName); err != nil {
		return err
	} else if named == "" && r.time >= 0 && slices.Contains(r.format.measured, r.Names()[r.time]) {
		r.time = -1
	}
	if r.time < 0 {
		r.Untimed = errors.New("no column holds the times; name one with --time")
	}
	return nil
}

func (r *rowReader) findInputs() error {
	var missing []string
	for _, c := range r.Schema.Columns {
		col, found := r.Column(c.Name)
		if !found {
			missing = append(missing, c.Name)
		}
		codes := map[string]int{}
		for code, word := range c.Categories {
			codes[word] = code
		}
		r.inputs, r.codes, r.Inputs = append(r.inputs, col), append(r.codes, codes), append(r.Inputs, c.Name)
	}
	if missing != nil {
		return fmt.Errorf("%d of the columns that were trained on are missing: %.200q; give a table like that one", len(missing), strings.Join(missing, ", "))
	}
	return nil
}

func (r *rowReader) read(yield func(*record.Record, record.Label, Attack) error) error {
	row := record.Record{
		Op:     record.Operation{Protocol: record.Tabular, Read: record.Span{Table: record.Columns, Count: uint32(len(r.inputs))}},
		Reply:  true,
		Values: slices.Repeat([]float64{math.NaN()}, len(r.inputs)),
	}
	for r.Next() {
		if r.repeatsHeader() {
			continue
		}
		if !slices.Contains(r.inputs, 0) && r.label != 0 && strings.EqualFold(r.Text(0), "total") {
			return r.Errorf("this row sums up the others; delete it")
		}
		row.Origin.Frame++
		if err := cmp.Or(r.readValues(row.Values), r.readTime(&row)); err != nil {
			return err
		}
		label, attack, err := r.readLabel()
		if err == nil {
			err = yield(&row, label, attack)
		}
		if err != nil {
			return err
		}
	}
	return r.Err()
}

// repeatsHeader is true where two files were joined.
func (r *rowReader) repeatsHeader() bool {
	return !slices.ContainsFunc(r.inputs, func(col int) bool { return strings.TrimPrefix(r.Text(col), "\ufeff") != r.Title(col) })
}

func (r *rowReader) readValues(values []float64) error {
	for i, col := range r.inputs {
		if r.Schema.Columns[i].Text {
			values[i] = float64(r.code(i, squeeze(r.Text(col))))
			continue
		}
		v, err := r.Number(col)
		if err != nil {
			return err
		}
		if !math.IsNaN(v) || !r.Schema.Series {
			values[i] = v
		}
	}
	return nil
}

func (r *rowReader) code(input int, word string) int {
	code, known := r.codes[input][word]
	if c := &r.Schema.Columns[input]; !known {
		if code = len(c.Categories); code < maxCategories {
			word = strings.Clone(word)
			r.codes[input][word], c.Categories = code, append(c.Categories, word)
		}
	}
	return code
}

func (r *rowReader) readTime(row *record.Record) error {
	if r.Untimed == nil {
		t, err := timeOf(r.Reader, r.time)
		if row.Time = t; err == nil || r.Schema.Series {
			return err
		}
		r.Untimed = err // a classifier can do without
	}
	row.Time = time.Unix(int64(row.Origin.Frame), 0).UTC()
	return nil
}

// timeOf returns a cell as a time that int64 nanoseconds can hold.
func timeOf(t *table.Reader, col int) (time.Time, error) {
	const year2200 = 7_258_118_400
	seconds, err := t.Time(col)
	if err == nil && !(seconds >= 0 && seconds < year2200) {
		err = t.CellError(col, "is not a time from 1970 to 2200; give seconds since 1970, or a date")
	}
	return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC(), err
}

func (r *rowReader) readLabel() (record.Label, Attack, error) {
	if r.label < 0 {
		return record.Unlabelled, Attack{}, nil
	}
	m := r.labels.of(r.Reader, r.label)
	if len(r.labels.byCell)+len(r.categories.byCell) > maxLabels {
		return 0, Attack{}, r.Errorf("there are more than %d different labels; name a column of classes with --label", maxLabels)
	}
	if m.Label != record.Attack {
		return m.Label, Attack{}, nil
	}
	r.ByCategory = r.ByCategory || !m.plain
	if m.plain && r.category >= 0 {
		m = r.categories.of(r.Reader, r.category)
	}
	if m.plain && m.name != "1" || m.name == "" { // 1 may be the first of several numbers
		m.name = PlainAttack
	}
	return record.Attack, Attack{Category: m.name}, nil
}

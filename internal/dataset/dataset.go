// Package dataset reads any input that holds traffic, a capture, a labelled
// dataset or a table, as Records.
package dataset

import (
	"errors"
	"fmt"

	"icsdqn/ethercat"
	"icsdqn/internal/capture"
	"icsdqn/internal/input"
	"icsdqn/internal/table"
	"icsdqn/record"
)

// MaxRecords is the most that Load holds in memory, at about 300 bytes each,
// and MaxCells the most values of a table, at 8 bytes each.
const (
	MaxRecords = 10_000_000
	MaxCells   = 300_000_000
)

// An Attack names what a Record was part of. It is zero for any other Record.
type Attack struct {
	Category string
	Number   int
}

// A Dataset is a whole input in memory.
type Dataset struct {
	record.Window
	Attacks []Attack // one for each Record
	// Labelled is false for a capture, whose Records are all taken as normal,
	// and for a dataset without label columns.
	Labelled bool
	// Table is nil unless the Records are a table's rows.
	Table *Table
}

// Stream passes each Record of f to yield, which must not keep it. EtherCAT
// frames go through bus. If a schema is given, f must be a table that fits it.
func Stream(f *input.File, bus *ethercat.Decoder, schema *record.Schema, warn func(string), yield func(*record.Record) error) error {
	o := TableOptions{Schema: schema, unlabelled: true}
	return new(Dataset).stream(f, bus, o, warn, func(r *record.Record, _ record.Label, _ Attack) error { return yield(r) })
}

// stream sets d.Table, if f is a table, before it yields a row.
func (d *Dataset) stream(f *input.File, bus *ethercat.Decoder, o TableOptions, warn func(string), yield func(*record.Record, record.Label, Attack) error) error {
	if capture.Detect(f) {
		if o.demandsTable() {
			return fmt.Errorf("%s: this is a capture, and the model or the other inputs and flags are for a table; give a table", f.Name)
		}
		return capture.Records(f, bus, warn, func(r *record.Record) error { return yield(r, record.Normal, Attack{}) })
	}
	t, err := table.Open(f, func(names []string) bool { return o.isHeader(names) || isGas(names) })
	switch {
	case errors.Is(err, table.ErrNoHeader):
		return fmt.Errorf("%s: %w", f.Name, o.noHeader())
	case err != nil:
		return err
	}
	if first := t.Sample(); !first.Next() && first.Err() == nil {
		return fmt.Errorf("%s: there are no rows under the header; check that the file was saved in full", f.Name)
	}
	if known := recognise(t.Names()); (known == nil || known.frames) && !o.demandsTable() {
		return readGas(f.Name, t, warn, yield)
	} else if o.unlabelled && o.Schema == nil {
		return fmt.Errorf("%s: this is a table of %s, and the model is of network traffic; train one on such a table", f.Name, known.name)
	}
	rows, err := openRows(t, o)
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	d.Table = rows.Table
	return rows.read(yield)
}

// Load reads all of f, and calls tick now and then, unless that is nil. The
// decoder is for a capture, and the options for a table.
func Load(f *input.File, bus *ethercat.Decoder, o TableOptions, warn func(string), tick func()) (*Dataset, error) {
	d, isCapture := new(Dataset), capture.Detect(f)
	err := d.stream(f, bus, o, warn, func(r *record.Record, label record.Label, attack Attack) error {
		if len(d.Records) == MaxRecords || r.IsRow() && len(d.Records)*len(r.Values) > MaxCells {
			return fmt.Errorf("%s: more than %d records; use a part of it", f.Name, len(d.Records))
		}
		if tick != nil && len(d.Records)%10_000 == 0 {
			tick()
		}
		d.Append(r, label)
		d.Labelled = d.Labelled || !isCapture && label != record.Unlabelled
		d.Attacks = append(d.Attacks, attack)
		return nil
	})
	if err == nil && d.Table != nil {
		if err := d.finishTable(f.Name, o, warn); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
	}
	return d, err
}

// Slice returns the rows from index from up to index to, sharing memory with d.
func (d *Dataset) Slice(from, to int) *Dataset {
	return &Dataset{Window: d.Window.Slice(from, to), Attacks: d.Attacks[from:to], Labelled: d.Labelled, Table: d.Table}
}

// Filter returns the rows for which keep is true.
func (d *Dataset) Filter(keep func(row int) bool) *Dataset {
	kept := &Dataset{Labelled: d.Labelled, Table: d.Table}
	for row := range d.Records {
		if keep(row) {
			kept.Records, kept.Labels = append(kept.Records, d.Records[row]), append(kept.Labels, d.Labels[row])
			kept.Attacks = append(kept.Attacks, d.Attacks[row])
		}
	}
	return kept
}

// Package dataset reads any input that holds traffic, a capture or a labelled
// dataset, as Records.
package dataset

import (
	"fmt"

	"icsdqn/internal/capture"
	"icsdqn/internal/input"
	"icsdqn/record"
)

// MaxRecords is the most that Load holds in memory, at about 300 bytes each.
const MaxRecords = 10_000_000

// An Attack names what a Record was part of. It is zero for any other Record.
type Attack struct {
	Category string
	Number   int
}

// A Dataset is a whole input in memory.
type Dataset struct {
	record.Window
	Attacks []Attack // one for each Record
	// Labelled is false for a capture, whose Records are all taken as normal.
	Labelled bool
}

// Stream passes each Record of f to yield, which must not keep it.
func Stream(f *input.File, warn func(string), yield func(*record.Record, record.Label) error) error {
	return stream(f, warn, func(r *record.Record, label record.Label, _ Attack) error { return yield(r, label) })
}

func stream(f *input.File, warn func(string), yield func(*record.Record, record.Label, Attack) error) error {
	if capture.Detect(f) {
		return capture.Records(f, warn, func(r *record.Record) error { return yield(r, record.Normal, Attack{}) })
	}
	return readGas(f, yield)
}

// Load reads all of f.
func Load(f *input.File, warn func(string)) (*Dataset, error) {
	d := &Dataset{Labelled: !capture.Detect(f)}
	err := stream(f, warn, func(r *record.Record, label record.Label, attack Attack) error {
		if len(d.Records) == MaxRecords {
			return fmt.Errorf("%s: more than %d records; use a part of it", f.Name, MaxRecords)
		}
		d.Append(r, label)
		d.Attacks = append(d.Attacks, attack)
		return nil
	})
	return d, err
}

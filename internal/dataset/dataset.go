// Package dataset reads any input that holds traffic, a capture or a labelled
// dataset, as Records.
package dataset

import (
	"fmt"

	"icsdqn/ethercat"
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
	// Labelled is false for a capture, whose Records are all taken as normal,
	// and for a dataset without label columns.
	Labelled bool
}

// Stream passes each Record of f to yield, which must not keep it. EtherCAT
// frames go through bus.
func Stream(f *input.File, bus *ethercat.Decoder, warn func(string), yield func(*record.Record, record.Label) error) error {
	return stream(f, bus, warn, func(r *record.Record, label record.Label, _ Attack) error { return yield(r, label) })
}

func stream(f *input.File, bus *ethercat.Decoder, warn func(string), yield func(*record.Record, record.Label, Attack) error) error {
	if capture.Detect(f) {
		return capture.BusRecords(f, bus, warn, func(r *record.Record) error { return yield(r, record.Normal, Attack{}) })
	}
	return readGas(f, yield)
}

// Load reads all of f, and calls tick now and then, unless that is nil.
func Load(f *input.File, warn func(string), tick func()) (*Dataset, error) {
	return LoadBus(f, ethercat.NewLearningDecoder(nil), warn, tick)
}

// LoadBus is Load with a given decoder for EtherCAT.
func LoadBus(f *input.File, bus *ethercat.Decoder, warn func(string), tick func()) (*Dataset, error) {
	d, isCapture := new(Dataset), capture.Detect(f)
	err := stream(f, bus, warn, func(r *record.Record, label record.Label, attack Attack) error {
		if len(d.Records) == MaxRecords {
			return fmt.Errorf("%s: more than %d records; use a part of it", f.Name, MaxRecords)
		}
		if tick != nil && len(d.Records)%10_000 == 0 {
			tick()
		}
		d.Append(r, label)
		d.Labelled = d.Labelled || !isCapture && label != record.Unlabelled
		d.Attacks = append(d.Attacks, attack)
		return nil
	})
	return d, err
}

// Slice returns the rows from index from up to index to, sharing memory with d.
func (d *Dataset) Slice(from, to int) *Dataset {
	return &Dataset{Window: d.Window.Slice(from, to), Attacks: d.Attacks[from:to], Labelled: d.Labelled}
}

// Filter returns the rows for which keep is true.
func (d *Dataset) Filter(keep func(row int) bool) *Dataset {
	kept := &Dataset{Labelled: d.Labelled}
	for row := range d.Records {
		if keep(row) {
			kept.Records, kept.Labels = append(kept.Records, d.Records[row]), append(kept.Labels, d.Labels[row])
			kept.Attacks = append(kept.Attacks, d.Attacks[row])
		}
	}
	return kept
}

package main

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"icsdqn/ethercat"
	"icsdqn/internal/dataset"
	"icsdqn/internal/input"
	"icsdqn/record"
)

const (
	batchRecords = 1024
	batchesAhead = 4
	// A pipe with less than this left to read may be about to keep us waiting.
	nearlyDrained = 1024
)

// readAhead parses f on one core while consume works on another. A batch and
// its Values are reused once consume returns.
func readAhead(ctx context.Context, f *input.File, bus *ethercat.Decoder, schema *record.Schema, warn func(string), consume func([]record.Record) error) error {
	full, empty := make(chan []record.Record, batchesAhead), make(chan []record.Record, batchesAhead)
	for range batchesAhead - 1 {
		empty <- make([]record.Record, 0, batchRecords)
	}
	consumer, ctx := errgroup.WithContext(ctx)
	consumer.Go(func() error {
		for batch := range full {
			if err := consume(batch); err != nil {
				return err
			}
			empty <- batch[:0]
		}
		return nil
	})

	batch := make([]record.Record, 0, batchRecords)
	err := dataset.Stream(f, bus, schema, warn, func(r *record.Record) error {
		batch = batch[:len(batch)+1]
		batch[len(batch)-1].CopyFrom(r)
		if len(batch) < batchRecords && (f.Size > 0 || f.Buffered() >= nearlyDrained) {
			return nil
		}
		full <- batch
		select {
		case batch = <-empty:
			return nil
		case <-ctx.Done():
			batch = nil
			return ctx.Err()
		}
	})
	full <- batch
	close(full)
	return cmp.Or(consumer.Wait(), err)
}

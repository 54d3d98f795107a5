package replay

import (
	"context"

	"github.com/dgraph-io/badger/v4"

	"icsdqn/record"
)

// Latest returns the newest Records that keep wants, at most limit of them.
// Unlike Windows it leaves no holes, as learning whole movements needs.
func (p *Pool) Latest(ctx context.Context, limit int, keep func(*record.Record) bool) ([]record.Window, error) {
	if err := p.Flush(); err != nil {
		return nil, err
	}
	var windows []record.Window
	err := p.store.db.View(func(txn *badger.Txn) error {
		everyChunk, left := func(uint64) bool { return true }, 0
		if err := eachRecord(ctx, txn, everyChunk, func(_ uint64, r *record.Record, _ record.Label) {
			if keep(r) {
				left++
			}
		}); err != nil {
			return err
		}
		var previous uint64
		contiguous := false
		return eachRecord(ctx, txn, everyChunk, func(number uint64, r *record.Record, label record.Label) {
			if contiguous, previous = contiguous && number <= previous+1, number; !keep(r) {
				return
			}
			if left--; left >= limit {
				return
			}
			if !contiguous {
				windows, contiguous = append(windows, record.Window{}), true
			}
			windows[len(windows)-1].Append(r, label)
		})
	})
	if err != nil && ctx.Err() == nil {
		err = p.store.unreadable(err)
	}
	return windows, err
}

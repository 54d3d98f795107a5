package replay

import (
	"context"

	"icsdqn/record"
)

// Latest returns the baseline's newest Records that keep wants, at most limit
// of them. Unlike Windows it leaves no holes, as learning whole movements needs.
func (p *Pool) Latest(ctx context.Context, limit int, keep func(*record.Record) bool) (windows []record.Window, err error) {
	err = p.read(func(s *store) error {
		segments, left := s.segmentsOf(baseline), 0
		if err := s.eachRecord(ctx, segments, 0, everyChunk, func(_ uint64, r *record.Record, _ Mark) {
			if keep(r) {
				left++
			}
		}); err != nil {
			return err
		}
		var previous uint64
		contiguous := false
		return s.eachRecord(ctx, segments, 0, everyChunk, func(number uint64, r *record.Record, mark Mark) {
			if contiguous, previous = contiguous && number <= previous+1, number; !keep(r) {
				return
			}
			// What is added meanwhile comes after the count.
			if left--; left >= limit || left < 0 {
				return
			}
			if !contiguous {
				windows, contiguous = append(windows, record.Window{}), true
			}
			windows[len(windows)-1].Append(r, mark.Label)
		})
	})
	return windows, err
}

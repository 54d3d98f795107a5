package replay

import (
	"context"
	"errors"
	"time"

	"icsdqn/record"
)

// ErrUnavailable is returned by a read while the pool cannot be opened.
var ErrUnavailable = errors.New("the recorded traffic cannot be read until the disk has room")

// Windows returns at most limit Records of the baseline, which is what was
// added as normal, oldest first and including what was added before the call.
//
// From a pool that holds more, it picks the stretches where each operation
// first appears and where each point has its extremes, then others spread
// evenly over time. Taking just the newest would forget the weekly job that
// learning was left on to see.
func (p *Pool) Windows(ctx context.Context, limit int) (windows []record.Window, err error) {
	err = p.read(func(s *store) error {
		segments, found := s.segmentsOf(baseline), newSurvey()
		if err := s.eachRecord(ctx, segments, 0, everyChunk, found.add); err != nil {
			return err
		}
		chosen := found.choose(limit)
		var previous uint64
		return s.eachRecord(ctx, segments, 0, func(k key) bool { return chosen(k.chunk) }, func(number uint64, r *record.Record, mark Mark) {
			if limit == 0 {
				return
			}
			if len(windows) == 0 || number > previous+1 {
				windows = append(windows, record.Window{})
			}
			windows[len(windows)-1].Append(r, mark.Label)
			previous = number
			limit--
		})
	})
	return windows, err
}

// A Period is a part of the recorded traffic.
type Period struct {
	From, To time.Time
	// Flagged passes over the seconds in which there was no alert.
	Flagged bool
	// Lead is how many chunks to read before each that is wanted, as history.
	// A chunk is a second of traffic, or less if that is heavy.
	Lead int
}

// longestLead bounds the search for a Period's history.
const longestLead = 3600 // seconds

// Scan visits the Records of a period and some around it, in order: those of
// the baseline, then the others. Visit must not keep r.
func (p *Pool) Scan(ctx context.Context, period Period, visit func(r *record.Record, mark Mark)) error {
	from, to := period.From.Unix(), period.To.Unix()
	wanted := func(k key) bool { return k.latest >= from && k.earliest <= to && (k.flagged || !period.Flagged) }
	return p.read(func(s *store) error {
		for _, shelves := range [][]shelf{baseline, live} {
			var near []segment
			for _, segment := range s.segmentsOf(shelves) {
				if segment.latest >= from-longestLead && segment.earliest <= to {
					near = append(near, segment)
				}
			}
			err := s.eachRecord(ctx, near, period.Lead, wanted, func(_ uint64, r *record.Record, mark Mark) { visit(r, mark) })
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// read calls use with the store, once all that was added is in it.
func (p *Pool) read(use func(*store) error) error {
	p.reading.RLock()
	defer p.reading.RUnlock()
	if err := p.Flush(); err != nil {
		return err
	}
	s := p.store.Load()
	if s == nil {
		return ErrUnavailable
	}
	return use(s)
}

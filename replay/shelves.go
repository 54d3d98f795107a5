package replay

import (
	"context"
	"fmt"
	"slices"
)

// A shelf is a class of stored traffic. Its letter starts the keys.
type shelf byte

// New traffic is kept whole. When the pool is full, the shelf that is furthest
// over its share hands a sample of its oldest segment on to a thinner shelf.
const (
	wholeBaseline shelf = 'c'
	thinBaseline  shelf = 'b'
	recent        shelf = 'r'
	thinned       shelf = 't'
	rare          shelf = 'u'
)

// The shelves of each kind of traffic, from the oldest to the newest. Live
// traffic has its own, so no amount of it can push the baseline out.
var (
	baseline = []shelf{thinBaseline, wholeBaseline}
	live     = []shelf{rare, thinned, recent}
)

var shelves = map[shelf]struct {
	percent int64
	next    shelf // 0 if what leaves it is gone
}{
	wholeBaseline: {20, thinBaseline},
	thinBaseline:  {10, 0},
	recent:        {50, thinned},
	thinned:       {12, rare},
	rare:          {8, 0},
}

// thinning is how many Records there are for each that is handed on.
const thinning = 8

// makeRoom thins and evicts until size more bytes fit.
func (s *store) makeRoom(size int64) error {
	for {
		var total, worst int64
		var fullest shelf
		for _, name := range slices.Concat(baseline, live) {
			bytes := s.bytesOn(name)
			if total += bytes; bytes/shelves[name].percent > worst {
				worst, fullest = bytes/shelves[name].percent, name
			}
		}
		if total+size <= s.maxBytes || fullest == 0 {
			return nil
		}
		if err := s.retireOldest(fullest); err != nil {
			return fmt.Errorf("%s: thinning old traffic: %w", s.dir, err)
		}
	}
}

func (s *store) retireOldest(from shelf) error {
	oldest := s.segmentsOf([]shelf{from})[:1]
	if next := shelves[from].next; next != 0 {
		found := newSurvey()
		err := s.eachRecord(context.Background(), oldest, 0, everyChunk, found.add)
		if err != nil {
			return err
		}
		chosen := found.choose(found.records / thinning)
		err = s.eachChunk(context.Background(), oldest, 0, func(k key) bool { return chosen(k.chunk) }, func(k key, stored []byte) error {
			k.shelf = next
			return s.set(k, slices.Clone(stored))
		})
		if err != nil {
			return err
		}
	}
	return s.drop(oldest[0])
}

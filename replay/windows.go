package replay

import (
	"context"
	"math/bits"
	"net/netip"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"icsdqn/record"
)

// stretchRecords is the least that is sampled in one piece, unless a gap cuts
// it short: enough for history to build up.
const stretchRecords = 1024

// maxSurveyedPoints bounds the survey's memory against a client that sweeps
// every address.
const maxSurveyedPoints = 1 << 18

// Windows returns at most limit Records of the pool, oldest first, including
// what was added before the call.
//
// From a pool that holds more, it picks the stretches where each operation
// first appears and where each point has its extremes, then others spread
// evenly over time. Taking just the newest would forget the weekly job that
// learning was left on to see.
func (p *Pool) Windows(ctx context.Context, limit int) ([]record.Window, error) {
	if err := p.Flush(); err != nil {
		return nil, err
	}
	var windows []record.Window
	err := p.store.db.View(func(txn *badger.Txn) error {
		s := survey{flows: map[flow]*extremes{}}
		everyChunk := func(uint64) bool { return true }
		if err := eachRecord(ctx, txn, everyChunk, s.add); err != nil {
			return err
		}
		chosen := s.choose(limit)
		isChosen := func(number uint64) bool {
			for len(chosen) > 0 && chosen[0].last < number {
				chosen = chosen[1:]
			}
			return len(chosen) > 0 && chosen[0].first <= number
		}
		var previous uint64
		return eachRecord(ctx, txn, isChosen, func(number uint64, r *record.Record, label record.Label) {
			if limit == 0 {
				return
			}
			if len(windows) == 0 || number > previous+1 {
				windows = append(windows, record.Window{})
			}
			windows[len(windows)-1].Append(r, label)
			previous = number
			limit--
		})
	})
	if err != nil && ctx.Err() == nil {
		err = p.store.unreadable(err)
	}
	return windows, err
}

// eachRecord visits the Records of the chunks whose numbers are wanted.
func eachRecord(ctx context.Context, txn *badger.Txn, wanted func(number uint64) bool, visit func(number uint64, r *record.Record, label record.Label)) error {
	var u unpacker
	return eachChunk(txn, func(item *badger.Item) error {
		_, number := parseKey(item.Key())
		if err := ctx.Err(); err != nil || !wanted(number) {
			return err
		}
		return item.Value(func(stored []byte) error {
			return u.unpack(stored, func(r *record.Record, label record.Label) { visit(number, r, label) })
		})
	})
}

// A survey is what one pass over the pool finds: where things are.
type survey struct {
	stretches []stretch
	flows     map[flow]*extremes
	inOrder   []*extremes // as first seen, so that a choice can be repeated
	points    int
}

// A stretch is a run of adjacent chunks.
type stretch struct {
	first, last uint64
	records     int
}

// A flow is one kind of message between one client and one device.
type flow struct {
	client    netip.Addr
	device    record.Device
	op        record.Operation
	reply     bool
	exception uint8
}

// extremes locates a flow's landmarks, as indexes of stretches.
type extremes struct {
	reply           bool
	first           int
	lowest, highest []sighting // for each point
}

type sighting struct {
	value   float64
	stretch int
}

func (s *survey) add(number uint64, r *record.Record, _ record.Label) {
	here := len(s.stretches) - 1
	if here < 0 || s.stretches[here].endsBefore(number) {
		s.stretches = append(s.stretches, stretch{first: number})
		here++
	}
	s.stretches[here].last = number
	s.stretches[here].records++

	key := flow{r.Client, r.Device, r.Op, r.Reply, r.Exception}
	e := s.flows[key]
	if e == nil {
		if s.points >= maxSurveyedPoints {
			return
		}
		e = &extremes{reply: r.Reply, first: here}
		s.flows[key], s.inOrder = e, append(s.inOrder, e)
		s.points++
	}
	for i, v := range r.Values {
		switch seen := (sighting{v, here}); {
		case i == len(e.lowest):
			e.lowest, e.highest = append(e.lowest, seen), append(e.highest, seen)
			s.points++
		case v < e.lowest[i].value:
			e.lowest[i] = seen
		case v > e.highest[i].value:
			e.highest[i] = seen
		}
	}
}

func (s stretch) endsBefore(number uint64) bool {
	return number > s.last+1 || number > s.last && s.records >= stretchRecords
}

// choose returns the stretches to read, in order. They hold more than limit
// Records only if a single stretch does.
func (s *survey) choose(limit int) []stretch {
	picked := make([]bool, len(s.stretches))
	total := 0
	pick := func(i, budget int) {
		if n := s.stretches[i].records; !picked[i] && (total+n <= budget || total == 0) {
			picked[i] = true
			total += n
		}
	}
	for _, e := range s.inOrder {
		pick(e.first, limit)
	}
	// Written values come before readings, and both leave room for routine.
	for _, replies := range []bool{false, true} {
		for _, e := range s.inOrder {
			if e.reply == replies {
				for _, seen := range slices.Concat(e.lowest, e.highest) {
					pick(seen.stretch, limit*3/4)
				}
			}
		}
	}
	// Counting with the bits reversed halves the gaps again and again, so the
	// picks are even wherever the budget runs out.
	width := bits.Len(uint(len(picked)))
	for n := range uint(1) << width {
		if age := int(bits.Reverse(n) >> (bits.UintSize - width)); age < len(picked) {
			pick(len(picked)-1-age, limit)
		}
	}

	var chosen []stretch
	for i, stretch := range s.stretches {
		if picked[i] {
			chosen = append(chosen, stretch)
		}
	}
	return chosen
}

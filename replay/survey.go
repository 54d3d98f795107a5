package replay

import (
	"math/bits"
	"net/netip"
	"slices"

	"icsdqn/record"
)

// stretchRecords is the least that is sampled in one piece, unless a gap cuts
// it short: enough for history to build up.
const stretchRecords = 1024

// maxSurveyedPoints bounds the survey's memory against a client that sweeps
// every address.
const maxSurveyedPoints = 1 << 18

// A survey is what one pass over some traffic finds: where things are.
type survey struct {
	stretches []stretch
	flows     map[flow]*extremes
	inOrder   []*extremes // as first seen, so that a choice can be repeated
	clients   map[netip.Addr]*share
	points    int
	records   int
}

// A share is how much of a survey one client's flows take.
type share struct{ flows, points int }

func newSurvey() *survey {
	return &survey{flows: map[flow]*extremes{}, clients: map[netip.Addr]*share{}}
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
	tag       uint32
}

// extremes locates a flow's landmarks, as indexes of stretches.
type extremes struct {
	reply           bool
	client          *share
	turn            int // how many flows its client had before
	first           int
	lowest, highest []sighting // for each point
}

type sighting struct {
	value   float64
	stretch int
}

func (s *survey) add(number uint64, r *record.Record, mark Mark) {
	here := len(s.stretches) - 1
	if here < 0 || s.stretches[here].endsBefore(number) {
		s.stretches = append(s.stretches, stretch{first: number})
		here++
	}
	s.stretches[here].last = number
	s.stretches[here].records++
	s.records++

	key := flow{r.Client, r.Device, r.Op, r.Reply, r.Exception, mark.Tag}
	e := s.flows[key]
	if e == nil {
		client := s.clients[r.Client]
		if s.points >= maxSurveyedPoints || client != nil && client.points >= maxSurveyedPoints/4 {
			return
		}
		if client == nil {
			client = new(share)
			s.clients[r.Client] = client
		}
		e = &extremes{reply: r.Reply, client: client, turn: client.flows, first: here}
		client.flows++
		client.points++
		s.flows[key], s.inOrder = e, append(s.inOrder, e)
		s.points++
	}
	for i, v := range r.Values {
		switch seen := (sighting{v, here}); {
		case i == len(e.lowest):
			e.lowest, e.highest = append(e.lowest, seen), append(e.highest, seen)
			e.client.points++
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

// choose returns whether each chunk, asked about in order, is in a sample of
// limit Records. The sample is larger only if a single stretch is.
//
// It takes the stretches where each flow first appears, then where each point
// has its extremes, then routine ones spread evenly over time. So every kind
// of traffic and of alert is kept alike, however rare or common it is.
func (s *survey) choose(limit int) func(chunk uint64) bool {
	picked := make([]bool, len(s.stretches))
	total := 0
	pick := func(i, budget int) {
		if n := s.stretches[i].records; !picked[i] && (total+n <= budget || total == 0) {
			picked[i] = true
			total += n
		}
	}
	// Clients take turns, so one that sweeps every address crowds out no other.
	slices.SortStableFunc(s.inOrder, func(a, b *extremes) int { return a.turn - b.turn })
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

	next := 0
	return func(chunk uint64) bool {
		for next < len(picked) && s.stretches[next].last < chunk {
			next++
		}
		return next < len(picked) && picked[next] && s.stretches[next].first <= chunk
	}
}

package features

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"icsdqn/record"
)

// A dialogue is the recent past of one Conversation. Histories are kept per
// client, so that an intruder's burst cannot get the real master blocked.
type dialogue struct {
	*Conversation
	exchanges map[record.Operation]*exchange
	reaches   map[record.Operation]*reach // by operation without its spans
	histories map[*Block]blockHistory
	recent    *exchange // the one in exchanges that was last asked for

	asked   time.Time
	backlog float64
}

// An exchange is the recent past of one Operation.
type exchange struct {
	*Operation
	asked time.Time
	sides [2]side // the request's values, and the reply's
	// When a written value last changed, and when it last did so on the beat.
	changed, beat time.Time
}

// A side is the points that one direction of an exchange carries.
type side struct {
	last  time.Time
	span  record.Span
	block *Block
	blockHistory
	from, to int
	webs     []webHistory
	recent   []float32 // the window, if the profile has one
}

// A reach is all the points that a client has used one function on. A request
// that stays within it is known, however it is cut.
type reach struct {
	written, read []record.Span // sorted, neither overlapping nor adjacent
	exchange      exchange
}

func withoutSpans(op record.Operation) record.Operation {
	op.Write, op.Read = record.Span{Table: op.Write.Table}, record.Span{Table: op.Read.Table}
	return op
}

func newDialogue(c *Conversation) *dialogue {
	d := &dialogue{
		Conversation: c,
		exchanges:    map[record.Operation]*exchange{},
		reaches:      map[record.Operation]*reach{},
		histories:    map[*Block]blockHistory{},
	}
	for i := range c.Operations {
		op := &c.Operations[i]
		d.exchanges[op.Operation] = &exchange{Operation: op}
		r := d.reaches[withoutSpans(op.Operation)]
		if r == nil {
			r = &reach{exchange: exchange{Operation: op}}
			d.reaches[withoutSpans(op.Operation)] = r
		}
		r.written, r.read = append(r.written, op.Write), append(r.read, op.Read)
	}
	for _, r := range d.reaches {
		r.written, r.read = merge(r.written), merge(r.read)
	}
	return d
}

func merge(spans []record.Span) []record.Span {
	slices.SortFunc(spans, func(a, b record.Span) int { return cmp.Compare(a.Start, b.Start) })
	merged := spans[:1]
	for _, s := range spans[1:] {
		if last := &merged[len(merged)-1]; s.Start <= last.End() {
			last.Count = max(last.End(), s.End()) - last.Start
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func covers(spans []record.Span, s record.Span) bool {
	i := sort.Search(len(spans), func(i int) bool { return spans[i].End() >= s.End() })
	return i < len(spans) && spans[i].Start <= s.Start
}

// exchange returns nil for an operation that the client has never used.
func (d *dialogue) exchange(op record.Operation) *exchange {
	if d.recent != nil && d.recent.Operation.Operation == op {
		return d.recent
	}
	if e := d.exchanges[op]; e != nil {
		d.recent = e
		return e
	}
	if r := d.reaches[withoutSpans(op)]; r != nil && covers(r.written, op.Write) && covers(r.read, op.Read) {
		return &r.exchange
	}
	return nil
}

// A blockHistory has an entry of each kind for every point of a Block.
type blockHistory struct {
	histories []history
	rests     []rest
}

// A rest is the word on the wire that leaves a point's history idle. Most of a
// long read rests, and these fit the cache where points and histories do not.
type rest struct {
	holds         bool
	address, word uint16
}

func (d *dialogue) historiesOf(b *Block) blockHistory {
	if d.histories[b].histories == nil {
		d.histories[b] = blockHistory{make([]history, len(b.Points)), make([]rest, len(b.Points))}
	}
	return d.histories[b]
}

package verdicts

import (
	"cmp"
	"hash/maphash"
	"math"
	"net/netip"
	"slices"
	"time"

	"icsdqn/record"
)

// A quota is how much of each flow a Collector keeps, beside its extremes.
type quota struct {
	// whole is how many of the first covered Records are kept with history,
	// and distinct how many in all, as long as their values are new.
	whole, distinct int
}

var (
	fullQuota = quota{whole: 512, distinct: 1024}
	// thinQuota drops repeats, but none of the values that fullQuota kept.
	thinQuota = quota{whole: 32, distinct: math.MaxInt}
)

const (
	historyLength = 64
	// Past softSize, counted by size, only the start and the extremes of each
	// flow are kept, and past maxSize nothing.
	softSize, maxSize = 400_000, 1_500_000
	leastWhole        = 4
	maxFlows          = 4096
)

// size is about an eighth of the memory that a Record takes.
func size(r *record.Record) int { return 24 + len(r.Values) }

// A Collector makes a verdict's traffic from a stream of any length, in
// bounded memory, and counts what the verdict covers.
type Collector struct {
	label record.Label
	quota quota
	seed  maphash.Seed

	trails  map[flow]*trail
	ordered []*trail // those with something covered, as first covered
	kept    []numbered
	seen    int
	size    int
	// Messages counts the covered Records. Incomplete is set if some of them
	// were unlike any that were kept.
	Messages   int
	Incomplete bool
}

type flow struct {
	client netip.Addr
	device record.Device
	op     record.Operation
}

type numbered struct {
	number int
	record record.Record
	label  record.Label
}

// set copies a Record into n's own memory.
func (n *numbered) set(number int, r *record.Record, label record.Label) {
	n.record.CopyFrom(r)
	n.number, n.label = number, label
}

// A trail is what a Collector knows of one flow.
type trail struct {
	Flow
	history  []numbered // a ring of the Records since the last one kept
	passed   int
	distinct map[uint64]bool
	extremes [2][]extreme // of requests and of replies, by point
}

type extreme struct{ low, high *numbered }

// A Flow is the covered traffic of one client, device and operation.
type Flow struct {
	// Example is its first Record.
	Example           record.Record
	Messages, Flagged int
	First, Last       time.Time
	// Written and Read are the range of each point, as on the wire.
	Written, Read []Range
}

// A Range includes both its ends.
type Range struct{ Low, High float64 }

// NewCollector returns a Collector that gives covered Records the label.
func NewCollector(label record.Label) *Collector {
	return &Collector{label: label, quota: fullQuota, seed: maphash.MakeSeed(), trails: map[flow]*trail{}}
}

// Add takes the stream's next Record, which is history unless it is covered.
func (c *Collector) Add(r *record.Record, covered, flagged bool) {
	c.seen++
	t := c.trail(r, covered)
	switch {
	case covered && t == nil:
		c.Messages++
		c.Incomplete = true
	case covered:
		c.Messages++
		c.cover(t, r, flagged)
	case t != nil && t.Messages < c.quota.whole:
		if len(t.history) < historyLength && c.size < softSize {
			t.history = append(t.history, numbered{})
			c.size += size(r)
		}
		if len(t.history) > 0 {
			t.history[t.passed%len(t.history)].set(c.seen, r, record.Unlabelled)
			t.passed++
		}
	}
}

func (c *Collector) trail(r *record.Record, covered bool) *trail {
	key := flow{r.Client, r.Device, r.Op}
	t := c.trails[key]
	if t == nil && (covered && len(c.ordered) < maxFlows || len(c.trails) < maxFlows) {
		t = &trail{distinct: map[uint64]bool{}}
		c.trails[key] = t
	}
	return t
}

func (c *Collector) cover(t *trail, r *record.Record, flagged bool) {
	if t.Messages++; t.Messages == 1 {
		t.Example, t.First = r.Clone(), r.Time
		c.ordered = append(c.ordered, t)
	}
	if t.Last = r.Time; flagged {
		t.Flagged++
	}
	if c.size >= maxSize {
		c.Incomplete = true
		return
	}
	roomy, fingerprint := c.size < softSize, c.fingerprint(r)
	whole := t.Messages <= leastWhole || roomy && t.Messages <= c.quota.whole
	if whole {
		c.kept, t.history, t.passed = append(c.kept, t.history...), nil, 0
	}
	if whole || roomy && len(t.distinct) < c.quota.distinct && !t.distinct[fingerprint] {
		t.distinct[fingerprint] = true
		c.kept = append(c.kept, numbered{c.seen, r.Clone(), c.label})
		c.size += size(r)
	}
	c.stretch(t, r)
}

func (c *Collector) fingerprint(r *record.Record) uint64 {
	var h maphash.Hash
	h.SetSeed(c.seed)
	maphash.WriteComparable(&h, [3]uint8{uint8(side(r)), r.Exception, uint8(r.Faults)})
	for _, v := range r.Values {
		maphash.WriteComparable(&h, math.Float64bits(v))
	}
	return h.Sum64()
}

func side(r *record.Record) int {
	if r.Reply {
		return 1
	}
	return 0
}

// stretch keeps r if it holds a point's lowest or highest value so far.
func (c *Collector) stretch(t *trail, r *record.Record) {
	var copied *numbered
	keep := func() *numbered {
		if copied == nil {
			copied = &numbered{c.seen, r.Clone(), c.label}
		}
		return copied
	}
	extremes := &t.extremes[side(r)]
	for i, v := range r.Values {
		if i == len(*extremes) {
			*extremes = append(*extremes, extreme{keep(), keep()})
			c.size += 2
		}
		e := &(*extremes)[i]
		if low := e.low.record.Values[i]; v < low || math.IsNaN(low) && !math.IsNaN(v) {
			e.low = keep()
		}
		if high := e.high.record.Values[i]; v > high || math.IsNaN(high) && !math.IsNaN(v) {
			e.high = keep()
		}
	}
}

// Flows describes the covered traffic, the most flagged flow first.
func (c *Collector) Flows() (flows []Flow) {
	ranges := func(extremes []extreme) (ranges []Range) {
		for i, e := range extremes {
			ranges = append(ranges, Range{e.low.record.Values[i], e.high.record.Values[i]})
		}
		return ranges
	}
	for _, t := range c.ordered {
		t.Written, t.Read = ranges(t.extremes[0]), ranges(t.extremes[1])
		flows = append(flows, t.Flow)
	}
	slices.SortStableFunc(flows, func(a, b Flow) int { return cmp.Or(b.Flagged-a.Flagged, b.Messages-a.Messages) })
	return flows
}

// Window returns what was kept, in the stream's order.
func (c *Collector) Window() (w record.Window) {
	kept := slices.Clone(c.kept)
	for _, t := range c.ordered {
		for _, e := range slices.Concat(t.extremes[:]...) {
			kept = append(kept, *e.low, *e.high)
		}
	}
	slices.SortFunc(kept, func(a, b numbered) int { return a.number - b.number })
	for _, n := range slices.CompactFunc(kept, func(a, b numbered) bool { return a.number == b.number }) {
		w.Records, w.Labels = append(w.Records, n.record), append(w.Labels, n.label)
	}
	return w
}

// thin returns a verdict's traffic without its repeats.
func thin(w record.Window, label record.Label) record.Window {
	c := NewCollector(label)
	c.quota = thinQuota
	for i := range w.Records {
		c.Add(&w.Records[i], w.Labels[i] == label, false)
	}
	return c.Window()
}

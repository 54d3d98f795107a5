package policy

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"icsdqn/features"
	"icsdqn/modbus"
	"icsdqn/record"
)

// A Clause is one rule: the traffic that it speaks of. An empty list stands
// for everything.
type Clause struct {
	Name string
	Line int // in the rules file

	Clients, Devices []netip.Prefix
	Units            []Range
	// SubCodes are an Operation's Sub.
	Functions, SubCodes []Range
	// Read and Write are as Joined returns them.
	Read, Write []record.Span
	Values      Values
	// Until, if not zero, is when the clause stops applying.
	Until time.Time
}

// A Range includes both its ends.
type Range struct{ First, Last uint32 }

// Values says how to read a Clause's points, and what they may be.
type Values struct {
	// A Type of Plain stands for any value. The points of a wider type follow
	// each other from the start of each span.
	Type    features.Type
	Swapped bool
	// Min and Max are infinite where there is no bound.
	Min, Max float64
	OneOf    []float64
}

// String returns text such as `rule "valve" (line 7)`.
func (c *Clause) String() string {
	if c.Name == "" {
		return fmt.Sprintf("the rule of line %d", c.Line)
	}
	return fmt.Sprintf("rule %q (line %d)", c.Name, c.Line)
}

// Joined sorts spans, and joins those that touch.
func Joined(spans []record.Span) (joined []record.Span) {
	byPlace := func(a, b record.Span) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Start, b.Start))
	}
	for _, s := range slices.SortedFunc(slices.Values(spans), byPlace) {
		if last := len(joined) - 1; last >= 0 && joined[last].Table == s.Table && s.Start <= joined[last].End() {
			joined[last].Count = max(joined[last].End(), s.End()) - joined[last].Start
		} else if s.Count > 0 {
			joined = append(joined, s)
		}
	}
	return joined
}

func inRanges(ranges []Range, n uint32) bool {
	return len(ranges) == 0 || slices.ContainsFunc(ranges, func(r Range) bool { return r.First <= n && n <= r.Last })
}

func inNetworks(networks []netip.Prefix, addr netip.Addr) bool {
	return len(networks) == 0 || slices.ContainsFunc(networks, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func overlap(a, b record.Span) bool {
	return a.Table == b.Table && max(a.Start, b.Start) < min(a.End(), b.End())
}

func anyOverlaps(spans []record.Span, s record.Span) bool {
	return slices.ContainsFunc(spans, func(other record.Span) bool { return overlap(other, s) })
}

func anyContains(spans []record.Span, s record.Span) bool {
	return s.Count == 0 || slices.ContainsFunc(spans, func(other record.Span) bool {
		return other.Table == s.Table && other.Start <= s.Start && s.End() <= other.End()
	})
}

// reachesAnyUnit reports whether a unit can stand for another: 0 is a serial
// line's broadcast, and over TCP both mean whatever answers.
func reachesAnyUnit(unit uint8) bool { return unit == 0 || unit == math.MaxUint8 }

func (c *Clause) namesPoints() bool { return len(c.Read)+len(c.Write) > 0 }

// inForce reports whether the clause holds for r's time and function.
func (c *Clause) inForce(r *record.Record) bool {
	return inRanges(c.Functions, uint32(r.Op.Function)) && inRanges(c.SubCodes, r.Op.Sub) &&
		(c.Until.IsZero() || r.Time.Before(c.Until))
}

// covers is how a clause that permits is read: r does nothing beyond it.
func (c *Clause) covers(r *record.Record) bool {
	op := &r.Op
	return c.inForce(r) && (!c.namesPoints() ||
		op.Read.Count+op.Write.Count > 0 && anyContains(c.Read, op.Read) && anyContains(c.Write, op.Write))
}

// touches is how a clause that forbids is read: r does any part of it.
func (c *Clause) touches(r *record.Record) bool {
	return c.inForce(r) && (!c.namesPoints() || anyOverlaps(c.Read, modbus.MayRead(r.Op)) || anyOverlaps(c.Write, r.Op.Write))
}

// A sample is the value that a Record gives one of a Clause's points.
type sample struct {
	point record.Span
	value float64
	whole bool // or else the value is not known
}

// samples yields the clause's points that r writes or, in a reply, reads.
func (c *Clause) samples(r *record.Record, yield func(sample) bool) {
	spans, carried := c.Write, r.Span()
	if r.Reply {
		spans = c.Read
	}
	e := features.Encoding{Type: c.Values.Type, Swapped: c.Values.Swapped}
	width := e.Type.Words()
	for _, s := range spans {
		if !overlap(s, carried) {
			continue
		}
		values := modbus.Values(r)
		first := s.Start + (max(s.Start, carried.Start)-s.Start)/width*width
		for e.Address = first; e.Address < min(s.End(), carried.End()); e.Address += width {
			v, whole := e.Whole(carried, values)
			if !yield(sample{e.Span(s.Table), v, whole}) {
				return
			}
		}
	}
}

func (v *Values) admit(s sample) bool {
	return v.Type == features.Plain ||
		s.whole && s.value >= v.Min && s.value <= v.Max && (len(v.OneOf) == 0 || slices.Contains(v.OneOf, s.value))
}

// Format returns a value of the type in as few digits as tell it from others.
func (v *Values) Format(value float64) string {
	if v.Type == features.Float32 {
		return strconv.FormatFloat(value, 'g', -1, 32)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

func (v *Values) String() string {
	var choices []string
	for _, choice := range v.OneOf {
		choices = append(choices, v.Format(choice))
	}
	switch {
	case len(choices) > 0:
		return strings.Join(choices, " or ")
	case math.IsInf(v.Min, 0):
		return "at most " + v.Format(v.Max)
	case math.IsInf(v.Max, 0):
		return "at least " + v.Format(v.Min)
	}
	return v.Format(v.Min) + " to " + v.Format(v.Max)
}

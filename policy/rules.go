package policy

import (
	"fmt"
	"math"
	"net/netip"
	"slices"

	"icsdqn/features"
	"icsdqn/modbus"
	"icsdqn/record"
)

// Rules is what a person has laid down for Modbus traffic. It does not change
// once made, and nothing learned overrides it. The order of clauses is no
// matter: each list outranks those below it.
type Rules struct {
	// AlwaysPass is alerted on, and never withheld.
	AlwaysPass []*Clause
	// Limits bound values, by whatever route they reach their points.
	Limits []*Clause
	// Exempt is alerted on and not withheld, until the clause expires.
	Exempt []*Clause
	// Deny and ReadOnly forbid, whatever was learned.
	Deny, ReadOnly []*Clause
	// Allow passes operations although the model never saw them.
	Allow []*Clause
	// DenyUnlisted forbids the operations that Allow does not cover.
	DenyUnlisted bool
}

// Clauses returns every clause.
func (rs *Rules) Clauses() []*Clause {
	return slices.Concat(rs.AlwaysPass, rs.Limits, rs.Exempt, rs.Deny, rs.ReadOnly, rs.Allow)
}

// between returns the clauses that speak of one client and one device.
func (rs *Rules) between(client netip.Addr, device record.Device) *Rules {
	pick := func(clauses []*Clause, anyUnit bool) (picked []*Clause) {
		for _, c := range clauses {
			if inNetworks(c.Clients, client) && c.concerns(device, anyUnit) {
				picked = append(picked, c)
			}
		}
		return picked
	}
	// What forbids cannot be dodged by a broadcast, and what permits does not
	// extend to one.
	wide := reachesAnyUnit(device.Unit)
	return &Rules{
		AlwaysPass: pick(rs.AlwaysPass, false), Exempt: pick(rs.Exempt, false), Allow: pick(rs.Allow, false),
		Limits: pick(rs.Limits, wide), Deny: pick(rs.Deny, wide), ReadOnly: pick(rs.ReadOnly, wide),
		DenyUnlisted: rs.DenyUnlisted,
	}
}

func (c *Clause) concerns(device record.Device, anyUnit bool) bool {
	return inNetworks(c.Devices, device.Addr) && (anyUnit || inRanges(c.Units, uint32(device.Unit)))
}

func covering(clauses []*Clause, r *record.Record) *Clause {
	for _, c := range clauses {
		if c.covers(r) {
			return c
		}
	}
	return nil
}

// A Breach is how a Record breaks the Rules.
type Breach struct {
	Kind BreachKind
	// Clause is nil where no one clause was broken.
	Clause *Clause
	// Point and Value are set if one value is the cause.
	Point record.Span
	Value float64
}

// A BreachKind is a way to break the Rules.
type BreachKind uint8

// The kinds of Breach.
const (
	NoBreach BreachKind = iota
	Unlisted
	Denied
	NotReadOnly
	BeyondLimit
	// Uncheckable is a write whose result depends on what the device holds.
	Uncheckable
)

// breach returns the gravest way in which r breaks rules that between picked.
func (rs *Rules) breach(r *record.Record) (b Breach) {
	for _, c := range rs.Limits {
		c.samples(r, func(s sample) bool {
			if s.whole && !c.Values.admit(s) {
				b = Breach{BeyondLimit, c, s.point, s.value}
			} else if !s.whole && !r.Reply {
				b = Breach{Kind: Uncheckable, Clause: c, Point: s.point}
			}
			return b.Kind == NoBreach
		})
		if b.Kind != NoBreach {
			return b
		}
	}
	if r.Reply { // it inherits what is wrong with its request
		return b
	}
	for _, c := range rs.Deny {
		if c.touches(r) {
			return Breach{Kind: Denied, Clause: c}
		}
	}
	if r.Op.Changes && len(rs.ReadOnly) > 0 {
		return Breach{Kind: NotReadOnly, Clause: rs.ReadOnly[0]}
	}
	if rs.DenyUnlisted && covering(rs.Allow, r) == nil {
		return Breach{Kind: Unlisted}
	}
	return b
}

func (b Breach) explain(r *record.Record, access string) string {
	switch b.Kind {
	case Unlisted:
		return fmt.Sprintf("%s: no rule allows it for client %s", modbus.Describe(r.Op), r.Client)
	case Denied:
		return fmt.Sprintf("%s: denied by %s", modbus.Describe(r.Op), b.Clause)
	case NotReadOnly:
		return fmt.Sprintf("%s: client %s may only read, by %s", modbus.Describe(r.Op), r.Client, b.Clause)
	case BeyondLimit:
		values := &b.Clause.Values
		return fmt.Sprintf("%s %s: %s, and %s allows %s", access, b.Point, values.Format(b.Value), b.Clause, values)
	}
	limits := "its learned limits"
	if b.Clause != nil {
		limits = b.Clause.String()
	}
	return fmt.Sprintf("%s: sets only part of %s, so the result cannot be held to %s", modbus.Describe(r.Op), b.Point, limits)
}

// relimit returns the profile with the rules' limits in place of the learned
// ones, so that a person can widen them too. A point map's limits stay.
func (rs *Rules) relimit(learned *features.Profile) *features.Profile {
	if rs == nil || len(rs.Limits) == 0 {
		return learned
	}
	profile := *learned
	profile.Blocks = slices.Clone(learned.Blocks)
	for i := range profile.Blocks {
		b := &profile.Blocks[i]
		b.Points = slices.Clone(b.Points)
		for _, c := range rs.Limits {
			// The profile's limits are the same for every client.
			if len(c.Clients) == 0 && c.concerns(b.Device, false) {
				c.widen(b)
			}
		}
	}
	return &profile
}

// widen never narrows, because the clause itself does that.
func (c *Clause) widen(b *features.Block) {
	spans, v := c.Read, &c.Values
	if b.Written {
		spans = c.Write
	}
	bounds := slices.DeleteFunc(append([]float64{v.Min, v.Max}, v.OneOf...), func(bound float64) bool { return math.IsInf(bound, 0) })
	for _, s := range spans {
		points := b.Overlapping(s)
		for i := range points {
			p := &points[i]
			alike := p.Type == v.Type && p.Swapped == v.Swapped && (p.Address-s.Start)%v.Type.Words() == 0
			if s.Table == b.Table && alike && !p.LimitsDeclared() {
				p.Low, p.High = min(p.Low, slices.Min(bounds)), max(p.High, slices.Max(bounds))
			}
		}
	}
}

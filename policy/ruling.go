package policy

import (
	"net/netip"
	"slices"

	"icsdqn/features"
	"icsdqn/modbus"
	"icsdqn/record"
)

// maxParties bounds a rulebook, which starts afresh when it is full.
const maxParties = 1024

// A rulebook applies Rules to the verdicts of one profile's detectors.
type rulebook struct {
	rules   *Rules
	profile *features.Profile
	picked  map[party]*Rules // spares a search of every clause for every Record
}

type party struct {
	client netip.Addr
	device record.Device
}

func newRulebook(rules *Rules, profile *features.Profile) *rulebook {
	if rules == nil {
		return nil
	}
	return &rulebook{rules, profile, map[party]*Rules{}}
}

// amend brings v, which has the detectors' alert, in line with the rules. It
// returns those that concern r, if any can, and whether r is ordinary: known or
// allowed, and in breach of none.
func (b *rulebook) amend(v *Verdict, r *record.Record) (rules *Rules, ordinary bool) {
	// No rule can tell what a faulty message does, so none speaks for it.
	if b == nil || r.Op.Protocol != record.Modbus || r.Faults != 0 {
		return nil, false
	}
	rules = b.picked[party{r.Client, r.Device}]
	if rules == nil {
		if len(b.picked) == maxParties {
			clear(b.picked)
		}
		rules = b.rules.between(r.Client, r.Device)
		b.picked[party{r.Client, r.Device}] = rules
	}

	if v.Breach = rules.breach(r); v.Breach.Kind != NoBreach {
		v.Alert, v.Source = true, Rule
		return rules, false
	}
	if !v.Finding.Cause.Unknown() {
		return rules, true
	}
	allowed := covering(rules.Allow, r)
	if allowed != nil {
		score := v.Score // it says no more than that the profile does not know r
		*v = b.holdToLearned(r, len(allowed.Units) == 0)
		v.Score = score
	}
	return rules, allowed != nil
}

// sparing returns the clause that keeps v's alert from blocking, or nil.
func (b *rulebook) sparing(rules *Rules, v *Verdict, r *record.Record, ordinary bool) *Clause {
	if c := b.alwaysPassing(rules, r, ordinary); c != nil || v.breaksLimit() {
		return c
	}
	return covering(rules.Exempt, r)
}

// breaksLimit reports whether a limit that a person wrote is at stake.
func (v *Verdict) breaksLimit() bool { return v.Breach.Kind >= BeyondLimit && v.Breach.Clause != nil }

// holdToLearned checks a write that the tracker could not follow against the
// profile's limits. Many devices answer to every unit, so unless the unit is
// known, or a rule vouches for it, the limits of all the others apply.
func (b *rulebook) holdToLearned(r *record.Record, unitInDoubt bool) Verdict {
	if r.Reply || r.Op.Write.Count == 0 {
		return Verdict{}
	}
	span, values := r.Op.Write, modbus.Values(r)
	anyUnit := reachesAnyUnit(r.Device.Unit) || unitInDoubt && b.written(r) == nil
	for i := range b.profile.Blocks {
		block := &b.profile.Blocks[i]
		if !block.Written || block.Table != span.Table || block.Device.Addr != r.Device.Addr || !anyUnit && block.Device != r.Device {
			continue
		}
		points := block.Overlapping(span)
		for j := range points {
			p := &points[j]
			switch value, whole := p.Whole(span, values); {
			case !p.HasLimits():
			case !whole:
				return Verdict{Alert: true, Source: Rule, Breach: Breach{Kind: Uncheckable, Point: p.Span(span.Table)}}
			case !p.Allows(value):
				return Verdict{Alert: true, Source: Rule, Finding: features.Finding{Cause: features.OutOfLimits, Point: p, Value: value}}
			}
		}
	}
	return Verdict{}
}

// written returns what the profile knows of the table that r writes, or nil.
func (b *rulebook) written(r *record.Record) *features.Block {
	id := features.BlockID{Device: r.Device, Table: r.Op.Write.Table, Written: true}
	if i := slices.IndexFunc(b.profile.Blocks, func(block features.Block) bool { return block.BlockID == id }); i >= 0 {
		return &b.profile.Blocks[i]
	}
	return nil
}

// alwaysPassing returns the clause by which r must not be withheld, or nil. A
// message cannot pass in part, so what else it does has to be harmless, or a
// shutdown command would carry anything past the gateway.
func (b *rulebook) alwaysPassing(rules *Rules, r *record.Record, ordinary bool) *Clause {
	i := slices.IndexFunc(rules.AlwaysPass, func(c *Clause) bool { return c.raisedBy(r) })
	if i < 0 {
		return nil
	}
	c := rules.AlwaysPass[i]
	if r.Reply || !c.namesPoints() {
		return c
	}
	if !ordinary && !anyContains(c.Read, r.Op.Read) {
		return nil
	}
	for _, rest := range rules.notAlwaysPassing(r) {
		if !b.harmless(rules, &rest) {
			return nil
		}
	}
	return c
}

// raisedBy reports whether r carries, or asks for, what an always-pass clause names.
func (c *Clause) raisedBy(r *record.Record) (raised bool) {
	if !c.inForce(r) {
		return false
	}
	if !c.namesPoints() || !r.Reply && !r.Op.Changes && anyOverlaps(c.Read, r.Op.Read) {
		return true
	}
	c.samples(r, func(s sample) bool {
		raised = c.Values.admit(s)
		return !raised
	})
	return raised
}

// notAlwaysPassing cuts a request into the writes that no always-pass clause covers.
func (rs *Rules) notAlwaysPassing(r *record.Record) (rest []record.Record) {
	var covered []record.Span
	for _, c := range rs.AlwaysPass {
		c.samples(r, func(s sample) bool {
			if c.inForce(r) && c.Values.admit(s) {
				covered = append(covered, s.point)
			}
			return true
		})
	}
	span := r.Op.Write
	from := span.Start
	for _, s := range append(Joined(covered), record.Span{Start: span.End()}) {
		if s.Start > from {
			part := *r
			part.Op.Write.Start, part.Op.Write.Count = from, s.Start-from
			if len(r.Values) > 0 {
				part.Values = r.Values[from-span.Start : s.Start-span.Start]
			}
			rest = append(rest, part)
		}
		from = s.End()
	}
	return rest
}

// harmless reports whether a write breaks no rule and no limit, and sets only
// points that are usually written or that a rule allows.
func (b *rulebook) harmless(rules *Rules, r *record.Record) bool {
	unlistedToo := *rules
	unlistedToo.DenyUnlisted = false // the shutdown itself may use an unlisted function
	if unlistedToo.breach(r).Kind != NoBreach || b.holdToLearned(r, true).Alert {
		return false
	}
	var usual []record.Span
	if block := b.written(r); block != nil {
		for _, p := range block.Overlapping(r.Op.Write) {
			if p.Samples > 0 {
				usual = append(usual, p.Span(block.Table))
			}
		}
	}
	return anyContains(Joined(usual), r.Op.Write) || covering(rules.Allow, r) != nil
}

// Urgent reports whether r is a request that an always-pass rule speaks of,
// which no overload may refuse. It does not say that r passes.
func (rs *Rules) Urgent(r *record.Record) bool {
	return r.Faults == 0 && slices.ContainsFunc(rs.AlwaysPass, func(c *Clause) bool {
		return inNetworks(c.Clients, r.Client) && c.concerns(r.Device, false) && c.raisedBy(r)
	})
}

// MayBeUrgent reports whether any always-pass rule speaks of the client.
func (rs *Rules) MayBeUrgent(client netip.Addr) bool {
	return slices.ContainsFunc(rs.AlwaysPass, func(c *Clause) bool { return inNetworks(c.Clients, client) })
}

package features

import (
	"maps"
	"math"
	"slices"

	"icsdqn/record"
)

// A claim is one way in which some traffic departs from a profile. To approve
// the traffic is to grant its claims.
type claim struct {
	cause    Cause
	exchange exchangeID // for causes that concern whole messages
	block    BlockID
	// The point, and the other point of a clash.
	address, other uint32
	exotic         exotic
}

// claims is a set of claims, each with the values that made it.
type claims map[claim][]float64

// Amend returns the profile that also holds for the Records labelled normal in
// the approved windows. It grants no more than those need: a new range of
// values is an island, and what lies between it and the old stays unusual.
//
// Attacks teach the profile one thing: an uncommon combination of settings
// that one was made of becomes a clash.
//
// An approved window is left out, and its index returned as contested, if granting it
// would also excuse a Record labelled attack in a condemned window.
func (p *Profile) Amend(approved, condemned []record.Window) (amended *Profile, contested []int) {
	p = p.suspecting(condemned)
	petitions := make([]petition, len(approved))
	for i, w := range approved {
		petitions[i] = petition{claims: claims{}}
		if p.collect(w, record.Normal, nil, petitions[i].claims); len(petitions[i].claims) > 0 {
			petitions[i].learn(w)
		}
	}
	if amended = p.granting(petitions); amended == p {
		return p, nil
	}

	against := claims{}
	for _, w := range condemned {
		p.collect(w, record.Attack, NewTracker(amended), against)
	}
	for i := range petitions {
		if petitions[i].conflict(against) {
			contested, petitions[i] = append(contested, i), petition{}
		}
	}
	if contested != nil {
		amended = p.granting(petitions)
	}
	return amended, contested
}

// A petition is what one approved window asks for.
type petition struct {
	claims
	profile *Profile // of that window alone, or nil if it asks for nothing
}

func (p *petition) learn(w record.Window) {
	if layout, err := Survey([]record.Window{w}, DefaultOptions()); err == nil {
		p.profile = layout.Learn([]record.Window{w})
	}
}

// granting returns p itself if the petitions ask for nothing.
func (p *Profile) granting(petitions []petition) *Profile {
	amended := p
	for _, petition := range petitions {
		if petition.profile == nil {
			continue
		}
		if amended == p {
			amended = p.clone()
		}
		amended.adopt(petition.profile)
		for claim, values := range petition.claims {
			amended.grant(claim, values)
		}
	}
	return amended
}

// collect adds the claims of the Records that have the label. It skips those
// that break a rule even for the lenient tracker, if there is one.
func (p *Profile) collect(w record.Window, label record.Label, lenient *Tracker, into claims) {
	t := NewTracker(p)
	var state State
	for i := range w.Records {
		r := &w.Records[i]
		f := t.Observe(r, &state)
		if lenient != nil && lenient.Observe(r, &state).Cause.Certain() || w.Labels[i] != label {
			continue
		}
		c := claim{cause: f.Cause, exchange: exchangeOf(r)}
		switch f.Cause {
		case UnknownOperation, UnknownClient, UnknownDevice:
			c.cause = UnknownOperation
		case Flooding:
			c.exchange.op = record.Operation{}
		case Frozen, Inconsistent:
			c = claim{cause: f.Cause, block: blockOf(r), address: f.Point.Address}
		case Clashing:
			c = claim{cause: Clashing, block: blockOf(r), address: f.Point.Address, other: f.Other.Address}
		case Stalled, Malformed:
		default:
			c = claim{}
		}
		if c != (claim{}) {
			into[c] = nil
		}
		block := t.blocks[blockOf(r)]
		if block == nil || !hasValues(r) {
			continue
		}
		if f.Cause == Restless && block.Written && exoticOf(f.Value) == 0 {
			c = claim{cause: Restless, block: block.BlockID, address: f.Point.Address}
			into[c] = append(into[c], f.Value)
		}
		from, to := block.touched(r.Span())
		for j := from; j < to; j++ {
			// An attack's other values are whatever the plant was running with.
			if point := &block.Points[j]; label == record.Normal || point == f.Point {
				into.add(block.BlockID, point, point.read(r.Span(), r.Values, point.Min))
			}
		}
	}
	if label == record.Normal {
		maps.DeleteFunc(into, func(c claim, values []float64) bool { return c.cause == Restless && len(values) < habitualChanges })
	}
}

// habitualChanges is how many hurried changes of a setting show a new way of
// working, as under cascade control, and not one operator's haste.
const habitualChanges = 8

// add makes a claim of v, if it needs one.
func (c claims) add(block BlockID, p *Point, v float64) {
	key := claim{cause: OutOfRange, block: block, address: p.Address, exotic: exoticOf(v) &^ p.Exotic}
	switch values := c[key]; {
	case key.exotic != 0:
		c[key] = nil
	case exoticOf(v) == notFinite || !p.unusual(v, block.Written):
	case len(values) == 0 || values[len(values)-1] != v:
		c[key] = append(values, v)
	}
}

// unusual reports whether v could count against a Record, whatever came before.
func (p *Point) unusual(v float64, written bool) bool {
	h := p.Habits
	return !p.withinLimits(v) || h != nil && (h.Grid.off(v) || h.Surprise >= surprising && h.novel(v) || !written && (v < p.Min || v > p.Max))
}

// island returns the range that approving the values makes normal.
func island(values []float64) Range {
	low, high := slices.Min(values), slices.Max(values)
	margin := high/10 - low/10
	return Range{max(low-margin, -math.MaxFloat64), min(high+margin, math.MaxFloat64)}
}

func (c claims) conflict(against claims) bool {
	for claim, values := range c {
		attacks, found := against[claim]
		if found && (values == nil || slices.ContainsFunc(attacks, island(values).holds)) {
			return true
		}
	}
	return false
}

// clone copies all that Amend changes.
func (p *Profile) clone() *Profile {
	c := *p
	c.Conversations, c.Blocks = slices.Clone(p.Conversations), slices.Clone(p.Blocks)
	for i := range c.Conversations {
		c.Conversations[i].Operations = slices.Clone(c.Conversations[i].Operations)
	}
	for i := range c.Blocks {
		b := &c.Blocks[i]
		b.Points, b.Clashes, b.Uncommon = slices.Clone(b.Points), slices.Clone(b.Clashes), slices.Clone(b.Uncommon)
	}
	return &c
}

// adopt takes over the operations, timing and points that only other has.
func (p *Profile) adopt(other *Profile) {
	for _, c := range other.Conversations {
		i := slices.IndexFunc(p.Conversations, func(own Conversation) bool {
			return own.Device == c.Device && (own.Client == c.Client || !own.Client.IsValid())
		})
		if i < 0 {
			p.Conversations = append(p.Conversations, c)
		} else {
			p.Conversations[i].adopt(c)
		}
	}
	for _, b := range other.Blocks {
		if own := p.block(b.BlockID); own != nil {
			own.adopt(b)
		} else {
			p.Blocks = append(p.Blocks, Block{BlockID: b.BlockID})
			p.Blocks[len(p.Blocks)-1].adopt(b)
		}
	}
}

func (p *Profile) block(id BlockID) *Block {
	if i := slices.IndexFunc(p.Blocks, func(b Block) bool { return b.BlockID == id }); i >= 0 {
		return &p.Blocks[i]
	}
	return nil
}

func (c *Conversation) adopt(other Conversation) {
	c.PeakRate = max(c.PeakRate, other.PeakRate)
	for _, op := range other.Operations {
		i := slices.IndexFunc(c.Operations, func(own Operation) bool { return own.Operation == op.Operation })
		if i < 0 {
			c.Operations = append(c.Operations, op)
			continue
		}
		own := &c.Operations[i]
		own.SlowestReply, own.Faults = max(own.SlowestReply, op.SlowestReply), own.Faults|op.Faults
	}
}

func (b *Block) adopt(other Block) {
	for _, p := range other.Points {
		from, to := b.touched(record.Span{Start: p.Address, Count: p.Type.Words()})
		if from < to {
			// A point that an earlier verdict brought in grows with this one.
			if own := &b.Points[from]; own.Adopted && own.Encoding == p.Encoding {
				own.Approved = append(slices.Clip(own.Approved), Range{p.Low, p.High})
			}
			continue
		}
		p.Adopted = true
		b.Points = slices.Insert(b.Points, from, p)
		for _, clashes := range [][]Clash{b.Clashes, b.Uncommon} {
			for i := range clashes {
				clashes[i].makeRoom(from)
			}
		}
	}
}

// grant makes the points allow a claim. Adopting does so for whole messages.
func (p *Profile) grant(c claim, values []float64) {
	b := p.block(c.block)
	if b == nil {
		return
	}
	at, _ := b.touched(record.Span{Start: c.address, Count: 1})
	switch point := &b.Points[at]; {
	case c.cause == Clashing:
		b.Clashes = slices.DeleteFunc(b.Clashes, func(clash Clash) bool { return clash.A == at && b.Points[clash.B].Address == c.other })
	case c.cause == Inconsistent:
		b.unrelate(c.address)
	case c.cause == Frozen:
		habits := *point.Habits
		habits.LongestHold = 0
		point.Habits = &habits
	case c.exotic != 0:
		point.Exotic |= c.exotic
	default:
		point.Approved = append(slices.Clip(point.Approved), island(values))
	}
}

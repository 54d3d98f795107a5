package policy

import (
	"cmp"
	"math"
	"net/netip"
	"slices"

	"icsdqn/features"
	"icsdqn/modbus"
	"icsdqn/record"
)

// Propose returns the rules that the profile's traffic kept to: what each
// client did, and the limits of what was written. They flag none of it.
func Propose(p *features.Profile) *Rules {
	rs := &Rules{DenyUnlisted: true}
	// A model of one device may be bound to another address, and its rules
	// must go with it.
	named := len(p.Addresses()) > 1
	for i := range p.Conversations {
		c := &p.Conversations[i]
		scope := Clause{Clients: only(c.Client, true), Devices: only(c.Device.Addr, named), Units: single(c.Device.Unit)}
		allowed := proposeOperations(scope, c.Operations)
		rs.Allow = append(rs.Allow, allowed...)
		if len(allowed) > 0 && c.Client.IsValid() && !slices.ContainsFunc(c.Operations, func(op features.Operation) bool { return op.Changes }) {
			// Named with its unit, the rule would also hold for the client's broadcasts.
			if scope.Units = nil; !writesElsewhere(p, c) && !slices.ContainsFunc(rs.ReadOnly, scope.sameParties) {
				rs.ReadOnly = append(rs.ReadOnly, &scope)
			}
		}
	}
	for i := range p.Blocks {
		if b := &p.Blocks[i]; b.Written && (b.Table.HoldsWords() || b.Table.HoldsBits()) {
			rs.Limits = append(rs.Limits, proposeLimits(p, b, named)...)
		}
	}
	return rs
}

func only(addr netip.Addr, named bool) []netip.Prefix {
	if !named || !addr.IsValid() {
		return nil
	}
	return []netip.Prefix{netip.PrefixFrom(addr, addr.BitLen())}
}

func single[T uint8 | uint32](n T) []Range { return []Range{{uint32(n), uint32(n)}} }

func (c *Clause) sameParties(other *Clause) bool {
	return slices.Equal(c.Clients, other.Clients) && slices.Equal(c.Devices, other.Devices)
}

func writesElsewhere(p *features.Profile, c *features.Conversation) bool {
	return slices.ContainsFunc(p.Conversations, func(other features.Conversation) bool {
		return other.Client == c.Client && other.Device.Addr == c.Device.Addr &&
			slices.ContainsFunc(other.Operations, func(op features.Operation) bool { return op.Changes })
	})
}

// proposeOperations makes one clause of each function and sub-code.
func proposeOperations(scope Clause, operations []features.Operation) (clauses []*Clause) {
	byKind := map[[2]uint32]*Clause{}
	for _, op := range operations {
		if op.Protocol != record.Modbus || !modbus.Plausible(op.Operation) {
			continue
		}
		kind := [2]uint32{uint32(op.Function), op.Sub}
		c := byKind[kind]
		if c == nil {
			c = new(scope)
			if c.Functions = single(op.Function); modbus.HasSubCode(op.Function) {
				c.SubCodes = single(op.Sub)
			}
			byKind[kind], clauses = c, append(clauses, c)
		}
		c.Read, c.Write = append(c.Read, op.Read), append(c.Write, op.Write)
	}
	for _, c := range clauses {
		c.Read, c.Write = Joined(c.Read), Joined(c.Write)
	}
	slices.SortStableFunc(clauses, func(a, b *Clause) int { return cmp.Compare(a.Functions[0].First, b.Functions[0].First) })
	return clauses
}

func proposeLimits(p *features.Profile, b *features.Block, named bool) (clauses []*Clause) {
	scope := Clause{Devices: only(b.Device.Addr, named)}
	// Writes that a limit of this block would also be held against.
	var writes []record.Operation
	var broadcast []record.Span
	for _, c := range p.Conversations {
		if c.Device.Addr != b.Device.Addr {
			continue
		}
		if c.Device != b.Device {
			scope.Units = single(b.Device.Unit)
		}
		for _, op := range c.Operations {
			if c.Device == b.Device {
				writes = append(writes, op.Operation)
			} else if reachesAnyUnit(c.Device.Unit) {
				broadcast = append(broadcast, op.Write)
			}
		}
	}
	for i := range b.Points {
		point := &b.Points[i]
		span := point.Span(b.Table)
		inPart := func(op record.Operation) bool {
			return overlap(op.Write, span) && (op.Function == modbus.MaskWriteRegister || !anyContains([]record.Span{op.Write}, span))
		}
		values, ok := learnedValues(point)
		if !ok || anyOverlaps(broadcast, span) || slices.ContainsFunc(writes, inPart) {
			continue
		}
		c := new(scope)
		if c.Write, c.Values = []record.Span{span}, values; point.Declared != nil {
			c.Name = point.Declared.Name
		}
		if last := len(clauses) - 1; last >= 0 && clauses[last].continuedBy(c) {
			clauses[last].Write[0].Count += span.Count
		} else {
			clauses = append(clauses, c)
		}
	}
	return clauses
}

func (c *Clause) continuedBy(next *Clause) bool {
	a, b := &c.Values, &next.Values
	return c.Name == next.Name && c.Write[0].End() == next.Write[0].Start &&
		a.Type == b.Type && a.Swapped == b.Swapped && a.Min == b.Min && a.Max == b.Max
}

// learnedValues returns a point's limits, if they are lasting and say anything.
func learnedValues(p *features.Point) (Values, bool) {
	least, most := Bounds(p.Type)
	v := Values{Type: p.Type, Swapped: p.Swapped, Min: max(p.Low, least), Max: min(p.High, most)}
	if p.Type == features.Float32 {
		v.Min, v.Max = float64(float32(v.Min)), float64(float32(v.Max))
	} else {
		v.Min, v.Max = math.Ceil(v.Min), math.Floor(v.Max)
	}
	lasting := p.HasLimits() && p.Kind != features.Counter && !p.Allows(math.NaN())
	return v, lasting && p.Type != features.Plain && v.Min <= v.Max && (v.Min > least || v.Max < most)
}

// Bounds returns the least and the greatest finite value of a type.
func Bounds(t features.Type) (least, most float64) {
	switch t {
	case features.Bit:
		return 0, 1
	case features.Uint16:
		return 0, math.MaxUint16
	case features.Int16:
		return math.MinInt16, math.MaxInt16
	case features.Uint32:
		return 0, math.MaxUint32
	case features.Int32:
		return math.MinInt32, math.MaxInt32
	}
	return -math.MaxFloat32, math.MaxFloat32
}

package features

import "icsdqn/record"

// What rules need in order to hold a value to its limits without a history.

// Span returns the addresses that the value takes in a table.
func (e Encoding) Span(table record.Table) record.Span {
	return record.Span{Table: table, Start: e.Address, Count: e.Type.Words()}
}

// Whole returns the value among those of span, if all of it is there.
func (e Encoding) Whole(span record.Span, values []float64) (v float64, ok bool) {
	if len(values) != int(span.Count) || e.Address < span.Start || e.end() > span.End() {
		return 0, false
	}
	return e.read(span, values, 0), true
}

// Overlapping returns the points that span touches.
func (b *Block) Overlapping(span record.Span) []Point {
	from, to := b.touched(span)
	return b.Points[from:to]
}

// HasLimits reports whether traffic or a point map has given the point limits.
func (p *Point) HasLimits() bool { return p.Samples > 0 || p.Declared.limited() }

// LimitsDeclared reports whether a point map has.
func (p *Point) LimitsDeclared() bool { return p.Declared.limited() }

// Allows reports whether v is within the point's limits.
func (p *Point) Allows(v float64) bool { return p.withinLimits(v) }

// Unknown reports whether the cause is only that the profile never saw the like.
func (c Cause) Unknown() bool {
	return c == UnknownOperation || c == UnknownClient || c == UnknownDevice
}

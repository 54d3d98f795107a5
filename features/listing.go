package features

import (
	"fmt"
	"math"
	"strings"
	"text/tabwriter"

	"icsdqn/record"
)

// Listing returns a table of every point, for an engineer to check.
func (p *Profile) Listing() string {
	var s strings.Builder
	table := tabwriter.NewWriter(&s, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "Device\tAccess\tPoint\tType\tKind\tSeen\tLimits\tChanges")
	for _, b := range p.Blocks {
		access := "read"
		if b.Written {
			access = "written"
		}
		for i := range b.Points {
			point := &b.Points[i]
			kind := point.Type.String()
			if point.Swapped {
				kind += ", low word first"
			}
			_, _ = fmt.Fprintf(table, "%s\t%s\t%s %s\t%s\t%s\t%s\t%s\t%d\n", b.Device, access, b.Table, point.Title(), kind, point.Kind,
				point.formatRange(point.Min, point.Max), point.formatLimits(), point.Changes)
		}
	}
	_ = table.Flush() // a strings.Builder does not fail
	return s.String()
}

// formatLimits leaves out what the point's type cannot hold anyway.
func (p *Point) formatLimits() string {
	least, most := -math.MaxFloat64, math.MaxFloat64
	switch p.Type {
	case Bit:
		least, most = 0, 1
	case Uint16, Uint32:
		least, most = 0, p.modulus()-1
	case Int16, Int32:
		least, most = -p.modulus()/2, p.modulus()/2-1
	}
	if p.Low <= least && p.High >= most {
		return "none"
	}
	return p.formatRange(max(p.Low, least), min(p.High, most))
}

func (p *Point) formatRange(low, high float64) string {
	if low == high {
		return p.Format(low)
	}
	low, high = p.Declared.scaled(low), p.Declared.scaled(high)
	return p.Declared.format(min(low, high)) + " to " + p.Declared.format(max(low, high))
}

// Unused names the declared points that no traffic carried. They suggest a
// map that counts addresses differently, or is of another device.
func (p *Profile) Unused(declarations []Declaration) []string {
	used := map[*Declaration]bool{}
	for _, b := range p.Blocks {
		for _, point := range b.Points {
			used[point.Declared] = used[point.Declared] || point.Samples > 0
		}
	}
	var unused []string
	for i := range declarations {
		if d := &declarations[i]; !used[d] {
			unused = append(unused, strings.TrimSpace(fmt.Sprint(record.Span{Table: d.Table, Start: d.Address}, " ", d.Name)))
		}
	}
	const most = 5
	if len(unused) > most {
		unused = append(unused[:most], fmt.Sprintf("%d more of its points", len(unused)-most))
	}
	return unused
}

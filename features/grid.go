package features

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

// A Grid is the resolution of a point: a converter's counts, or the decimals
// that an operator types. Values that are made up rarely fall on it.
type Grid struct {
	Origin float64
	Pitch  float64 // zero where there is no grid
	Span   float64 // how far above Origin the grid was seen
}

const (
	// gridSlack is how far from a line, in pitches, rounding puts a value.
	gridSlack = 0.03
	// gridEvidence is how many distinct values it takes to believe in a grid.
	gridEvidence = 30
)

// off reports whether v lies between the grid's lines.
func (g Grid) off(v float64) bool {
	if g.Pitch == 0 {
		return false
	}
	if v != 0 && math.Abs(v) < g.Pitch*gridSlack {
		return true // rounding never leaves a zero almost zero
	}
	// The pitch is a measurement, and its error adds up beyond the span.
	beyond := max(g.Origin-v, v-g.Origin-g.Span, 0) / g.Span
	return math.Abs(v-g.snap(v)) > g.Pitch*gridSlack*(1+2*beyond)
}

// snap returns the line nearest to v.
func (g Grid) snap(v float64) float64 {
	if g.Pitch == 0 {
		return v
	}
	return g.Origin + g.Pitch*math.Round((v-g.Origin)/g.Pitch)
}

// findGrid returns the coarsest grid that holds all the sorted, distinct values.
func findGrid(values []float64) Grid {
	if len(values) < gridEvidence {
		return Grid{}
	}
	smallest := math.Inf(1)
	for i := 1; i < len(values); i++ {
		smallest = min(smallest, values[i]-values[i-1])
	}
	// A grid as fine as float32 itself says nothing about the source.
	finest := 1e-5 * max(-values[0], values[len(values)-1])
	for parts := 1.0; parts <= 10 && smallest/parts > finest; parts++ {
		if g, ok := fitGrid(values, smallest/parts); ok {
			return g
		}
	}
	return Grid{}
}

// fitGrid numbers the values' lines by a rough pitch, which it refines as it
// goes, and then fits a straight line through them.
func fitGrid(values []float64, pitch float64) (Grid, bool) {
	lines := make([]float64, len(values))
	for i := 1; i < len(values); i++ {
		lines[i] = lines[i-1] + math.Round((values[i]-values[i-1])/pitch)
		pitch = (values[i] - values[0]) / lines[i]
	}
	g := Grid{Span: values[len(values)-1] - values[0]}
	g.Origin, g.Pitch = stat.LinearRegression(lines, values, nil, false)
	for _, v := range values {
		if g.off(v) {
			return Grid{}, false
		}
	}
	return g, true
}

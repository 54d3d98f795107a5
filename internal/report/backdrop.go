package report

import (
	"image/color"
	"math"
	"slices"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A backdrop draws a timeline's levels, bands and marks.
type backdrop Timeline

// DataRange makes the time axis cover every band and mark.
func (b backdrop) DataRange() (xMin, xMax, yMin, yMax float64) {
	xMin, xMax = math.Inf(1), math.Inf(-1)
	for _, band := range b.Bands {
		for _, in := range band.Intervals {
			xMin, xMax = min(xMin, in.From), max(xMax, in.To)
		}
	}
	for _, marks := range b.Marks {
		for _, at := range marks.At {
			xMin, xMax = min(xMin, at), max(xMax, at)
		}
	}
	yMin, yMax = math.Inf(1), math.Inf(-1)
	for _, in := range b.Levels.Intervals {
		yMin, yMax = min(yMin, in.From), max(yMax, in.To)
	}
	return xMin, xMax, yMin, yMax
}

func (b backdrop) Plot(c draw.Canvas, p *plot.Plot) {
	const rowHeight = 9
	x, y := p.Transforms(&c)
	c.SetColor(levelColor)
	for _, in := range b.Levels.Intervals {
		const thinnest = 3
		c.Fill(vg.Rectangle{Min: vg.Point{X: c.Min.X, Y: y(in.From)}, Max: vg.Point{X: c.Max.X, Y: max(y(in.To), y(in.From)+thinnest)}}.Path())
	}
	for i, band := range b.Bands {
		fillRow(c, x, band.Intervals, c.Min.Y, c.Max.Y, bandColors.at(i))
	}
	for i, marks := range b.Marks {
		var instants []Interval
		for _, at := range slices.Sorted(slices.Values(marks.At)) {
			instants = append(instants, Interval{at, at})
		}
		top := c.Max.Y - vg.Length(i*rowHeight)
		fillRow(c, x, instants, top-rowHeight+1, top, markColors.at(i))
	}
}

// fillRow draws intervals wide enough to see, and joins those that then touch,
// so that the page stays small however many there are.
func fillRow(c draw.Canvas, x func(float64) vg.Length, intervals []Interval, bottom, top vg.Length, ink color.NRGBA) {
	const narrowest = 1
	var boxes []vg.Rectangle
	for _, in := range intervals {
		left := x(in.From)
		right := max(x(in.To), left+narrowest)
		if last := len(boxes) - 1; last >= 0 && left >= boxes[last].Min.X && left <= boxes[last].Max.X {
			boxes[last].Max.X = max(boxes[last].Max.X, right)
		} else {
			boxes = append(boxes, vg.Rectangle{Min: vg.Point{X: left, Y: bottom}, Max: vg.Point{X: right, Y: top}})
		}
	}
	c.SetColor(ink)
	for _, box := range boxes {
		c.Fill(box.Path())
	}
}

// clockLabelWidth is the room that a time of day needs, in points.
const clockLabelWidth = 60

// clockTicks marks round times of day on an axis of Unix seconds.
type clockTicks struct{ most int }

func (c clockTicks) Ticks(from, to float64) (ticks []plot.Tick) {
	least := (to - from) / float64(max(c.most, 1))
	step, layout := 86400*math.Ceil(least/86400), "Jan 2"
	for _, round := range []float64{0.001, 0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200} {
		if round >= least {
			step, layout = round, "15:04"
			break
		}
	}
	if step < 0.1 {
		layout = "15:04:05.000"
	} else if step < 1 {
		layout = "15:04:05.0"
	} else if step < 60 {
		layout = time.TimeOnly
	}
	for i := range c.most + 1 {
		if at := (math.Ceil(from/step) + float64(i)) * step; at <= to {
			ticks = append(ticks, plot.Tick{Value: at, Label: time.UnixMilli(int64(math.Round(at * 1000))).UTC().Format(layout)})
		}
	}
	return ticks
}

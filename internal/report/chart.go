package report

import (
	"fmt"
	"html/template"
	"image/color"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A Series is one line of a chart. X and Y are equally long, and points that
// are not finite are left out.
type Series struct {
	Name string
	X, Y []float64
}

// Lines is a line chart.
type Lines struct {
	Title, XLabel, YLabel string
	// LogX makes the x axis logarithmic, and leaves out points with x <= 0.
	LogX   bool
	Series []Series
}

// A Timeline shows series of any length over time, which must ascend. Thinning
// keeps every peak.
type Timeline struct {
	Title, XLabel, YLabel string
	Series                []Series
	Bands                 []Band
	Marks                 []Marks
}

// A Band is intervals shaded in one colour.
type Band struct {
	Name      string
	Intervals []Interval
}

// An Interval is a stretch of a timeline.
type Interval struct{ From, To float64 }

// Marks are events of one kind, drawn as a row of ticks above a timeline.
type Marks struct {
	Name string
	At   []float64
}

const (
	chartWidth     = 690 // points: the page's column
	linesHeight    = 260
	timelineHeight = 190
	// columns is how many steps of time a reader can tell apart.
	columns = 1000
)

type palette []color.NRGBA

var (
	seriesColors = palette{{37, 99, 235, 255}, {234, 88, 12, 255}, {5, 150, 105, 255}, {124, 58, 237, 255}, {219, 39, 119, 255}, {8, 145, 178, 255}, {161, 98, 7, 255}, {71, 85, 105, 255}}
	bandColors   = palette{{254, 226, 200, 255}, {191, 219, 254, 255}, {209, 250, 229, 255}, {233, 200, 255, 255}, {229, 231, 235, 255}, {254, 249, 195, 255}, {252, 215, 233, 255}, {207, 250, 254, 255}}
	markColors   = palette{{220, 38, 38, 255}, {30, 41, 59, 255}, {202, 138, 4, 255}}

	inkColor  = color.NRGBA{71, 85, 105, 255}
	gridColor = color.NRGBA{226, 232, 240, 255}
)

func (p palette) at(i int) color.NRGBA { return p[i%len(p)] }

// A chart is a plot with its legend, which the page sets as text.
type chart struct {
	Title  string
	Legend []legendEntry
	SVG    template.HTML
	plot   *plot.Plot
}

type legendEntry struct{ Name, Shape, Color string }

func (l Lines) view() (string, any, error) {
	c := newChart(l.Title, l.XLabel, l.YLabel)
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = gridColor, gridColor
	c.plot.Add(grid)
	for i, s := range l.Series {
		points := s.points()
		if l.LogX {
			points = slices.DeleteFunc(points, func(p plotter.XY) bool { return p.X <= 0 })
		}
		c.addLine(s.Name, points, seriesColors.at(i), 1.6)
	}
	if x := &c.plot.X; l.LogX && x.Min < x.Max {
		x.Scale, x.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
	}
	return c.render(linesHeight)
}

func (t Timeline) view() (string, any, error) {
	c := newChart(t.Title, t.XLabel, t.YLabel)
	c.plot.Add(backdrop(t))
	for i, s := range t.Series {
		c.addLine(s.Name, thin(s.points()), seriesColors.at(i), 1)
	}
	for i, band := range t.Bands {
		c.explain(band.Name, "band", bandColors.at(i))
	}
	for i, marks := range t.Marks {
		c.explain(marks.Name, "mark", markColors.at(i))
	}
	if y := &c.plot.Y; y.Min < y.Max {
		y.Max += (y.Max - y.Min) * (0.03 + 0.08*float64(len(t.Marks))) // room for the marks
	}
	return c.render(timelineHeight)
}

func newChart(title, xLabel, yLabel string) *chart {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = xLabel, yLabel
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		for _, style := range []*draw.TextStyle{&axis.Label.TextStyle, &axis.Tick.Label} {
			style.Font = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 9}
			style.Color = inkColor
		}
		axis.Color, axis.Tick.Color = inkColor, inkColor
		axis.Tick.Length, axis.Padding, axis.Label.Padding = 4, 2, 4
	}
	return &chart{Title: title, plot: p}
}

func (c *chart) addLine(name string, points plotter.XYs, ink color.NRGBA, width vg.Length) {
	if len(points) > 0 {
		c.plot.Add(&plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: ink, Width: width}})
		c.explain(name, "line", ink)
	}
}

func (c *chart) explain(name, shape string, ink color.NRGBA) {
	if name != "" {
		c.Legend = append(c.Legend, legendEntry{name, shape, fmt.Sprintf("#%02x%02x%02x", ink.R, ink.G, ink.B)})
	}
}

func (c *chart) render(height vg.Length) (string, any, error) {
	for _, axis := range []*plot.Axis{&c.plot.X, &c.plot.Y} {
		// plot widens an empty range by 1, which a large number swallows.
		if margin := 1e-9 * math.Abs(axis.Max); finite(margin) && axis.Max-axis.Min < margin {
			axis.Min, axis.Max = axis.Min-margin, axis.Max+margin
		}
	}
	canvas := vgsvg.New(chartWidth, height)
	c.plot.Draw(draw.Crop(draw.New(canvas), 2, -6, 2, -4))
	var file strings.Builder
	if _, err := canvas.WriteTo(&file); err != nil {
		return "", nil, err
	}
	_, svg, _ := strings.Cut(file.String(), "<svg") // without the XML prolog
	c.SVG = template.HTML("<svg" + svg)             // vgsvg escapes its text
	return "chart", c, nil
}

func (s Series) points() plotter.XYs {
	points := make(plotter.XYs, 0, len(s.X))
	for i, x := range s.X {
		if finite(x) && finite(s.Y[i]) {
			points = append(points, plotter.XY{X: x, Y: s.Y[i]})
		}
	}
	return points
}

// thin keeps the lowest and the highest point of each column of the chart.
func thin(points plotter.XYs) plotter.XYs {
	if len(points) <= 2*columns {
		return points
	}
	step := (points[len(points)-1].X - points[0].X) / columns
	var kept plotter.XYs
	for len(points) > 0 {
		low, high, n := 0, 0, 1
		for ; n < len(points) && points[n].X <= points[0].X+step; n++ {
			if points[n].Y < points[low].Y {
				low = n
			}
			if points[n].Y >= points[high].Y {
				high = n
			}
		}
		kept = append(kept, points[min(low, high)], points[max(low, high)])
		points = points[n:]
	}
	return kept
}

// A backdrop draws a timeline's bands and marks.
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
	return xMin, xMax, math.Inf(1), math.Inf(-1)
}

func (b backdrop) Plot(c draw.Canvas, p *plot.Plot) {
	const rowHeight = 9
	x, _ := p.Transforms(&c)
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

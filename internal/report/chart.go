package report

import (
	"fmt"
	"html/template"
	"image/color"
	"math"
	"regexp"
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
	// Levels are stretches of the y axis to shade, and Dots single points.
	Levels Band
	Dots   Series
	// Clock is set if x is Unix time in seconds, to be shown in UTC.
	Clock bool
	// FromZero makes the y axis reach from 0 to at least 1.
	FromZero bool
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

	inkColor   = color.NRGBA{71, 85, 105, 255}
	gridColor  = color.NRGBA{226, 232, 240, 255}
	levelColor = color.NRGBA{187, 240, 208, 255}
)

func (p palette) at(i int) color.NRGBA { return p[i%len(p)] }

// A Chart is a plot with its legend, which a page sets as text. Its SVG has no
// style attributes, so a strict content security policy allows it.
type Chart struct {
	Title  string
	Legend []LegendEntry
	SVG    template.HTML
	plot   *plot.Plot
}

// A LegendEntry has the Shape "line", "band", "mark" or "dot".
type LegendEntry struct{ Name, Shape, Color string }

func (l Lines) view() (string, any, error) {
	c, err := l.Draw(chartWidth, linesHeight)
	return "chart", c, err
}

func (t Timeline) view() (string, any, error) {
	c, err := t.Draw(chartWidth, timelineHeight)
	return "chart", c, err
}

// Draw returns the chart at a size in points.
func (l Lines) Draw(width, height float64) (*Chart, error) {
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
	return c.render(width, height)
}

// Draw returns the chart at a size in points.
func (t Timeline) Draw(width, height float64) (*Chart, error) {
	c := newChart(t.Title, t.XLabel, t.YLabel)
	var levels []Interval
	for _, in := range t.Levels.Intervals {
		if in.From <= in.To { // and neither is NaN
			levels = append(levels, Interval{drawable(in.From), drawable(in.To)})
		}
	}
	t.Levels.Intervals = levels
	c.plot.Add(backdrop(t))
	if t.Clock {
		c.plot.X.Tick.Marker = clockTicks{most: int(width / clockLabelWidth)}
	}
	for i, s := range t.Series {
		c.addLine(s.Name, thin(s.points()), seriesColors.at(i), 1)
	}
	for i, band := range t.Bands {
		c.explain(band.Name, "band", bandColors.at(i))
	}
	for i, marks := range t.Marks {
		c.explain(marks.Name, "mark", markColors.at(i))
	}
	if len(t.Levels.Intervals) > 0 {
		c.explain(t.Levels.Name, "band", levelColor)
	}
	if dots := t.Dots.points(); len(dots) > 0 {
		c.plot.Add(&plotter.Scatter{XYs: thin(dots), GlyphStyle: draw.GlyphStyle{Color: markColors[0], Radius: 2.5, Shape: draw.CircleGlyph{}}})
		c.explain(t.Dots.Name, "dot", markColors[0])
	}
	if y := &c.plot.Y; t.FromZero {
		y.Min, y.Max = 0, max(y.Max, 1)
	}
	if y := &c.plot.Y; y.Min < y.Max {
		y.Max += (y.Max - y.Min) * (0.03 + 0.08*float64(len(t.Marks))) // room for the marks
	}
	return c.render(width, height)
}

func newChart(title, xLabel, yLabel string) *Chart {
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
	return &Chart{Title: title, plot: p}
}

func (c *Chart) addLine(name string, points plotter.XYs, ink color.NRGBA, width vg.Length) {
	if len(points) > 0 {
		c.plot.Add(&plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: ink, Width: width}})
		c.explain(name, "line", ink)
	}
}

func (c *Chart) explain(name, shape string, ink color.NRGBA) {
	if name != "" {
		c.Legend = append(c.Legend, LegendEntry{name, shape, fmt.Sprintf("#%02x%02x%02x", ink.R, ink.G, ink.B)})
	}
}

func (c *Chart) render(width, height float64) (*Chart, error) {
	for _, axis := range []*plot.Axis{&c.plot.X, &c.plot.Y} {
		// plot widens an empty range by 1, which a large number swallows.
		if margin := 1e-9 * math.Abs(axis.Max); finite(margin) && axis.Max-axis.Min < margin {
			axis.Min, axis.Max = axis.Min-margin, axis.Max+margin
		}
	}
	canvas := vgsvg.New(vg.Length(width), vg.Length(height))
	c.plot.Draw(draw.Crop(draw.New(canvas), 2, -6, 2, -4))
	var file strings.Builder
	if _, err := canvas.WriteTo(&file); err != nil {
		return nil, err
	}
	_, svg, _ := strings.Cut(file.String(), "<svg")    // without the XML prolog
	c.SVG = template.HTML("<svg" + withoutStyles(svg)) // vgsvg escapes its text
	return c, nil
}

var styleAttribute = regexp.MustCompile(`style="[^"]*"`)

// withoutStyles makes an attribute of each property in a style attribute.
func withoutStyles(svg string) string {
	return styleAttribute.ReplaceAllStringFunc(svg, func(style string) (attributes string) {
		for property := range strings.SplitSeq(style[len(`style="`):len(style)-1], ";") {
			if name, value, ok := strings.Cut(property, ":"); ok {
				attributes += name + `="` + value + `" `
			}
		}
		return attributes
	})
}

func (s Series) points() plotter.XYs {
	points := make(plotter.XYs, 0, len(s.X))
	for i, x := range s.X {
		if finite(x) && finite(s.Y[i]) {
			points = append(points, plotter.XY{X: x, Y: drawable(s.Y[i])})
		}
	}
	return points
}

// drawable brings a value into the range of a float32. On an axis much longer
// or shorter than that, plot never ends its search for ticks.
func drawable(y float64) float64 {
	if math.Abs(y) < math.SmallestNonzeroFloat32 {
		return 0
	}
	return min(max(y, -math.MaxFloat32), math.MaxFloat32)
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

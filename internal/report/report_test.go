package report

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot/plotter"
)

// everyPart returns a page with the text in every place that takes one.
func everyPart(text string, x, y []float64) Page {
	series := []Series{{text, x, y}}
	return Page{text, text, []Part{
		Figures{{text, "98.50%", text}, {text, text, ""}}, Heading(text), Paragraph(text),
		Table{text, []string{text, text}, [][]string{{text, text}, {text, "12"}}},
		Confusion{text, []string{text, text}, [][]int{{90, 10}, {0, 0}}},
		Bars{text, 2, []Bar{{text, 0.5, text}, {text, math.NaN(), text}}},
		Lines{text, text, text, true, series},
		Timeline{Title: text, XLabel: text, YLabel: text, Series: series, Bands: []Band{{text, []Interval{{1, 2000}}}}, Marks: []Marks{{text, x}}, Levels: Band{text, []Interval{{0, 1}}}, Dots: series[0]},
	}}
}

func render(t *testing.T, p Page) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.html")
	if err := p.Save(path); err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestTextStaysText(t *testing.T) {
	page := render(t, everyPart(`"></svg><script>`, []float64{0, 1, 10}, []float64{1, 2, 3}))
	for _, unwanted := range []string{"<script", "ZgotmplZ", "NaN", "<?xml"} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page holds %q", unwanted)
		}
	}
	for _, want := range []string{"&lt;script&gt;", "90.00%", "width: 25%"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestAwkwardSeries(t *testing.T) {
	for _, xy := range [][2][]float64{
		{nil, nil}, {{1}, {1}}, {{0, 0}, {5, 5}}, {{1, 2, 3}, {math.NaN(), math.Inf(1), 3e38}},
	} {
		if page := render(t, everyPart("x", xy[0], xy[1])); strings.Contains(page, "NaN") || strings.Count(page, "<svg") != 2 {
			t.Errorf("%v is drawn badly", xy)
		}
	}
}

func TestLongTimelineStaysSmallAndKeepsPeaks(t *testing.T) {
	s := Series{X: make([]float64, 300_000), Y: make([]float64, 300_000)}
	for i := range s.X {
		s.X[i], s.Y[i] = float64(i), math.Sin(float64(i)/9000)
	}
	s.Y[123_457] = 7
	if !slices.Contains(thin(s.points()), plotter.XY{X: 123_457, Y: 7}) {
		t.Error("the peak is gone")
	}
	page := render(t, Page{Parts: []Part{Timeline{Series: []Series{s}, Marks: []Marks{{"alert", s.X}}}}})
	if len(page) > 100_000 {
		t.Errorf("the page has %d bytes", len(page))
	}
}

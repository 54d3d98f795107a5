package console

import (
	"errors"
	"time"

	"icsdqn/internal/report"
)

// The widths of charts, in points: of a whole row, of half a row, and on a phone.
const (
	FullWidth  = 820
	HalfWidth  = 390
	phoneWidth = 250

	chartHeight = 150
)

// A Figure is a chart for the template "chart". It is drawn twice, because
// scaling it down to a phone would make its text too small to read.
type Figure struct{ Wide, Narrow *report.Chart }

// A Drawing is a report.Lines or a report.Timeline.
type Drawing interface {
	Draw(width, height float64) (*report.Chart, error)
}

// Draw returns the Figure of a drawing.
func Draw(d Drawing, width float64) (*Figure, error) {
	wide, wideErr := d.Draw(width, chartHeight)
	narrow, narrowErr := d.Draw(phoneWidth, chartHeight)
	return &Figure{wide, narrow}, errors.Join(wideErr, narrowErr)
}

// unix returns a time as a report.Timeline with a Clock takes it.
func unix(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }

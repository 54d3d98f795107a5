package eval

import (
	"fmt"
	"time"

	"icsdqn/features"
	"icsdqn/internal/report"
)

// closeUp is how much of the test period the second timeline shows.
const closeUp = time.Hour

// timelines draws the liveliest reading with the attacks and the alerts: over
// the whole test period, and close up.
func (t *trial) timelines() []report.Part {
	block, point := liveliestReading(t.trained.Model.Profile)
	if point == nil {
		return nil
	}
	whole := t.timeline(block, point, 1<<63-1, time.Hour)
	whole.Title, whole.XLabel = fmt.Sprintf("%s, held to its learned range", whole.YLabel), "Hours"
	near := t.timeline(block, point, closeUp, time.Minute)
	near.Title, near.XLabel = "The first hour", "Minutes"
	return []report.Part{whole, near}
}

func liveliestReading(profile *features.Profile) (block *features.Block, point *features.Point) {
	for i := range profile.Blocks {
		b := &profile.Blocks[i]
		for j := range b.Points {
			if p := &b.Points[j]; !b.Written && p.Kind == features.Analog && (point == nil || p.Changes > point.Changes) {
				block, point = b, p
			}
		}
	}
	return block, point
}

func (t *trial) timeline(block *features.Block, point *features.Point, length, unit time.Duration) report.Timeline {
	start := t.test.Records[0].Time
	x := func(at time.Time) float64 { return float64(at.Sub(start)) / float64(unit) }

	var reading report.Series
	alerts, falseAlarms := report.Marks{Name: "Alerts"}, report.Marks{Name: "False alarms"}
	for _, j := range t.rows {
		r := &t.test.Records[j.row]
		if r.Time.Sub(start) > length {
			break
		}
		if v, ok := block.Value(point, r); ok {
			reading.X, reading.Y = append(reading.X, x(r.Time)), append(reading.Y, min(max(v, point.Min), point.Max))
		}
		if j.alert && j.attack {
			alerts.At = append(alerts.At, x(r.Time))
		} else if j.alert {
			falseAlarms.At = append(falseAlarms.At, x(r.Time))
		}
	}
	found, missed := report.Band{Name: "Attack, found"}, report.Band{Name: "Attack, missed"}
	for _, e := range t.episodes() {
		band := &found
		if e.found.IsZero() {
			band = &missed
		}
		if e.start.Sub(start) <= length {
			band.Intervals = append(band.Intervals, report.Interval{From: x(e.start), To: x(e.end)})
		}
	}
	return report.Timeline{
		YLabel: "Reading of " + point.Title(),
		Series: []report.Series{reading},
		Bands:  []report.Band{found, missed},
		Marks:  []report.Marks{alerts, falseAlarms},
	}
}

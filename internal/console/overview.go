package console

import (
	"slices"
	"time"

	"icsdqn/internal/alerts"
	"icsdqn/internal/control"
	"icsdqn/internal/proxy"
	"icsdqn/internal/report"
	"icsdqn/policy"
)

const latestAlerts = 5

func overview(v *visit) any {
	page := struct {
		control.Status
		Held            bool
		Traffic, Alerts *Figure
		Day             bool
		Links           []deviceRow
		Latest          []alerts.Group
		Training        *policy.Training
	}{Status: v.status, Held: v.arm.Hold != nil, Day: v.FormValue("period") == "day", Training: trainingInUse(v)}

	page.Troubles = slices.DeleteFunc(page.Troubles, func(trouble string) bool { return trouble == control.ArmHeld })
	for _, d := range v.status.Devices {
		page.Links = append(page.Links, newDeviceRow(d))
	}
	page.Latest = ask(v, control.ListAlerts, control.AlertQuery{Page: control.Page{Limit: latestAlerts}}).Items
	activity := ask(v, control.GetActivity, control.None{})
	if steps := map[bool][]control.Minute{false: activity.Recent, true: activity.Minutes}[page.Day]; len(steps) > 1 {
		rate := func(name string, count func(control.Counts) uint64) report.Series {
			return perSecond(name, v.status.Started, steps, count)
		}
		page.Traffic = v.draw(report.Timeline{Title: "Traffic", Clock: true, FromZero: true, Series: []report.Series{
			rate("Messages a second", func(c control.Counts) uint64 { return c.Messages }),
		}}, HalfWidth)
		page.Alerts = v.draw(report.Timeline{Title: "Alerts", Clock: true, FromZero: true, Series: []report.Series{
			rate("Flagged a second", func(c control.Counts) uint64 { return c.Flagged }),
			rate("Blocked a second", func(c control.Counts) uint64 { return c.Blocked }),
		}}, HalfWidth)
	}
	return page
}

// perSecond leaves out a step whose beginning is forgotten, or that has only just begun.
func perSecond(name string, started time.Time, steps []control.Minute, count func(control.Counts) uint64) report.Series {
	s, begin := report.Series{Name: name}, started
	for _, step := range steps {
		if length := step.End.Sub(begin); length >= time.Second && length < 90*time.Second {
			s.X, s.Y = append(s.X, unix(step.End)), append(s.Y, float64(count(step.Counts))/length.Seconds())
		}
		begin = step.End
	}
	return s
}

// trainingInUse returns nil before the first checkpoint.
func trainingInUse(v *visit) *policy.Training {
	if v.status.Checkpoint == nil {
		return nil
	}
	return new(ask(v, control.GetTraining, control.None{}))
}

type deviceRow struct {
	proxy.DeviceHealth
	Blocked uint64
	// Faults is the other failures that have happened.
	Faults map[proxy.Failure]uint64
}

func newDeviceRow(d proxy.DeviceHealth) deviceRow {
	row := deviceRow{d, d.Failures[proxy.Blocked], map[proxy.Failure]uint64{}}
	for kind, count := range d.Failures {
		if count > 0 && kind != proxy.Blocked {
			row.Faults[kind] = count
		}
	}
	return row
}

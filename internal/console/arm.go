package console

import (
	"fmt"

	"icsdqn/internal/access"
	"icsdqn/internal/control"
	"icsdqn/internal/report"
)

func arm(v *visit) any {
	page := struct {
		control.Arm
		StateName      string
		Steps, Motions *Figure
	}{Arm: v.arm}
	if state := int(v.arm.State); state >= 1 && state <= len(v.arm.States) {
		page.StateName = v.arm.States[state-1]
	}
	if len(v.arm.Trail) > 1 {
		page.Steps, page.Motions = v.draw(stateTimeline(&v.arm), FullWidth), v.draw(jointPlot(&v.arm), FullWidth)
	}
	return page
}

func stateTimeline(a *control.Arm) report.Timeline {
	t := report.Timeline{Title: "States", Clock: true, FromZero: true}
	for i, name := range a.States {
		band := report.Band{Name: name}
		for _, s := range a.Timeline {
			if int(s.State) == i+1 {
				band.Intervals = append(band.Intervals, report.Interval{From: unix(s.From), To: unix(s.To)})
			}
		}
		t.Bands = append(t.Bands, band)
	}
	if a.Gripper {
		gripper := report.Series{Name: "Gripper"}
		for _, p := range a.Trail {
			gripper.X, gripper.Y = append(gripper.X, unix(p.Time)), append(gripper.Y, p.Gripper)
		}
		t.Series = []report.Series{gripper}
	}
	if a.Hold != nil && a.Hold.Since.After(a.Trail[0].Time) {
		t.Marks = []report.Marks{{Name: "Hold begins", At: []float64{unix(a.Hold.Since)}}}
	}
	return t
}

func jointPlot(a *control.Arm) report.Timeline {
	t := report.Timeline{Title: "Joints", Clock: true}
	for _, p := range a.Trail {
		for j, position := range p.Position {
			if j == len(t.Series) {
				t.Series = append(t.Series, report.Series{Name: fmt.Sprint("Joint ", j+1)})
			}
			s := &t.Series[j]
			s.X, s.Y = append(s.X, unix(p.Time)), append(s.Y, position)
		}
	}
	return t
}

func release(v *visit) (string, access.Notice) {
	ask(v, control.Release, control.None{})
	return armTab.Address, access.Notice{Text: "Released: the master's commands pass again."}
}

func approveLayout(v *visit) (string, access.Notice) {
	approval := ask(v, control.Approve, control.None{})
	return armTab.Address, access.Notice{Text: fmt.Sprintf("Approved: %s. Have the master ask for OP again.", approval.Difference)}
}

package armeval

import (
	"fmt"
	"slices"
	"strconv"

	"icsdqn/internal/report"
	"icsdqn/statemonitor"
)

// LabelPage draws labelled runs, for a person to check.
func LabelPage(logs string, runs []statemonitor.Run, task statemonitor.Task) report.Page {
	const mostCharts = 40
	page := report.Page{Title: "Arm states", Subtitle: logs, Parts: []report.Part{
		report.Paragraph("These states were derived from the gripper and the joints' speed. Check that grasp and place fall " +
			"where the gripper changes, and that the arm carries between them. If the two are swapped, change the holding level. " +
			"Each signal is drawn from its lowest to its highest value in the minute shown."),
		Durations(runs, task),
	}}
	charts := 0
	for r, run := range runs {
		for ; len(run.Samples) > 0; charts++ {
			if charts == mostCharts {
				page.Parts = append(page.Parts, report.Paragraph("The rest is not drawn."))
				return page
			}
			part := firstMinute(run)
			offset := part.Samples[0].Time - runs[r].Samples[0].Time
			page.Parts = append(page.Parts, report.Timeline{
				Title: fmt.Sprintf("Run %d, from %.0f s", r+1, offset), XLabel: "seconds",
				Series: signals(part.Samples), Bands: bands(part, task),
			})
			run = run.Slice(len(part.Samples), len(run.Samples))
		}
	}
	return page
}

// Durations tabulates how often and for how long each state was visited.
func Durations(runs []statemonitor.Run, task statemonitor.Task) report.Table {
	durations := make([][]float64, len(task.States))
	for _, run := range runs {
		for from, to := range run.Visits() {
			s := run.States[from] - 1
			durations[s] = append(durations[s], visitEnd(run, to)-run.Samples[from].Time)
		}
	}
	t := report.Table{Header: []string{"State", "Visits", "Shortest", "Median", "Longest"}}
	for s, d := range durations {
		if slices.Sort(d); len(d) > 0 {
			seconds := func(i int) string { return fmt.Sprintf("%.2f s", d[i]) }
			t.Rows = append(t.Rows, []string{task.Name(statemonitor.State(s + 1)), strconv.Itoa(len(d)), seconds(0), seconds(len(d) / 2), seconds(len(d) - 1)})
		}
	}
	return t
}

// visitEnd is the time at which a visit that ends before the given sample is over.
func visitEnd(run statemonitor.Run, to int) float64 {
	if to < len(run.Samples) && run.Samples[to].Follows(run.Samples[to-1]) {
		return run.Samples[to].Time
	}
	return run.Samples[to-1].Time
}

func firstMinute(run statemonitor.Run) statemonitor.Run {
	if end := slices.IndexFunc(run.Samples, func(s statemonitor.Sample) bool { return s.Time > run.Samples[0].Time+60 }); end > 0 {
		return run.Slice(0, end)
	}
	return run
}

func bands(run statemonitor.Run, task statemonitor.Task) []report.Band {
	bands := make([]report.Band, len(task.States))
	for s := range bands {
		bands[s].Name = task.Name(statemonitor.State(s + 1))
	}
	origin := run.Samples[0].Time
	for from, to := range run.Visits() {
		band := &bands[run.States[from]-1]
		band.Intervals = append(band.Intervals, report.Interval{From: run.Samples[from].Time - origin, To: visitEnd(run, to) - origin})
	}
	return bands
}

// signals returns the gripper and the joint that moves most, each scaled to 0..1.
func signals(samples []statemonitor.Sample) []report.Series {
	var times []float64
	values := make([][]float64, 1+len(samples[0].Position))
	for _, s := range samples {
		times, values[0] = append(times, s.Time-samples[0].Time), append(values[0], s.Gripper)
		for j, q := range s.Position {
			values[1+j] = append(values[1+j], q)
		}
	}
	span := func(v []float64) float64 { return slices.Max(v) - slices.Min(v) }
	widest := 1
	for j := 2; j < len(values); j++ {
		if span(values[j]) > span(values[widest]) {
			widest = j
		}
	}
	series := []report.Series{{Name: "gripper", X: times, Y: values[0]}, {Name: fmt.Sprintf("joint %d", widest), X: times, Y: values[widest]}}
	for _, s := range series {
		low, width := slices.Min(s.Y), max(span(s.Y), 1e-12)
		for i := range s.Y {
			s.Y[i] = (s.Y[i] - low) / width
		}
	}
	return series
}

package armlog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"icsdqn/internal/disk"
	"icsdqn/internal/input"
	"icsdqn/statemonitor"
)

// Limits on what Load holds in memory: over five hours of seven joints at 1 kHz.
const (
	MaxRows   = 20_000_000
	maxValues = MaxRows * 2 * 7
	maxRuns   = 100_000
)

// A Recording is one run of a log. A new one starts where the run column
// changes or time runs backwards.
type Recording struct {
	statemonitor.Run
	// Name is the value of the run column, if there is one.
	Name string
	// Marks are where the cycle column changes, if there is one.
	Marks []int
}

// Load reads logs of one arm. It reads their state columns as states of the
// task, or ignores them if that is nil.
func Load(paths []string, o Options, task *statemonitor.Task) ([]Recording, error) {
	l := loader{task: task}
	for _, path := range paths {
		if err := l.load(path, o); err != nil {
			return nil, err
		}
	}
	return l.recordings, nil
}

type loader struct {
	task                 *statemonitor.Task
	recordings           []Recording
	joints, rows, values int
}

func (l *loader) load(path string, o Options) error {
	f, err := input.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	r, err := NewReader(f, o)
	if err != nil {
		return err
	}
	if l.joints != 0 && l.joints != r.Joints() {
		return fmt.Errorf("%s: has %d joints, and the log before it %d; give logs of one arm, or choose with --joints", f.Name, r.Joints(), l.joints)
	}
	l.joints = r.Joints()
	var last Row
	return r.Each(func(row *Row) error {
		l.values += len(row.Position) + len(row.Velocity)
		if l.rows++; l.rows > MaxRows || l.values > maxValues {
			return fmt.Errorf("%s: the logs have over %d rows or %d joint values; a few hundred cycles are enough", f.Name, MaxRows, maxValues)
		}
		if row.Number == 1 || row.Run != last.Run || row.Time < last.Time {
			if len(l.recordings) == maxRuns {
				return r.table.Errorf("time has run backwards, or the run has changed, %d times; sort the rows by run and time", maxRuns)
			}
			l.recordings = append(l.recordings, Recording{Name: row.Run})
		}
		rec := &l.recordings[len(l.recordings)-1]
		if r.cycle >= 0 && (len(rec.Samples) == 0 || row.Cycle != last.Cycle) {
			rec.Marks = append(rec.Marks, len(rec.Samples))
		}
		if r.state >= 0 && l.task != nil {
			state := parseState(row.State, *l.task)
			if state == 0 {
				return r.table.CellError(r.state, fmt.Sprintf("is none of the task's states; use 1 to %d, or describe the task with --task", len(l.task.States)))
			}
			rec.States = append(rec.States, state)
		}
		sample := row.Sample
		sample.Position, sample.Velocity = slices.Clone(row.Position), slices.Clone(row.Velocity)
		rec.Samples, last = append(rec.Samples, sample), *row
		return nil
	})
}

// parseState takes a state's number or name, and returns 0 for anything else.
func parseState(text string, task statemonitor.Task) statemonitor.State {
	if n, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64); err == nil {
		if state := statemonitor.State(n); float64(state) == n && task.Has(state) {
			return state
		}
	}
	return statemonitor.State(1 + slices.IndexFunc(task.States, func(name string) bool { return strings.EqualFold(name, text) }))
}

// Runs returns the recordings' samples and states.
func Runs(recordings []Recording) []statemonitor.Run {
	runs := make([]statemonitor.Run, len(recordings))
	for i, rec := range recordings {
		runs[i] = rec.Run
	}
	return runs
}

// Labelled reports whether every recording has states.
func Labelled(recordings []Recording) bool {
	return !slices.ContainsFunc(recordings, func(rec Recording) bool { return rec.States == nil })
}

// Label derives the states of the recordings that have none, and returns the
// Holding that it used.
func Label(recordings []Recording, holding statemonitor.Holding) (statemonitor.Holding, error) {
	runs, marks := Runs(recordings), make([][]int, len(recordings))
	for i, rec := range recordings {
		marks[i] = rec.Marks
	}
	holding, err := statemonitor.Label(runs, marks, holding)
	if errors.Is(err, statemonitor.ErrNoCycles) {
		err = fmt.Errorf("%w; check --gripper, or train with --gripper none to learn the limits of motion alone", err)
	}
	for i := range recordings {
		if recordings[i].States == nil {
			recordings[i].States = runs[i].States
		}
	}
	return holding, err
}

// Write writes labelled recordings as a CSV log.
func Write(w io.Writer, recordings []Recording) error {
	joints := len(recordings[0].Samples[0].Position)
	velocities := slices.ContainsFunc(recordings, func(rec Recording) bool {
		return slices.ContainsFunc(rec.Samples, func(s statemonitor.Sample) bool { return s.Velocity != nil })
	})
	line := []byte("run,time")
	for j := range joints {
		line = fmt.Appendf(line, ",q%d", j+1)
	}
	for j := 0; velocities && j < joints; j++ {
		line = fmt.Appendf(line, ",v%d", j+1)
	}
	out := bufio.NewWriter(w)
	_, _ = out.Write(append(line, ",gripper,state\n"...)) // Flush reports errors
	add := func(values ...float64) {
		for _, x := range values {
			line = strconv.AppendFloat(append(line, ','), x, 'f', -1, 64)
		}
	}
	unknown := make([]float64, joints)
	for r, rec := range recordings {
		for i, s := range rec.Samples {
			line = strconv.AppendInt(line[:0], int64(r+1), 10)
			add(s.Time)
			add(s.Position...)
			if add(s.Velocity...); velocities && s.Velocity == nil {
				add(unknown...)
			}
			add(s.Gripper, float64(rec.States[i]))
			_, _ = out.Write(append(line, '\n'))
		}
	}
	return out.Flush()
}

// Save is Write to a file, which it replaces only once it is complete.
func Save(path string, recordings []Recording) error {
	if err := disk.Export(path, func(w io.Writer) error { return Write(w, recordings) }); err != nil {
		return input.Explain(path, err)
	}
	return nil
}

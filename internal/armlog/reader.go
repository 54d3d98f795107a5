// Package armlog reads recordings of a robot arm: plain tables, the output of
// "rostopic echo -p", and that of Universal Robots' RTDE recorder.
package armlog

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"icsdqn/internal/input"
	"icsdqn/internal/table"
	"icsdqn/statemonitor"
)

// clockSkew is how far time may run backwards, in seconds, and be taken to stand.
const clockSkew = 0.05

// A Row is one line of a log.
type Row struct {
	statemonitor.Sample
	// Number counts data rows from 1.
	Number int
	// Run, Cycle and State are empty if the log has no such column.
	Run, Cycle, State string
}

// A Reader streams a log's rows.
type Reader struct {
	file  string
	table *table.Reader
	columns
	// now has, for each column of the first row, where its value is in this one.
	now        []int
	row        Row
	velocities []float64
	// fluent is set once two samples were close enough to show motion.
	fluent bool
}

// NewReader reads a log's header. The caller still closes f.
func NewReader(f *input.File, o Options) (*Reader, error) {
	t, err := table.Open(f, o.isHeader)
	if errors.Is(err, table.ErrNoHeader) {
		return nil, fmt.Errorf("%w with columns such as time, q1, q2, gripper; add one, or name the columns with --time, --joints and --gripper", err)
	}
	if err != nil {
		return nil, err
	}
	if !t.Next() {
		if t.Err() != nil {
			return nil, t.Err()
		}
		return nil, fmt.Errorf("%s: has a header but no rows; check that it was saved in full", f.Name)
	}
	r := &Reader{file: f.Name, table: t}
	if r.columns, err = findColumns(t, o); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	for col := range t.Names() {
		r.now = append(r.now, col)
	}
	r.row.Position, r.velocities = make([]float64, len(r.positions)), make([]float64, len(r.columns.velocities))
	return r, nil
}

// Joints returns the number of joints.
func (r *Reader) Joints() int { return len(r.positions) }

// Each calls visit with every row, which is valid only during the call.
func (r *Reader) Each(visit func(*Row) error) error {
	const trial = 50 // rows
	for more := true; more; more = r.table.Next() {
		last := r.row.Time
		if err := r.parse(); err != nil {
			return err
		}
		step := r.row.Time - last
		r.fluent = r.fluent || r.row.Number > 1 && step > 0 && step <= statemonitor.MaxGap
		if !r.fluent && r.row.Number == trial {
			return r.errSparse()
		}
		if err := visit(&r.row); err != nil {
			return err
		}
	}
	if r.table.Err() == nil && !r.fluent && r.row.Number > 2 {
		return r.errSparse()
	}
	return r.table.Err()
}

// errSparse refuses a log in which every step is a gap, and nothing would be checked.
func (r *Reader) errSparse() error {
	return fmt.Errorf("%s: column %q must advance by less than %g s a row; put the oldest row first, and if it does not count seconds, pass --time-unit ms, us or ns",
		r.file, r.table.Title(r.time), statemonitor.MaxGap)
}

func (r *Reader) parse() error {
	row := &r.row
	row.Number++
	row.Run, row.Cycle, row.State = r.text(r.run), r.text(r.cycle), r.text(r.state)
	if err := r.locateJoints(); err != nil {
		return err
	}
	t, err := r.seconds()
	if err != nil {
		return err
	}
	// Two publishers' clocks disagree a little, which is no reason to restart.
	if row.Number == 1 || t > row.Time || t < row.Time-clockSkew {
		row.Time = t
	}
	for j, col := range r.positions {
		if row.Position[j], err = r.number(r.now[col]); err != nil {
			return err
		}
	}
	for j, col := range r.columns.velocities {
		if r.velocities[j], err = r.table.Number(r.now[col]); err != nil {
			return err
		}
	}
	// Many drivers publish zeros in place of velocities.
	if row.Velocity = nil; slices.ContainsFunc(r.velocities, func(v float64) bool { return v != 0 }) {
		row.Velocity = r.velocities
	}
	if r.gripper >= 0 {
		row.Gripper, err = r.gripperSignal()
	}
	return err
}

func (r *Reader) locateJoints() error {
	for _, joint := range r.rosJoints {
		i := slices.IndexFunc(r.rosJoints, func(slot rosJoint) bool { return r.table.Text(slot.nameCol) == joint.name })
		if i < 0 {
			return r.table.Errorf("the message lacks the joint %.40q; record only messages that hold every joint", joint.name)
		}
		r.now[joint.velocity], r.now[joint.position] = r.rosJoints[i].velocity, r.rosJoints[i].position
	}
	return nil
}

func (r *Reader) text(col int) string {
	if col < 0 {
		return ""
	}
	return r.table.Text(col)
}

func (r *Reader) seconds() (float64, error) {
	if r.timeUnit == 0 {
		return r.table.Time(r.time)
	}
	col := r.time
	if r.stamp >= 0 && r.table.Text(r.stamp) != "0" { // free of the network's jitter
		col = r.stamp
	}
	t, err := r.number(col)
	return t / math.Round(1/r.timeUnit), err
}

func (r *Reader) gripperSignal() (float64, error) {
	switch strings.ToLower(r.table.Text(r.now[r.gripper])) {
	case "open", "off":
		return 0, nil
	case "closed", "close", "on":
		return 1, nil
	}
	return r.number(r.now[r.gripper])
}

func (r *Reader) number(col int) (float64, error) {
	x, err := r.table.Number(col)
	if err == nil && !(math.Abs(x) <= math.MaxFloat32) {
		err = r.table.CellError(col, "is not a usable number; correct or delete that line")
	}
	return x, err
}

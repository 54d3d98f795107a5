package policy

import (
	"math"
	"sync/atomic"
	"time"

	"icsdqn/statemonitor"
)

// An arm's trail is its last minute, thinned out for people to look at.
const (
	trailStep   = 50 * time.Millisecond
	trailLength = 1200
)

// A Waypoint is an arm's commands at one moment, as the monitor saw them.
type Waypoint struct {
	Time     time.Time          `json:"time"`
	State    statemonitor.State `json:"state"`
	Position []float64          `json:"position"`
	Gripper  float64            `json:"gripper"`
}

// A trail is a ring with one writer, whom no reader can hold up: a reader
// copies it, and then discards what was overwritten meanwhile.
type trail struct {
	width   int // of a row: time, state, gripper, joints
	cells   []atomic.Uint64
	written atomic.Int64 // rows
	last    time.Time
}

const trailHeader = 3

func newTrail(joints int) *trail {
	width := trailHeader + joints
	return &trail{width: width, cells: make([]atomic.Uint64, width*trailLength)}
}

func (t *trail) row(n int64) []atomic.Uint64 { return t.cells[int(n%trailLength)*t.width:][:t.width] }

func (t *trail) add(at time.Time, state statemonitor.State, pose *Pose) {
	if at.Sub(t.last).Abs() < trailStep {
		return
	}
	t.last = at
	row := t.row(t.written.Load())
	row[0].Store(uint64(at.UnixNano()))
	row[1].Store(uint64(state))
	row[2].Store(math.Float64bits(pose.Gripper))
	for j, position := range pose.Position {
		row[trailHeader+j].Store(math.Float64bits(position))
	}
	t.written.Add(1)
}

func (t *trail) waypoints() []Waypoint {
	number := func(cell *atomic.Uint64) float64 {
		if v := math.Float64frombits(cell.Load()); math.Abs(v) <= math.MaxFloat64 {
			return v
		}
		return 0 // a register can hold what JSON cannot
	}
	var points []Waypoint
	for end, n := t.written.Load(), max(t.written.Load()-trailLength, 0); n < end; n++ {
		row := t.row(n)
		p := Waypoint{Time: time.Unix(0, int64(row[0].Load())), State: statemonitor.State(row[1].Load()), Gripper: number(&row[2])}
		for j := trailHeader; j < len(row); j++ {
			p.Position = append(p.Position, number(&row[j]))
		}
		if t.written.Load() < n+trailLength {
			points = append(points, p)
		}
	}
	return points
}

// Trail returns the arm that the Engine watches, or nil, and its recent
// commands, oldest first.
func (e *Engine) Trail() (*Arm, []Waypoint) {
	e.mu.Lock()
	w := e.arm
	e.mu.Unlock()
	if w == nil {
		return nil, nil
	}
	return w.pose.arm, w.trail.waypoints()
}

package policy

import (
	"math"
	"sync"
	"testing"
	"time"
)

func TestTrailIsThinBoundedAndNeverTorn(t *testing.T) {
	const samples = 200_000 // a millisecond apart
	trail, pose := newTrail(2), &Pose{Position: make([]float64, 2), Gripper: math.NaN()}
	check := func() []Waypoint {
		points := trail.waypoints()
		for i, p := range points {
			if ms := float64(p.Time.UnixMilli()); p.Position[0] != ms || p.Position[1] != -ms || p.Gripper != 0 || i > 0 && p.Time.Sub(points[i-1].Time) < trailStep {
				t.Fatalf("waypoint %d is %+v", i, p)
			}
		}
		return points
	}
	var writer sync.WaitGroup
	writer.Go(func() {
		for ms := range int64(samples + 1) {
			pose.Position[0], pose.Position[1] = float64(ms), -float64(ms)
			trail.add(time.UnixMilli(ms), 1, pose)
		}
	})
	for range 20 {
		check()
	}
	writer.Wait()
	if points := check(); len(points) != trailLength-1 || points[len(points)-1].Position[0] != samples {
		t.Errorf("%d waypoints, up to %+v", len(points), points[len(points)-1])
	}
}

package statemonitor

import (
	"math"
	"testing"
)

func TestTrackerWaitsOutFlickersAlone(t *testing.T) {
	type stay struct {
		state   State
		seconds float64
	}
	task := PickAndPlace()
	timing := learnTiming(task, nil, nil)
	fill(timing.Entry, longestEntry)
	for name, test := range map[string]struct {
		stays []stay
		from  State
	}{
		"two cycles":          {[]stay{{1, 2}, {2, 0.5}, {3, 2}, {4, 0.2}, {5, 1}, {1, 2}, {2, 0.5}}, 0},
		"illegal flickers":    {[]stay{{3, 2}, {1, 0.15}, {3, 1}, {5, 0.15}, {3, 1}}, 0},
		"early next state":    {[]stay{{1, 2}, {2, 0.15}, {1, 2}, {2, 0.5}, {3, 1}}, 0},
		"skipped state":       {[]stay{{1, 2}, {3, 0.3}}, 1},
		"blip for a state":    {[]stay{{3, 2}, {4, 0.05}, {5, 1}}, 3},
		"step back":           {[]stay{{1, 2}, {2, 0.7}, {1, 1}}, 2},
		"flickers that mount": {[]stay{{1, 2}, {3, 0.1}, {1, 0.05}, {4, 0.1}, {1, 0.05}, {3, 0.1}}, 1},
	} {
		for _, rate := range []float64{20, 1000} {
			order, alerts, from := newTracker(task, timing), 0, State(0)
			order.restart(test.stays[0].state)
			for _, stay := range test.stays {
				for range int(math.Round(stay.seconds * rate)) {
					if left := order.next(stay.state, 1/rate); left != 0 {
						alerts, from = alerts+1, left
					}
				}
			}
			if from != test.from || alerts > 1 {
				t.Errorf("%s at %g Hz: %d alerts, from state %d; want from %d", name, rate, alerts, from, test.from)
			}
		}
	}
}

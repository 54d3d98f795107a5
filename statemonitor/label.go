package statemonitor

import (
	"errors"
	"math"
	"slices"
)

// ErrNoCycles is returned for runs whose gripper never both grasps and releases.
var ErrNoCycles = errors.New("the gripper never grasps and releases, so there are no cycles to label")

// In seconds.
const (
	// leastAction is how far a grasp or place reaches to each side of the
	// gripper's change, if the arm does not stop for it.
	leastAction = 0.15
	// longestReturn is how far the return reaches into the wait for the next cycle.
	longestReturn = 1.0
	// leastWait tells that wait from a halt between two moves.
	leastWait = 0.3
)

// Label sets the States of runs of [PickAndPlace]. Grasp and place are the
// standstills in which the gripper changes. The return ends where the next
// cycle starts: at one of the run's cycleStarts, which may be nil, or else in
// the first wait after the place. Label returns the Holding that
// it used.
func Label(runs []Run, cycleStarts [][]int, holding Holding) (Holding, error) {
	_, scales, err := measure(runs)
	if err != nil {
		return holding, err
	}
	gripper := learnGripper(runs)
	labellers := make([]labeller, len(runs))
	for r, run := range runs {
		labellers[r] = newLabeller(run, scales, gripper)
		if cycleStarts != nil {
			labellers[r].cycleStarts = cycleStarts[r]
		}
	}
	holding = settleHolding(labellers, holding)
	grasps, places := false, false
	for r, l := range labellers {
		runs[r].States = l.label(holding == HoldingHigh)
		grasps = grasps || slices.Contains(runs[r].States, Grasp)
		places = places || slices.Contains(runs[r].States, Place)
	}
	if !grasps || !places {
		return holding, ErrNoCycles
	}
	return holding, nil
}

type labeller struct {
	samples     []Sample
	still, high []bool
	grip        []float64 // the gripper signal, as 0..1
	cycleStarts []int
}

func newLabeller(run Run, scales []scale, gripper gripperLimits) labeller {
	l := labeller{samples: run.Samples, still: standing(run, scales)}
	for _, s := range run.Samples {
		l.grip = append(l.grip, gripper.share(s.Gripper))
	}
	l.findLevels()
	return l
}

func standing(run Run, scales []scale) []bool {
	still, velocity := make([]bool, len(run.Samples)), make([]float64, len(scales))
	for i := range still {
		run.velocityAt(i, velocity)
		still[i] = true
		for j, v := range velocity {
			still[i] = still[i] && math.Abs(v) < standstill*scales[j].Speed
		}
	}
	return still
}

func (l labeller) label(holdingHigh bool) []State {
	states := make([]State, len(l.samples))
	for from, to := range stretches(l.high) {
		if l.high[from] == holdingHigh {
			fill(states[from:to], Carry)
		} else {
			fill(states[from:to], Approach)
		}
	}
	for from, to := range stretches(l.high) {
		if from == 0 || !l.samples[from].Follows(l.samples[from-1]) {
			continue
		}
		action := Place
		if l.high[from] == holdingHigh {
			action = Grasp
		}
		first, end := l.around(from, to, states)
		fill(states[first:end], action)
	}
	for from, to := range stretches(slices.Clone(states)) {
		if from > 0 && states[from] == Approach && states[from-1] == Place {
			fill(states[from:l.returnEnd(from, to)], Return)
		}
	}
	return states
}

// around returns the bounds of the action in which the gripper changes at the
// given sample. It stays clear of the action before, and of the next change.
func (l labeller) around(change, nextChange int, states []State) (first, end int) {
	s := l.samples
	stops := l.still[change-1] || l.still[change]
	belongs := func(i int) bool {
		return stops && l.still[i] || !stops && math.Abs(s[i].Time-s[change].Time) <= leastAction
	}
	first, end = change, change
	for first > 0 && belongs(first-1) && s[first].Follows(s[first-1]) && states[first-1] == states[change-1] {
		first--
	}
	for end < nextChange && belongs(end) && s[end].Follows(s[end-1]) {
		end++
	}
	return first, max(end, first+1)
}

// returnEnd returns where the next approach starts, between a place and the
// next grasp or the end of the run.
func (l labeller) returnEnd(from, to int) int {
	s := l.samples
	if i, _ := slices.BinarySearch(l.cycleStarts, from); i < len(l.cycleStarts) && l.cycleStarts[i] <= to {
		return l.cycleStarts[i]
	}
	if to == len(s) && len(l.cycleStarts) > 0 {
		return to
	}
	for i := from; i < to; i++ {
		if !s[i].Follows(s[i-1]) {
			to = i
		}
	}
	end, longest := (from+to+1)/2, -1.0
	if to == len(s) {
		end = to
	}
	for first, last := range stretches(l.still[from:to]) {
		first, last = from+first, from+last-1
		if wait := s[last].Time - s[first].Time; l.still[first] && wait > longest && longest < leastWait {
			longest, end = wait, first
			for end <= last && s[end].Time < s[first].Time+longestReturn {
				end++
			}
		}
	}
	return end
}

func fill[T any](values []T, value T) {
	for i := range values {
		values[i] = value
	}
}

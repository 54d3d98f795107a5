package statemonitor

import (
	"errors"
	"math"
	"slices"
)

// A Holding says which level of the gripper signal means that an object is held.
type Holding int

// With HoldingUnknown, an arm that starts at rest is taken to start empty, and
// any other to be empty for most of the time.
const (
	HoldingUnknown Holding = iota
	HoldingHigh
	HoldingLow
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
	// bounce is the shortest change of the gripper that counts.
	bounce = 0.1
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
		labellers[r] = labeller{samples: run.Samples, still: standing(run, scales), high: gripperLevels(run.Samples, gripper)}
		if cycleStarts != nil {
			labellers[r].cycleStarts = cycleStarts[r]
		}
	}
	if holding == HoldingUnknown {
		holding = guessHolding(labellers)
	}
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
	cycleStarts []int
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

// gripperLevels reads the gripper as a debounced switch.
func gripperLevels(samples []Sample, limits gripperLimits) []bool {
	high := make([]bool, len(samples))
	var gripper gripperSwitch
	for i, s := range samples {
		if i == 0 {
			gripper.restart(limits.share(s.Gripper))
		}
		gripper.next(limits.share(s.Gripper), s.Time)
		high[i] = gripper.high
	}
	for from, to := range stretches(slices.Clone(high)) {
		if from > 0 && to < len(high) && math.Abs(samples[to].Time-samples[from].Time) < bounce {
			fill(high[from:to], high[from-1])
		}
	}
	return high
}

func guessHolding(labellers []labeller) Holding {
	var atStart, overall int // votes for "high is empty"
	vote := map[bool]int{true: 1, false: -1}
	for _, l := range labellers {
		if len(l.high) > 0 && l.still[0] {
			atStart += vote[l.high[0]]
		}
		for from, to := range stretches(l.high) {
			overall += vote[l.high[from]] * (to - from)
		}
	}
	if atStart > 0 || atStart == 0 && overall > 0 {
		return HoldingLow
	}
	return HoldingHigh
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

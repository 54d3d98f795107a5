package statemonitor

import (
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

const (
	// swing is the share of its range by which the gripper must turn back to
	// have changed. How far it opens and closes varies with the object.
	swing = 0.2
	// bounce is the shortest change of the gripper that counts, in seconds.
	bounce = 0.1
	// endStop is how near to the end of its range a gripper is at that end.
	endStop = 0.01
)

// findLevels reads the gripper as a switch, which changes halfway between one
// turning point of the signal and the next.
func (l *labeller) findLevels() {
	l.high = make([]bool, len(l.grip))
	turns := turningPoints(l.grip)
	if len(turns) == 0 {
		fill(l.high, len(l.grip) > 0 && l.grip[0] > 0.5)
	}
	from := 0
	for i, turn := range turns {
		high, to := i > 0 && l.grip[turn] > l.grip[turns[i-1]], len(l.grip)
		if i+1 < len(turns) {
			halfway := (l.grip[turn] + l.grip[turns[i+1]]) / 2
			high = l.grip[turn] > halfway
			to = turn + slices.IndexFunc(l.grip[turn:], func(x float64) bool { return x > halfway != high })
		}
		fill(l.high[from:to], high)
		from = to
	}
	for from, to := range stretches(slices.Clone(l.high)) {
		if from > 0 && to < len(l.high) && math.Abs(l.samples[to].Time-l.samples[from].Time) < bounce {
			fill(l.high[from:to], l.high[from-1])
		}
	}
}

// turningPoints returns the indices of the peaks and troughs, which alternate.
func turningPoints(signal []float64) (turns []int) {
	low, high, rising, falling := 0, 0, false, false
	for i, x := range signal {
		if x < signal[low] {
			low = i
		}
		if x > signal[high] {
			high = i
		}
		if !rising && x > signal[low]+swing {
			turns, high, rising, falling = append(turns, low), i, true, false
		} else if !falling && x < signal[high]-swing {
			turns, low, rising, falling = append(turns, high), i, false, true
		}
	}
	switch {
	case rising:
		return append(turns, high)
	case falling:
		return append(turns, low)
	}
	return nil
}

// settleHolding returns the level at which the gripper holds. Some grippers park
// shut between cycles, at their end stop, which an object keeps them from
// reaching. Such spells are given the other level.
func settleHolding(labellers []labeller, holding Holding) Holding {
	level := emptyIsHigh(labellers)
	if holding != HoldingUnknown {
		level = holding == HoldingHigh
	}
	var parked [][]bool
	spells, alternations := 0, 0
	for _, l := range labellers {
		wasParked := false
		for from, to := range stretches(l.high) {
			if l.high[from] != level {
				continue
			}
			median := quantile(slices.Clone(l.grip[from:to]), 0.5)
			isParked := level && median > 1-endStop || !level && median < endStop
			if spells++; isParked != wasParked {
				alternations++
			}
			if wasParked = isParked; isParked {
				parked = append(parked, l.high[from:to])
			}
		}
	}
	if parks := spells > folds && alternations > spells*3/4 && len(parked) < spells*3/4; parks {
		for _, spell := range parked {
			fill(spell, !level)
		}
	} else if holding == HoldingUnknown {
		level = !level
	}
	if level {
		return HoldingHigh
	}
	return HoldingLow
}

func emptyIsHigh(labellers []labeller) bool {
	var atStart, overall int
	vote := map[bool]int{true: 1, false: -1}
	for _, l := range labellers {
		if len(l.high) > 0 && l.still[0] {
			atStart += vote[l.high[0]]
		}
		for from, to := range stretches(l.high) {
			overall += vote[l.high[from]] * (to - from)
		}
	}
	return atStart > 0 || atStart == 0 && overall > 0
}

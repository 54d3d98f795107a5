package statemonitor

import "math"

// gripperMargin is the share of the shortest hold or release in training
// before which the gripper may not switch back.
const gripperMargin = 0.25

// gripperLimits are the gripper signal's habits in the training runs.
type gripperLimits struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
	// Rest is the shortest time between two switches, in seconds.
	Rest float64 `json:"rest"`
}

func learnGripper(runs []Run) gripperLimits {
	g := gripperLimits{Low: math.Inf(1), High: math.Inf(-1)}
	for _, run := range runs {
		for _, s := range run.Samples {
			g.Low, g.High = min(g.Low, s.Gripper), max(g.High, s.Gripper)
		}
	}
	rest := math.Inf(1)
	for _, run := range runs {
		var gripper gripperSwitch
		for i, s := range run.Samples {
			if i == 0 || !s.Follows(run.Samples[i-1]) {
				gripper.restart(g.share(s.Gripper))
			} else {
				rest = min(rest, gripper.next(g.share(s.Gripper), s.Time))
			}
		}
	}
	if finite(rest) {
		g.Rest = rest
	}
	return g
}

// share maps a gripper signal to 0..1.
func (g gripperLimits) share(signal float64) float64 {
	if g.Low == g.High {
		return 0
	}
	return clamp((signal-g.Low)/(g.High-g.Low), 0, 1)
}

// A gripperSwitch reads the signal as high or low, with hysteresis. A gripper
// that snaps open and shut drops its load, and is done before the classifier's
// flicker could be waited out, so it is part of the envelope.
type gripperSwitch struct {
	high     bool
	switched float64 // when
}

func (g *gripperSwitch) restart(share float64) { *g = gripperSwitch{share > 0.5, math.Inf(-1)} }

// next returns the time since the last switch if this is another, else +Inf.
func (g *gripperSwitch) next(share, time float64) (rest float64) {
	if g.high && share > 0.4 || !g.high && share < 0.6 {
		return math.Inf(1)
	}
	rest = time - g.switched
	g.high, g.switched = !g.high, time
	return rest
}

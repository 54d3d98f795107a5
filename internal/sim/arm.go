package sim

import (
	"math"
	"math/rand/v2"

	"icsdqn/statemonitor"
)

// ArmJoints is the simulated arm's number of joints, and ArmRate the samples a
// second at which it is usually recorded.
const (
	ArmJoints = 7
	ArmRate   = 200
)

// A pose is joint angles in radians.
type pose [ArmJoints]float64

var (
	armHome  = pose{0, -0.4, 0, 1.2, 0, 0.8, 0}
	armPick  = pose{0.9, 0.5, 0.25, 0.8, -0.3, 1.2, 0.6} // above the tray
	armPlace = pose{-0.8, 0.35, -0.3, 1.0, 0.35, 1.0, -0.5}
	// Each part lies, and goes, up to armScatter from those poses.
	armScatter = pose{0.2, 0.1, 0.08, 0.1, 0.08, 0.1, 0.3}
	armDescent = pose{0, 0.25, 0, -0.12, 0, -0.15, 0}
)

// An Arm plans the commands of a pick-and-place robot. Places, speeds, waits
// and the parts' sizes vary from cycle to cycle. Its gripper signal runs from
// 0, open, to about 1.
type Arm struct {
	random *rand.Rand
	rate   float64

	at      pose
	gripper float64
	lowered bool
	ticks   int

	state statemonitor.State
	run   statemonitor.Run
}

// NewArm returns an arm at home, at time 0, which gives rate commands a second.
func NewArm(seed uint64, rate float64) *Arm {
	return &Arm{random: rand.New(rand.NewPCG(seed, 0)), rate: rate, at: armHome}
}

// Cycles returns the labelled commands of the next n normal cycles, which last
// about 11 s each.
func (a *Arm) Cycles(n int) statemonitor.Run {
	var steps []statemonitor.State
	for range n {
		steps = append(steps, statemonitor.Approach, statemonitor.Grasp, statemonitor.Carry, statemonitor.Place, statemonitor.Return)
	}
	return a.Perform(steps...)
}

// Perform returns the commands of the next steps, in any order. The motion is
// always smooth, so a wrong order is an attack on the logic alone.
func (a *Arm) Perform(steps ...statemonitor.State) statemonitor.Run {
	a.run = statemonitor.Run{}
	for _, a.state = range steps {
		switch a.state {
		case statemonitor.Approach:
			a.glide(a.at, a.gripper, a.between(0.2, 1.2)) // for the next part
			a.reach(armPick)
		case statemonitor.Grasp:
			a.grip(a.between(0.8, 1))
		case statemonitor.Carry:
			a.reach(armPlace)
		case statemonitor.Place:
			a.grip(0)
		case statemonitor.Return:
			a.travel(armHome)
			a.glide(a.at, a.gripper, 0.2)
		}
	}
	return a.run
}

// ResumeAt makes the next steps start where the arm was stopped.
func (a *Arm) ResumeAt(radians [ArmJoints]float64) { a.at, a.lowered = radians, false }

func (a *Arm) between(low, high float64) float64 { return low + (high-low)*a.random.Float64() }

// reach goes above a spot near the given one, and down to it.
func (a *Arm) reach(above pose) {
	for j := range above {
		above[j] += a.between(-armScatter[j], armScatter[j])
	}
	a.travel(above)
	a.shift(1)
}

func (a *Arm) travel(to pose) {
	if a.lowered {
		a.shift(-1)
	}
	way := 0.0
	for j := range to {
		way = max(way, math.Abs(to[j]-a.at[j]))
	}
	a.glide(to, a.gripper, (0.6+way)*a.between(0.9, 1.15))
}

// shift lowers the gripper, or with -1 lifts it.
func (a *Arm) shift(down float64) {
	to := a.at
	for j := range to {
		to[j] += down * armDescent[j]
	}
	a.glide(to, a.gripper, a.between(0.6, 0.75))
	a.lowered = down > 0
}

func (a *Arm) grip(to float64) {
	a.glide(a.at, a.gripper, a.between(0.08, 0.15))
	a.glide(a.at, to, a.between(0.3, 0.4))
	a.glide(a.at, to, a.between(0.1, 0.2))
}

// glide moves joints and gripper along a minimum-jerk path.
func (a *Arm) glide(to pose, gripper, seconds float64) {
	steps := int(math.Ceil(seconds * a.rate))
	for step := 1; step <= steps; step++ {
		t := float64(step) / float64(steps)
		share := t * t * t * (10 - 15*t + 6*t*t)
		position := make([]float64, ArmJoints)
		for j := range position {
			position[j] = a.at[j] + share*(to[j]-a.at[j])
		}
		a.run.Samples = append(a.run.Samples, statemonitor.Sample{
			Time: float64(a.ticks) / a.rate, Position: position, Gripper: a.gripper + share*(gripper-a.gripper),
		})
		a.run.States = append(a.run.States, a.state)
		a.ticks++
	}
	a.at, a.gripper = to, gripper
}

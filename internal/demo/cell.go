package demo

import (
	"context"
	"sync/atomic"
	"time"

	"icsdqn/internal/bridge"
	"icsdqn/internal/control"
	"icsdqn/internal/gateway"
	"icsdqn/internal/rig"
	"icsdqn/internal/sim"
	"icsdqn/statemonitor"
)

// The arm's normal cycles before its first attack, and between the later ones.
const firstCycles, cyclesBetweenAttacks = 1, 6

// A liveCell is the simulated arm and its master, as a gateway's Wires.
type liveCell struct {
	*rig.Rig
	gateway *gateway.Gateway
	frames  atomic.Uint64
	failure error // why Run ended early, to be read once it has
}

func (c *liveCell) Counts() bridge.Counts { return bridge.Counts{Forwarded: c.frames.Load()} }

func (c *liveCell) Close() error { return nil }

// Run keeps the cell's clock with the real one.
func (c *liveCell) Run(ctx context.Context, inspector bridge.Inspector) error {
	link := bridge.Link{Inspector: inspector, Slaves: c.Process}
	c.Now = time.Now()
	c.Exchange = func(at time.Time, frame []byte) error {
		time.Sleep(time.Until(at))
		if err := ctx.Err(); err != nil {
			return err
		}
		c.frames.Add(1)
		return link.Exchange(at, frame)
	}
	err := c.PowerUp()
	for cycles := firstCycles; err == nil; cycles = cyclesBetweenAttacks {
		if err = c.Work(cycles); err == nil {
			err = c.skipGrasp(ctx)
		}
	}
	if ctx.Err() == nil {
		c.failure = err
	}
	return c.failure
}

// skipGrasp attacks the arm. If it is held, the master takes up the actual
// positions and waits for the release. Then it goes home.
func (c *liveCell) skipGrasp(ctx context.Context) error {
	err := c.Play(c.Arm.Perform(statemonitor.Approach, statemonitor.Carry).Samples)
	api := control.Direct(c.gateway.Handler())
	for held := true; held && err == nil; {
		c.Adopt()
		var arm control.Arm
		if err = c.Idle(time.Second); err == nil {
			arm, err = control.GetArm.Call(ctx, api, control.None{})
		}
		held = arm.Hold != nil
	}
	if err != nil {
		return err
	}
	var radians [sim.ArmJoints]float64
	for joint, counts := range c.Positions() {
		radians[joint] = float64(counts) / sim.CountsPerRadian
	}
	c.Arm.ResumeAt(radians)
	return c.Play(c.Arm.Perform(statemonitor.Return).Samples)
}

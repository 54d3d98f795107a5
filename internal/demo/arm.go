package demo

import (
	"context"
	"errors"
	"time"

	"icsdqn/internal/guard"
	"icsdqn/internal/rig"
	"icsdqn/internal/sim"
	"icsdqn/policy"
	"icsdqn/statemonitor"
)

const (
	busCycle = 4 * time.Millisecond
	// Cycles of the arm's work, to learn from and in enforce mode.
	armLearnCycles, armNormalCycles = 15, 20
)

// quickSearch tunes the monitor less than training does, as the simulated arm is easy.
var quickSearch = statemonitor.Search{Particles: 4, Rounds: 2, Seed: 1}

// arm shows the EtherCAT side. Its clock is simulated, and runs as fast as it can.
func (s *show) arm(ctx context.Context) error {
	s.say("\n4. A simulated pick-and-place arm on EtherCAT, over an in-memory link:\n")
	s.say("    master  ->  icsdqn  ->  %d drives and a gripper, every %v\n", sim.ArmJoints, busCycle)
	r := rig.New(1, busCycle)
	if err := errors.Join(r.PowerUp(), r.Work(armLearnCycles)); err != nil {
		return err
	}
	start := time.Now()
	result, err := r.Train(ctx, quickSearch, s.progress)
	if err != nil {
		return err
	}
	s.say("   Learned the layout from the bus's start-up, and the work from %d cycles, in %.1f s.", armLearnCycles, time.Since(start).Seconds())
	if err := r.Guard.Judge(result.Model, policy.Enforce, guard.Options{}, nil); err != nil {
		return err
	}
	if err := r.Work(armNormalCycles); err != nil {
		return err
	}
	alerts := r.TakeAlerts()
	s.say("   Enforced %d more cycles, with %d alerts.", armNormalCycles, len(alerts))
	for i := range alerts {
		s.say("\n   FALSE ALARM on normal work\n            %s", why(&alerts[i]))
	}
	return s.skipGrasp(r)
}

func (s *show) skipGrasp(r *rig.Rig) error {
	const goal = "Skip the grasp, and carry nothing to the place; every movement is smooth"
	if err := errors.Join(r.Play(r.Arm.Perform(statemonitor.Approach, statemonitor.Carry).Samples), r.Idle(2*time.Second)); err != nil {
		return err
	}
	stoppedAt := r.Positions()
	if err := r.Play(r.Arm.Perform(statemonitor.Place, statemonitor.Return).Samples); err != nil {
		return err
	}
	alerts, enabled, trips := r.TakeAlerts(), 0, 0
	if len(alerts) == 0 || r.Positions() != stoppedAt {
		s.say("\n   PASSED   %s", goal)
		return nil
	}
	for _, slave := range r.Slaves {
		if trips += slave.WatchdogTrips; slave.Drive != nil && slave.Drive.Enabled() {
			enabled++
		}
	}
	s.say("\n   HELD     %s\n            %s", goal, why(&alerts[0]))
	s.say("\n   The arm braked and stands still while the master goes on: %d drives are enabled,", enabled)
	s.say("   and %d watchdogs have tripped.", trips)
	if err := r.Guard.Release(r.Now); err != nil {
		s.say("   A release is refused: %v.", err)
	}
	r.Adopt()
	if err := errors.Join(r.Tick(), r.Guard.Release(r.Now)); err != nil {
		return err
	}
	s.say("   The master takes up the actual positions, and the release works.")
	return nil
}

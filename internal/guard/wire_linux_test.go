package guard_test

import (
	"testing"
	"time"

	"icsdqn/internal/guard"
	"icsdqn/internal/rig/wiretest"
	"icsdqn/policy"
)

// onWires puts the Guard on the real bridge, in a network namespace. Both ends
// and the Guard go by the master's clock, so a busy machine changes nothing.
func onWires(b *bench, _ *guard.Options) {
	wire := wiretest.New(b.T, b.Process)
	wire.Bridge(b.T, wire.OnMastersClock(b.Guard))
	b.Exchange = wire.Exchange
}

func TestOnWires(t *testing.T) {
	t.Run("normal work", func(t *testing.T) {
		b := enforcing(t, onWires)
		b.watch()
		b.must(b.Work(3))
		b.must(b.Idle(time.Second))
		b.quiet()
		b.gentle()
	})
	for name, steps := range paperAttacks {
		t.Run(name, func(t *testing.T) { enforcing(t, onWires).suffer(steps) })
	}
	t.Run("jump", func(t *testing.T) { enforcing(t, onWires).jump(policy.Monitored, "the speed of joint 1") })
	t.Run("DQN alone", func(t *testing.T) { enforcing(t, withoutMonitor, onWires).jump(policy.DQN, "a jump") })
	t.Run("moved by hand", func(t *testing.T) { enforcing(t, onWires).moveByHand() })
	t.Run("download", func(t *testing.T) { enforcing(t, onWires).unknownDownload() })
	otherRoutes(t, onWires)
}

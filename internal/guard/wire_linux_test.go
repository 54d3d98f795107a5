package guard_test

import (
	"bytes"
	"path/filepath"
	"testing"
	"time"

	"icsdqn/internal/guard"
	"icsdqn/internal/learner"
	"icsdqn/internal/rig"
	"icsdqn/internal/rig/wiretest"
	"icsdqn/internal/testenv"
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

// A capture that gives a model passes twice in enforce mode, which makes a real
// master's restart of a running bus. The others pass in learn mode.
func TestRealCapturesPassUnchanged(t *testing.T) {
	testenv.Long(t)
	paths, _ := filepath.Glob(filepath.Join(testenv.Data(t, "ethercat"), "*.pcap*"))
	emulated, _ := filepath.Glob(filepath.Join(testenv.Data(t, "cia402"), "*.pcap*"))
	for _, path := range append(paths, emulated...) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			b, wire := &bench{Rig: rig.New(1, cycle), T: t}, wiretest.New(t, nil)
			wire.Bridge(t, wire.OnMastersClock(b.Guard))
			frames := readCapture(b, path)
			pass := func(later time.Duration) {
				for i, f := range frames {
					arrived, err := wire.Pass(f.at.Add(later), f.data, f.returning)
					if b.must(err); !bytes.Equal(arrived, f.data) {
						b.quiet()
						t.Fatalf("after %v, frame %d is % x, want % x", later, i+1, arrived, f.data)
					}
				}
			}
			if model := learn(b, frames, learner.DefaultSettings().Frugal()); model != nil {
				b.must(b.Guard.Judge(model, policy.Enforce, guard.Options{}, nil))
				pass(0)
			}
			pass(time.Hour)
			b.quiet()
		})
	}
}

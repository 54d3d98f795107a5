package guard_test

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"
	"time"

	"icsdqn/ethercat"
	"icsdqn/internal/guard"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/policy"
	"icsdqn/record"
	sm "icsdqn/statemonitor"
)

// watch fails the test if the slaves ever get a frame that is not the one sent.
func (b *bench) watch() {
	exchange := b.Exchange
	var sent []byte
	b.Tap = func(frame []byte) {
		if !bytes.Equal(sent, frame) {
			b.Errorf("sent % x\n got % x", sent, frame)
		}
	}
	b.Exchange = func(at time.Time, frame []byte) error {
		sent = append(sent[:0], frame...)
		return exchange(at, frame)
	}
}

func TestNormalWorkPassesUntouched(t *testing.T) {
	testenv.Long(t)
	b := enforcing(t)
	b.watch()
	for range 3 {
		b.must(b.Work(10))
		b.must(b.PowerUp()) // an ordinary restart
	}
	b.quiet()
	b.gentle()
}

func TestInspectionAllocatesNothing(t *testing.T) {
	b := enforcing(t)
	samples := b.Arm.Cycles(1).Samples
	if n := testing.AllocsPerRun(len(samples)-1, func() { b.must(b.Play(samples[:1])); samples = samples[1:] }); n > 0 {
		t.Errorf("%v allocations a cycle", n)
	}
	b.quiet()
}

// paperAttacks is Table 3 of Zhou, Xie and Pan: the steps up to the one under
// attack, then the command in its place. All of the motion is smooth.
var paperAttacks = map[string][]sm.State{
	"step 2: place": {sm.Carry, sm.Place, sm.Return},
	"step 3: move":  {sm.Approach, sm.Carry, sm.Place},
	"step 4: grab":  {sm.Approach, sm.Grasp, sm.Approach, sm.Grasp},
	"step 4: reset": {sm.Approach, sm.Grasp, sm.Return},
	"step 5: grab":  {sm.Approach, sm.Grasp, sm.Carry, sm.Approach, sm.Grasp},
	"step 5: reset": {sm.Approach, sm.Grasp, sm.Carry, sm.Return},
}

func (b *bench) suffer(steps []sm.State) {
	b.must(b.Work(1))
	b.quiet()
	b.must(b.Play(b.Arm.Perform(steps...).Samples))
	b.must(b.Idle(2 * time.Second))
	b.blockedBy(policy.Monitored, "An abnormality")
	b.gentle()
	b.stands(func() { b.must(b.Play(b.Arm.Perform(sm.Return, sm.Approach).Samples)) })
	b.refused(b.Guard.Release(b.Now), "the master's target is")
	b.release()
	b.Set(0, target, b.Get(0, target)+100)
	b.must(b.Idle(10 * b.Cycle))
	if b.held() || b.Slaves[0].Drive.Position != int32(b.Get(0, target)) {
		b.Error("the arm does not follow the master after the release")
	}
}

func TestMonitorAloneHoldsForEachAttackOfThePaper(t *testing.T) {
	testenv.Long(t)
	for name, steps := range paperAttacks {
		t.Run(name, func(t *testing.T) { enforcing(t).suffer(steps) })
	}
}

func (b *bench) jump(source policy.Source, reason string) {
	rest := b.halfWay()
	for j := range sim.ArmJoints {
		b.Slaves[j].Drive.Hardest = 0
	}
	from, speed := b.Slaves[0].Drive.Position, b.Slaves[0].Drive.Speed
	for i := range rest {
		rest[i].Position[0] -= float64(jumpSize) / sim.CountsPerRadian
	}
	b.must(b.Play(rest))
	b.blockedBy(source, reason)
	b.gentle()
	for j, brake := range b.model.Bus.Brakes {
		// Whole counts make a second difference up to two off.
		if most := brake.Deceleration*math.Pow(b.Cycle.Seconds(), 2) + 2; float64(b.Slaves[j].Drive.Hardest) > most {
			b.Errorf("drive %d braked by %d a cycle, learned %.1f", j, b.Slaves[j].Drive.Hardest, most)
		}
	}
	if way := b.Slaves[0].Drive.Position - from; way < 5*speed {
		b.Errorf("at %d counts a cycle, drive 0 stopped within %d", speed, way)
	}
	if got := b.Slaves[sim.Terminal].Objects[sim.Gripper]; b.model.Arm != nil && got != 0 {
		b.Errorf("the gripper went to %d", got)
	}
}

func TestJumpNeverReachesADrive(t *testing.T) {
	enforcing(t).jump(policy.Monitored, "the speed of joint 1")
}

func TestDQNAloneHoldsForAJump(t *testing.T) {
	enforcing(t, withoutMonitor).jump(policy.DQN, "drive 0 target position")
}

func TestJumpBehindADisableOrAPause(t *testing.T) {
	for name, before := range map[string]func(*bench){
		"disable": func(b *bench) {
			b.Set(0, object(ethercat.Controlword), 0x07)
			b.must(b.Tick())
			b.Set(0, object(ethercat.Controlword), 0x0F)
		},
		"pause": func(b *bench) { b.Watchdog, b.Now = time.Hour, b.Now.Add(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			for _, b := range []*bench{enforcing(t), enforcing(t, withoutMonitor)} {
				b.must(b.Idle(time.Second))
				b.stands(func() {
					before(b)
					b.Set(0, target, b.Get(0, target)+jumpSize)
					b.must(b.Idle(time.Second))
				})
				if !b.held() {
					t.Error("the arm is not held")
				}
			}
		})
	}
}

func TestHoldCoversAllThatMovesAJointAndNothingElse(t *testing.T) {
	b := enforcing(t)
	b.hold()
	b.stands(func() {
		b.SetAll(ethercat.PositionOffset, 5000)
		b.SetAll(ethercat.TargetVelocity, 5000)
		b.SetAll(ethercat.TargetTorque, 50)
		b.Set(sim.Terminal, sim.Gripper, 300)
		b.Set(sim.Terminal, sim.Lamp, 1)
		for _, mode := range []uint32{ethercat.VelocityMode, ethercat.TorqueMode, ethercat.PositionMode} {
			b.SetAll(ethercat.Mode, mode)
			b.must(b.Idle(time.Second))
		}
	})
	b.gentle()
	terminal := b.Slaves[sim.Terminal].Objects
	if terminal[sim.Gripper] != 0 || terminal[sim.Lamp] != 1 || terminal[sim.SafeData] != b.Get(sim.Terminal, sim.SafeData) {
		t.Errorf("gripper %d, lamp %d, FSoE data %d", terminal[sim.Gripper], terminal[sim.Lamp], terminal[sim.SafeData])
	}
}

func (b *bench) moveByHand() {
	b.hold()
	b.SetAll(ethercat.Controlword, 0x06)
	b.must(b.Idle(5 * b.Cycle))
	for j := range sim.ArmJoints {
		if b.Slaves[j].Drive.Enabled() {
			b.Fatalf("the master's stop has not reached drive %d", j)
		}
		b.Slaves[j].Drive.Position += int32(1000 * (j + 1))
	}
	b.must(b.Idle(5 * b.Cycle))
	b.stands(func() { // the master's targets are still the old ones
		b.SetAll(ethercat.Controlword, 0x0F)
		b.must(b.Idle(time.Second))
	})
	b.gentle()
	b.release()
	b.stands(func() { b.must(b.Idle(time.Second)) })
}

func TestHeldArmStaysWhereItWasMovedByHand(t *testing.T) { enforcing(t).moveByHand() }

func TestMastersOwnStopIsNeitherFlaggedNorChanged(t *testing.T) {
	for _, word := range []uint32{0x00, 0x02, 0x06, 0x07, 0x0B, 0x80} {
		b := enforcing(t)
		b.halfWay()
		b.watch()
		b.SetAll(ethercat.Controlword, word)
		b.SetAll(ethercat.TargetPosition, 0)
		b.must(b.Idle(time.Second))
		b.must(b.Enable())
		b.must(b.Idle(time.Second))
		b.quiet()
	}
}

func TestHoldOutlivesRestarts(t *testing.T) {
	b := enforcing(t)
	b.hold()
	stillHeld := func() {
		t.Helper()
		b.stands(func() {
			b.must(b.PowerUp())
			b.must(b.Play(b.Arm.Perform(sm.Return, sm.Approach).Samples))
		})
		b.gentle()
	}
	stillHeld()
	b.refused(b.Guard.Learn(), "held")
	b.must(b.Guard.Judge(b.model, policy.Monitor, guard.Options{}, nil))
	stillHeld()

	var saved guard.State
	text, err := json.Marshal(b.Guard.State())
	b.must(err)
	b.must(json.Unmarshal(text, &saved))
	b.Reboot()
	b.must(b.Guard.Judge(b.model, policy.Enforce, guard.Options{}, &saved))
	b.refused(b.Guard.Release(b.Now), "no commands")
	stillHeld()
	b.release()
	if b.Guard.State().Latch != nil {
		t.Error("the latch outlives the release")
	}
}

func TestQuickStop(t *testing.T) {
	stopped := func(t *testing.T, b *bench) {
		t.Helper()
		for j := range sim.ArmJoints {
			if d := b.Slaves[j].Drive; d.QuickStops != 1 || d.Enabled() {
				t.Errorf("drive %d: %+v", j, *d)
			}
		}
	}
	t.Run("configured", func(t *testing.T) {
		b := enforcing(t, func(_ *bench, o *guard.Options) { o.QuickStop = true })
		b.hold()
		b.must(b.Enable())
		stopped(t, b)
		b.release()
		b.must(b.Enable())
		b.gentle()
	})
	t.Run("in torque mode", func(t *testing.T) {
		b := enforcing(t)
		b.must(b.Guard.Judge(b.model, policy.Monitor, guard.Options{}, nil))
		b.SetAll(ethercat.Mode, ethercat.TorqueMode)
		b.must(b.Tick())
		b.must(b.Guard.Judge(b.model, policy.Enforce, guard.Options{}, nil))
		b.must(b.Idle(time.Second))
		stopped(t, b)
		b.refused(b.Guard.Release(b.Now), "would start at once")
	})
}

func TestVelocityRampsDown(t *testing.T) {
	b := enforcing(t, func(b *bench, _ *guard.Options) {
		model, bus := *b.model, *b.model.Bus
		bus.Brakes = append([]policy.Brake{{VelocityDeceleration: 10 / cycle.Seconds()}}, bus.Brakes[1:]...)
		model.Bus, b.model = &bus, &model
	})
	b.must(b.Guard.Judge(b.model, policy.Monitor, guard.Options{}, nil))
	b.Set(0, object(ethercat.Mode), ethercat.VelocityMode)
	b.Set(0, object(ethercat.TargetVelocity), 500)
	b.must(b.Tick())
	b.must(b.Guard.Judge(b.model, policy.Enforce, guard.Options{}, nil))
	drive := b.Slaves[0].Drive
	drive.Hardest = 0
	b.must(b.Idle(time.Second))
	if drive.Hardest != 10 || drive.Speed != 0 || !drive.Enabled() {
		t.Errorf("%+v", *drive)
	}
	b.refused(b.Guard.Release(b.Now), "target velocity is 500")
}

func TestFlaggedOutputKeepsItsValue(t *testing.T) {
	for want, setups := range map[uint32][]setup{0: nil, 1: {func(_ *bench, o *guard.Options) {
		o.Safe = []guard.SafeValue{{Signal: policy.Signal{Table: record.Outputs, Slave: sim.Terminal, Object: sim.Valve}, Value: 1}}
	}}} {
		b := enforcing(t, setups...)
		terminal := b.Slaves[sim.Terminal].Objects
		b.Set(sim.Terminal, sim.Valve, 1)
		b.must(b.Play(b.Arm.Perform(sm.Approach, sm.Grasp).Samples))
		b.blockedBy(policy.Rule, "slave 7 output 0x7010:02: 1, learned value 0")
		if terminal[sim.Valve] != want || terminal[sim.Lamp] != 1 || b.held() || len(b.Guard.Status().Pinned) != 1 {
			t.Errorf("valve %d, lamp %d, %+v", terminal[sim.Valve], terminal[sim.Lamp], b.Guard.Status())
		}
		b.Set(sim.Terminal, sim.Valve, 0)
		b.must(b.Tick())
		if terminal[sim.Valve] != 0 || len(b.Guard.Status().Pinned) != 0 {
			t.Error("the valve stays pinned")
		}
	}
}

func TestJumpOfAnOutputDoesNotPassInTheNextCycle(t *testing.T) {
	b := enforcing(t, withoutMonitor)
	b.must(b.Idle(3 * time.Second))
	for step := range uint32(50) {
		b.Set(sim.Terminal, sim.Gripper, 7000+step)
		b.must(b.Tick())
	}
	b.blockedBy(policy.DQN, "a jump from 0")
	if got := b.Slaves[sim.Terminal].Objects[sim.Gripper]; got != 0 {
		t.Errorf("the output went to %d", got)
	}
}

func TestMonitorModeChangesNothing(t *testing.T) {
	b := enforcing(t)
	b.must(b.Guard.Judge(b.model, policy.Monitor, guard.Options{}, nil))
	b.watch()
	b.Set(0, target, 100*jumpSize)
	b.must(b.Idle(3 * time.Second))
	b.must(b.Download(0, 0x2000_01, 1, 1))
	// One a second, of the hundreds.
	if alerts := b.TakeAlerts(); len(alerts) < 4 || len(alerts) > 10 || b.held() {
		t.Errorf("%d alerts, held %v", len(alerts), b.held())
	}
}

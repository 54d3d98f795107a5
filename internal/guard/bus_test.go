package guard_test

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"icsdqn/ethercat"
	"icsdqn/internal/guard"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/policy"
)

func (b *bench) unknownDownload() {
	const maxTorque = 0x6072_00
	if err := b.Download(2, maxTorque, 3000, 2); !errors.Is(err, sim.ErrRefused) {
		b.Errorf("the master saw %v", err)
	}
	b.blockedBy(policy.Rule, "SDO download of 0x6072:00 to slave 2: operation never seen")
	if _, arrived := b.Slaves[2].Objects[maxTorque]; arrived {
		b.Error("the download has reached its slave")
	}
}

func TestUnknownDownloadFails(t *testing.T) {
	b := enforcing(t)
	b.unknownDownload()
	b.must(b.Work(1))
	b.quiet()
	b.must(b.Request(ethercat.PreOp))
	b.unknownDownload()
}

func TestDangerousWritesFailInOp(t *testing.T) {
	mail := func(protocol byte) []byte { return append([]byte{10, 0, 0, 0, 0, protocol}, make([]byte, 122)...) }
	remap := ethercat.SDO{Step: ethercat.Download, Object: 0x1600_00, Data: []byte{0}}.AppendMail(nil)
	for reason, write := range map[string]struct {
		offset int
		data   []byte
	}{
		"an FMMU":             {ethercat.RegFMMUs + 32, slices.Repeat([]byte{3}, 16)},
		"a sync manager":      {ethercat.RegSyncManagers + 16, make([]byte, 8)},
		"a watchdog":          {0x0420, []byte{0, 0}},
		"the EEPROM":          {ethercat.RegEEPROMControl, []byte{1, 2, 4, 0, 0, 0}},
		"address or link":     {ethercat.RegStation, []byte{9, 9}},
		"request for BOOT":    {ethercat.RegControl, []byte{3, 0}},
		"FoE":                 {0x1000, mail(ethercat.FoE)},
		"download of 0x1600":  {0x1000, remap},
		"of memory at 0x1008": {0x1008, mail(ethercat.CoE)[:120]},
		"malformed":           {0x1000, remap[:9]},
	} {
		t.Run(reason, func(t *testing.T) {
			b := enforcing(t)
			if _, err := b.Do(ethercat.FPWR, ethercat.Physical(sim.Station(1), write.offset), write.data); !errors.Is(err, sim.ErrRefused) {
				t.Errorf("the master saw %v", err)
			}
			b.blockedBy(policy.Rule, reason)
			b.must(b.Idle(time.Second))
			b.gentle()
		})
	}
}

func tagged(frame []byte) []byte {
	return slices.Concat(frame[:12], []byte{0x81, 0x00, 0x20, 0x07}, frame[12:])
}

func inUDP(frame []byte) []byte {
	ip := []byte{0x08, 0x00, 0x45, 0, 0, 0, 0, 0, 0, 0, 64, 17, 0, 0, 192, 0, 2, 1, 192, 0, 2, 255}
	return slices.Concat(frame[:12], ip, []byte{0x12, 0x34, 0x88, 0xA4, 0, 0, 0xAB, 0xCD}, frame[14:])
}

func otherRoutes(t *testing.T, setups ...setup) {
	const targetAt = 4 // in a drive's outputs
	logical := func(b *bench) []byte {
		image := slices.Clone(b.Image())
		binary.LittleEndian.PutUint32(image[targetAt:], jumpSize)
		return b.Frame(ethercat.LRW, 0, image)
	}
	far := binary.LittleEndian.AppendUint32(nil, jumpSize)
	for name, frame := range map[string]func(*bench) []byte{
		"VLAN":       func(b *bench) []byte { return tagged(logical(b)) },
		"two tags":   func(b *bench) []byte { return tagged(tagged(logical(b))) },
		"UDP":        func(b *bench) []byte { return inUDP(logical(b)) },
		"tagged UDP": func(b *bench) []byte { return tagged(inUDP(logical(b))) },
		"LWR":        func(b *bench) []byte { return b.Frame(ethercat.LWR, targetAt, far) },
		"one byte":   func(b *bench) []byte { return b.Frame(ethercat.LRW, targetAt+2, far[2:3]) },
		"by station": func(b *bench) []byte {
			return b.Frame(ethercat.FPWR, ethercat.Physical(sim.Station(0), sim.OutputsStart+targetAt), far)
		},
		"by position": func(b *bench) []byte {
			return b.Frame(ethercat.APWR, ethercat.Physical(0, sim.OutputsStart+targetAt), far)
		},
		"broadcast": func(b *bench) []byte {
			return b.Frame(ethercat.BWR, ethercat.Physical(0, sim.OutputsStart+targetAt), far)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := enforcing(t, setups...)
			b.must(b.Idle(time.Second))
			b.stands(func() {
				for range 2 { // the second finds the arm held
					b.must(b.Exchange(b.Now, frame(b)))
					b.must(b.Idle(5 * b.Cycle))
				}
			})
			if b.gentle(); !b.held() {
				t.Error("the arm is not held")
			}
		})
	}
}

func TestOtherRoutesAreInspected(t *testing.T) { otherRoutes(t) }

func TestNormalCommandsPassByOtherRoutes(t *testing.T) {
	b := enforcing(t)
	b.watch()
	for i, s := range b.Arm.Cycles(1).Samples {
		b.Aim(s)
		b.Now = b.Now.Add(cycle)
		b.must(b.Exchange(b.Now, []func([]byte) []byte{tagged, inUDP}[i%2](b.Frame(ethercat.LRW, 0, b.Image()))))
	}
	b.quiet()
}

func TestUnsteadyMasterIsNoAttack(t *testing.T) {
	testenv.Long(t)
	random := rand.New(rand.NewPCG(1, 0))
	for name, disturb := range map[string]func(due time.Time, frame int) (at time.Time, sent bool){
		"jitter": func(due time.Time, _ int) (time.Time, bool) {
			return due.Add(time.Duration(random.Int64N(int64(cycle)))), true
		},
		"lost frames": func(due time.Time, frame int) (time.Time, bool) { return due, frame%97 > 2 },
		"stalls and bursts": func(due time.Time, frame int) (time.Time, bool) {
			return due.Add(time.Duration(max(10-frame%301, 0)) * cycle * 99 / 100), true
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := enforcing(t)
			b.watch()
			exchange, frames := b.Exchange, 0
			b.Exchange = func(due time.Time, frame []byte) error {
				frames++
				if at, sent := disturb(due, frames); sent {
					return exchange(at, frame)
				}
				return sim.ErrRefused
			}
			for _, s := range b.Arm.Cycles(5).Samples {
				b.Aim(s)
				_ = b.Tick() // a lost frame is an error to the master
			}
			b.quiet()
		})
	}
}

// The monitor has then seen no cycle of the usual length.
func TestJudgingMayBeginWhileTheMasterCatchesUp(t *testing.T) {
	const behind = 90 * time.Millisecond
	b := enforcing(t)
	b.must(b.Guard.Learn())
	rest := b.halfWay()
	b.must(b.Guard.Judge(b.model, policy.Enforce, guard.Options{}, nil))
	exchange, caughtUp := b.Exchange, b.Now.Add(behind)
	b.Exchange = func(due time.Time, frame []byte) error {
		return exchange(due.Add(max(caughtUp.Sub(due), 0)*99/100), frame)
	}
	b.must(b.Play(rest))
	b.quiet()
}

func TestChangedLayoutIsKeptOutOfOpUntilApproved(t *testing.T) {
	for reason, change := range map[string]func(*bench){
		"slave 3 is another device": func(b *bench) { b.Slaves[3].Product++ },
		"the PDOs of slave 2 are mapped differently": func(b *bench) {
			outputs := b.Mappings[2].Outputs
			outputs[3], outputs[5] = outputs[5], outputs[3]
		},
		"the PDOs of slave 0": func(b *bench) {
			b.Mappings[0].Outputs = append(b.Mappings[0].Outputs, ethercat.Entry{Object: 0x60FE_01, Bits: 32})
		},
	} {
		t.Run(reason, func(t *testing.T) {
			b := enforcing(t)
			_, err := b.Guard.Approve()
			b.refused(err, "nothing to approve")
			change(b)
			if err := b.Start(); !errors.Is(err, sim.ErrRefused) || b.Slaves[0].State() != ethercat.SafeOp {
				t.Fatalf("the start-up ended in %s: %v", b.Slaves[0].State(), err)
			}
			b.blockedBy(policy.Rule, reason)

			b.watch()
			b.SetAll(ethercat.Controlword, 0x0F)
			b.SetAll(ethercat.TargetPosition, 1<<30)
			b.Set(sim.Terminal, sim.Valve, 1)
			b.must(b.Idle(time.Second))
			b.quiet()

			_, err = b.Guard.Approve()
			b.must(err)
			b.must(b.PowerUp())
			b.must(b.Work(1))
			b.quiet()

			saved := b.Guard.State()
			b.Reboot()
			b.Tap = nil
			b.must(b.Guard.Judge(b.model, policy.Enforce, guard.Options{}, &saved))
			b.must(b.PowerUp())
			b.jump(policy.Monitored, "joint 1")
		})
	}
}

func TestChangeToOneSlaveDoesNotFreeTheOthers(t *testing.T) {
	b := enforcing(t)
	terminal := func(offset int, data []byte) error {
		_, err := b.Do(ethercat.FPWR, ethercat.Physical(sim.Station(sim.Terminal), offset), data)
		return err
	}
	b.must(terminal(ethercat.RegControl, []byte{byte(ethercat.PreOp), 0}))
	b.must(terminal(ethercat.RegFMMUs, make([]byte, ethercat.FMMUSize)))
	b.refused(terminal(ethercat.RegControl, []byte{byte(ethercat.Op), 0}), "working counter")
	b.blockedBy(policy.Rule, "slave 7 is at another address")
	b.stands(func() {
		b.Set(0, target, jumpSize)
		b.must(b.Idle(time.Second))
	})
}

func TestLostSlaveAlertsAndBlocksNothing(t *testing.T) {
	b := enforcing(t)
	b.must(b.Idle(3 * time.Second))
	b.Slaves = b.Slaves[:sim.Terminal]
	b.watch()
	b.must(b.Idle(time.Second / 2))
	alerts := b.TakeAlerts()
	if len(alerts) != 1 || alerts[0].Verdict.Reason(alerts[0].Record) != "working counter of LRW: 21, learned value 24" || alerts[0].Verdict.Block {
		t.Errorf("%+v", alerts)
	}
}

func TestEnforceNeedsALayout(t *testing.T) {
	b := enforcing(t)
	model := *b.model
	model.Bus, model.Arm = nil, nil
	for _, way := range []string{"start-up", "--eni", "layout: in the config"} {
		b.refused(guard.Check(&model, policy.Enforce, guard.Options{}), way)
	}
	b.must(guard.Check(&model, policy.Monitor, guard.Options{}))
}

// Whatever is sent to a held arm, it does not move.
func TestNoDatagramMovesAHeldArm(t *testing.T) {
	b := enforcing(t)
	b.hold()
	rapid.Check(t, func(t *rapid.T) {
		b.must(b.PowerUp())
		b.stands(func() {
			for range 20 {
				c := ethercat.Command(rapid.Uint8Range(0, 15).Draw(t, "command"))
				address := rapid.Uint32Range(0, 150).Draw(t, "address")
				if !c.Logical() {
					slave := rapid.SampledFrom([]uint16{0, 0xFFFF, sim.Station(0), sim.Station(6)}).Draw(t, "slave")
					base := rapid.SampledFrom([]int{0, 0x110, 0x5F0, 0x7F0, 0x1000, sim.OutputsStart - 8}).Draw(t, "base")
					address = ethercat.Physical(slave, base+int(address)/4)
				}
				b.must(b.Exchange(b.Now, b.Frame(c, address, rapid.SliceOfN(rapid.Byte(), 0, 40).Draw(t, "data"))))
				_ = b.Tick() // the datagram may have stopped the bus
			}
		})
	})
}

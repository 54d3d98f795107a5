package capture_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"icsdqn/ethercat"
	"icsdqn/internal/capture"
	"icsdqn/internal/rig/wiretest"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/record"
)

func TestTapReadsEtherCAT(t *testing.T) {
	cell := sim.NewCell(1, time.Millisecond)
	wire := wiretest.New(t, cell.Process)
	wire.LinuxBridge()
	wire.IP("link set dev br type bridge ageing_time 0")
	cell.Exchange = wire.Exchange

	var tap *capture.Tap
	wire.Do(func() (err error) { tap, err = capture.OpenTap(wiretest.Ends.Master); return err })
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	var commands, feedback atomic.Int64
	decoder := ethercat.NewLearningDecoder(nil)
	running.Go(func() {
		tap.Run(ctx, func() *ethercat.Decoder { return decoder }, func(warning string) { t.Error(warning) }, func(r *record.Record) {
			if r.Span().Table == record.DriveCommands {
				commands.Add(1)
			} else if r.Span().Table.Cyclic() && r.Reply {
				feedback.Add(1)
			}
		})
	})
	if err := cell.PowerUp(); err != nil {
		t.Fatal(err)
	}
	testenv.Await(t, "the drives' commands and feedback", func() bool { return commands.Load() > 0 && feedback.Load() > 0 && tap.Health().Messages > 0 })
}

func TestTapNamesABadInterface(t *testing.T) {
	network := testenv.NewNetwork(t)
	network.Do(func() error {
		for name, want := range map[string]string{"lo": "is down", "eth9": "there is no network interface"} {
			if _, err := capture.OpenTap(name); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gave %v", name, err)
			}
		}
		return nil
	})
}

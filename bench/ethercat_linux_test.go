package bench

import (
	"runtime"
	"testing"
	"time"

	"icsdqn/internal/rig"
	"icsdqn/internal/rig/wiretest"
	"icsdqn/replay"
	"icsdqn/statemonitor"
)

// ownThreads lets master, slaves and bridge run as the processes that they
// stand for would.
func ownThreads(b *testing.B) {
	runtime.LockOSThread()
	was := runtime.GOMAXPROCS(runtime.NumCPU() + 8)
	b.Cleanup(func() { runtime.GOMAXPROCS(was); runtime.UnlockOSThread() })
}

func openPool(b *testing.B) *replay.Pool {
	pool := replay.Open(b.TempDir(), 1<<30, func(err error) { b.Error(err) })
	b.Cleanup(func() { must(b, pool.Close()) })
	return pool
}

// BenchmarkMinuteOnWires sends 60,000 cycles through the real bridge, at 1 kHz
// by the real clock.
func BenchmarkMinuteOnWires(b *testing.B) {
	const cycles = 60_000
	for b.Loop() {
		r := enforcingCell(b)
		ownThreads(b)
		r.Pool = openPool(b)
		wire := wiretest.New(b, r.Process)
		bridge := wire.Bridge(b, r.Guard)
		r.Exchange = wiretest.Paced(wire.Exchange)
		untouched(b, r)
		samples := r.Arm.Cycles(7).Samples[:cycles]
		must(b, r.PowerUp())
		must(b, r.Play(samples))
		noAlerts(b, r)
		b.ReportMetric(cycles, "cycles")
		b.ReportMetric(float64(bridge.Counts().Lost), "lost")
	}
}

// A path is one way from a master to its slaves.
type path struct {
	*rig.Rig
	samples []statemonitor.Sample
	times   []time.Duration
}

// BenchmarkBridgeRoundTrip times a master's frame to the slaves and back,
// through a Linux bridge and through ours without and with inspection. They
// take turns, so that all three meet the same noise.
func BenchmarkBridgeRoundTrip(b *testing.B) {
	const turns, turn = 100, 100
	for _, pace := range []string{"1kHz", "back-to-back"} {
		b.Run(pace, func(b *testing.B) {
			for b.Loop() {
				linux, off, on := &path{Rig: enforcingCell(b)}, &path{Rig: enforcingCell(b)}, &path{Rig: enforcingCell(b)}
				ownThreads(b)
				on.Pool = openPool(b)
				for _, p := range []*path{linux, off, on} {
					wire := wiretest.New(b, p.Process)
					switch p {
					case linux:
						wire.LinuxBridge()
					case off:
						wire.Bridge(b, nil)
					case on:
						wire.Bridge(b, wire.OnMastersClock(p.Guard))
					}
					p.Exchange, p.samples = wire.Exchange, p.Arm.Cycles(2).Samples
					must(b, p.PowerUp())
					p.times, p.Exchange = make([]time.Duration, 0, turns*turn), func(at time.Time, frame []byte) error {
						if pace == "1kHz" {
							wiretest.Sleep(time.Millisecond - time.Duration(time.Now().Nanosecond())%time.Millisecond)
						}
						start := time.Now()
						err := wire.Exchange(at, frame)
						p.times = append(p.times, time.Since(start))
						return err
					}
				}
				for i := range turns {
					for _, p := range []*path{linux, off, on} {
						must(b, p.Play(p.samples[i*turn:][:turn]))
					}
				}
				noAlerts(b, on.Rig)
				for name, p := range map[string]*path{"linux": linux, "off": off, "on": on} {
					b.ReportMetric(median(p.times), name+"-p50-µs")
					b.ReportMetric(quantile(p.times, 0.99), name+"-p99-µs")
					b.ReportMetric(quantile(p.times, 0.999), name+"-p99.9-µs")
				}
				b.ReportMetric(median(on.times)/median(off.times), "x-uninspected")
				b.ReportMetric(median(on.times)/median(linux.times), "x-linux-bridge")
			}
		})
	}
}

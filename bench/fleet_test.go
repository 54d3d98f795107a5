package bench

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"net/netip"
	"os"
	"testing"
	"time"

	"icsdqn/internal/hub/hubtest"
	"icsdqn/internal/learner"
	"icsdqn/internal/sim"
	"icsdqn/policy"
	"icsdqn/record"
)

func TestMain(m *testing.M) {
	hubtest.ServeIfNode()
	os.Exit(m.Run())
}

// A simulatedPlant is one of the two in 'icsdqn demo --fleet'.
type simulatedPlant struct {
	records func(sim.GasTraffic) iter.Seq[*record.Record]
	// The attacked setting's place in the write, and its range.
	setting int
	ends    [2]float64
}

var (
	gasPipeline = simulatedPlant{sim.GasTraffic.Records, sim.GasSetpoint - sim.GasMode, [2]float64{sim.GasLowestSetpoint, sim.GasHighestSetpoint}}
	waterworks  = simulatedPlant{
		func(t sim.GasTraffic) iter.Seq[*record.Record] { return sim.TankTraffic(t).Records() },
		0, [2]float64{sim.TankLowestDose, sim.TankHighestDose},
	}
)

func (p simulatedPlant) traffic(seed uint64, cycles int) (w record.Window) {
	loopback := netip.MustParseAddrPort("127.0.0.1:502")
	for r := range p.records(sim.GasTraffic{Seed: seed, Master: loopback, Device: loopback, Start: time.Unix(1e9, 0), Period: 5 * time.Millisecond, Cycles: cycles}) {
		w.Append(r, record.Normal)
	}
	return w
}

func (p simulatedPlant) train(b *testing.B, seed uint64) *learner.Result {
	result, err := learner.Train(b.Context(), []record.Window{p.traffic(seed, 5000)}, learner.DefaultSettings().Frugal(), nil)
	must(b, err)
	return result
}

// swing is the demo's attack: 120 writes, after 200 normal cycles.
func (p simulatedPlant) swing(seed uint64) record.Window {
	w := p.traffic(seed, 320)
	for i := range w.Records {
		w.Labels[i] = record.Unlabelled
		if r, cycle := &w.Records[i], i/4-200; cycle >= 0 && r.Op.Changes && !r.Reply {
			r.Values[p.setting], w.Labels[i] = p.ends[cycle/3%2], record.Attack
		}
	}
	return w
}

// blockedShare is of the Records with the label, in percent.
func blockedShare(model *policy.Model, w record.Window, label record.Label) float64 {
	engine := policy.NewEngine(model, policy.Enforce)
	var blocked, all float64
	for i := range w.Records {
		if block := engine.Judge(&w.Records[i]).Block; w.Labels[i] == label {
			if all++; block {
				blocked++
			}
		}
	}
	return 100 * blocked / all
}

// BenchmarkFleetTransfer plays the demo's story on other seeds, one an iteration.
// The control is a pooled network that has had no verdict. In the fleet of 100,
// the other 98 share copies of the two baselines.
func BenchmarkFleetTransfer(b *testing.B) {
	sums, seed := map[string]float64{}, uint64(100)
	for b.Loop() {
		seed += 10
		gas, water := gasPipeline.train(b, seed), waterworks.train(b, seed)
		sites := []learner.Site{{Baseline: learner.Baseline(gas.Model, gas.Memory)}, {Baseline: learner.Baseline(water.Model, water.Memory)}}
		offer := func(gateways int) (*policy.Model, learner.Decision) {
			pooled, err := learner.Pool(b.Context(), gateways, func(i int) learner.Site {
				if i >= len(sites) {
					return learner.Site{Baseline: sites[i%2].Baseline}
				}
				return sites[i]
			}, learner.DefaultSettings())
			must(b, err)
			return learner.Try(water.Model, water.Memory, nil, pooled.Network)
		}
		untaught, _ := offer(2)
		lesson := learner.Lesson{ID: 1, Kind: "missed", Window: gasPipeline.swing(seed + 1)}
		sites[0].Lessons = append(sites[0].Lessons, lesson.Examples(gas.Model.Profile, rand.New(rand.NewPCG(1, 0))))
		models := map[string]*policy.Model{"before": water.Model, "control": untaught}
		for _, gateways := range []int{2, 100} {
			name := fmt.Sprint("fleet", gateways)
			var decision learner.Decision
			if models[name], decision = offer(gateways); decision.Accepted {
				sums[name+"-adopted-%"] += 100
			}
		}
		attack, normal := waterworks.swing(seed+2), waterworks.traffic(seed+3, 25_000)
		for name, model := range models {
			sums[name+"-blocked-%"] += blockedShare(model, attack, record.Attack)
			sums[name+"-false-per-100k"] += 1000 * blockedShare(model, normal, record.Normal)
		}
	}
	for unit, sum := range sums {
		b.ReportMetric(sum/float64(b.N), unit)
	}
}

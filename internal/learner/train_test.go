package learner

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"icsdqn/features"
	"icsdqn/policy"
	"icsdqn/record"
)

// The Records of a cycle.
const (
	poll = iota
	reading
	command
	acknowledgement
)

func alerts(verdicts []policy.Verdict) int {
	return len(slices.DeleteFunc(verdicts, func(v policy.Verdict) bool { return !v.Alert }))
}

func TestThirtyDaysOfDriftRaiseNoAlarm(t *testing.T) {
	p, engine := guarded(t)
	const cycles = int(30 * 24 * time.Hour / period)
	flagged := 0
	for i := range cycles {
		p.ambient = 150 * float64(i) / float64(cycles) // six times the learned range
		flagged += alerts(judge(engine, p.cycle()))
	}
	if flagged > 4*cycles/10_000 {
		t.Errorf("%d of %d records were flagged", flagged, 4*cycles)
	}

	// The old range is no way back in for a forger, and a restart loses nothing.
	forged := p.cycle()
	forged[reading].Values[temperature] = 420
	if !judge(engine, forged)[reading].Block {
		t.Error("a jump after the drift passed")
	}
	trained, _ := aDay()
	restarted := policy.NewEngine(trained.Model, policy.Enforce)
	for range 100 {
		if n := alerts(judge(restarted, p.cycle())); n > 0 {
			t.Fatalf("%d alerts after a restart", n)
		}
	}
}

func TestDriftIsBounded(t *testing.T) {
	p, engine := guarded(t)
	for ; p.ambient < 1000; p.ambient += 0.1 {
		judge(engine, p.cycle())
	}
	if v := judge(engine, p.cycle())[reading]; !v.Block || v.Source != policy.Rule {
		t.Errorf("got %+v", v)
	}
}

func TestAttacksAreFlaggedWithAReason(t *testing.T) {
	for name, c := range map[string]struct {
		attack func(cycle []record.Record)
		at     int
		source policy.Source
		reason string
	}{
		"write far out": {
			func(c []record.Record) { c[command].Values[0] = 900 },
			command, policy.Rule, "write to 10: 900, learned range 40",
		},
		"register never written": {
			func(c []record.Record) { c[command].Op.Write.Start++ },
			command, policy.Rule, "holding register 11 (function 6): operation never seen",
		},
		"new client": {
			func(c []record.Record) { c[poll].Client = c[poll].Client.Prev() },
			poll, policy.Rule, "client 192.0.2.0 never used this device",
		},
		"forged reading": {
			func(c []record.Record) { c[reading].Values[temperature] = 120 },
			reading, policy.DQN, "reading of 1: 120, learned range 18",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, engine := guarded(t)
			for range 10 {
				cycle := p.cycle()
				c.attack(cycle)
				v := judge(engine, cycle)[c.at]
				if reason := v.Reason(&cycle[c.at]); !v.Block || v.Source != c.source || !strings.Contains(reason, c.reason) {
					t.Fatalf("got %+v: %s", v, reason)
				}
			}
			if n := alerts(judge(engine, slices.Concat(p.cycle(), p.cycle()))); n > 0 {
				t.Errorf("%d alerts after the attack ended", n)
			}
		})
	}
}

func TestAcknowledgementIsFlaggedButNeverWithheld(t *testing.T) {
	p, engine := guarded(t)
	cycle := p.cycle()
	cycle[command].Values[0] = 900
	if v := judge(engine, cycle)[acknowledgement]; !v.Alert || v.Block || !strings.HasPrefix(v.Reason(&cycle[acknowledgement]), "reply to a flagged request: write to 10") {
		t.Errorf("got %+v", v)
	}
}

func TestFloodsAndStallsAreNoticedAndJitterIsNot(t *testing.T) {
	p, engine := guarded(t)
	for _, p.period = range []time.Duration{time.Millisecond, 20 * time.Minute, period / 3, period} {
		for range 40 {
			cycle := p.cycle()
			cycle[reading].Time = cycle[poll].Time.Add(300 * time.Millisecond)
			if n := alerts(judge(engine, cycle)); n > 0 {
				t.Fatalf("%d alerts at a period of %s", n, p.period)
			}
		}
	}

	stalled := p.cycle()
	stalled[reading].Time = stalled[poll].Time.Add(8 * time.Second)
	if v := judge(engine, stalled)[reading]; !v.Alert || v.Block || v.Finding.Cause != features.Stalled {
		t.Errorf("stall: %+v", v)
	}

	p.period = time.Millisecond
	for range 200 {
		judge(engine, p.cycle())
	}
	if v := judge(engine, p.cycle())[poll]; !v.Block || v.Finding.Cause != features.Flooding {
		t.Errorf("flood: %+v", v)
	}
	p.period = period
	if n := alerts(judge(engine, p.cycle())); n > 0 {
		t.Errorf("%d alerts after the flood", n)
	}
}

// A verdict is given before the next Record is passed in, so this checks that
// Judge neither keeps nor changes what it was given: whatever follows a
// Record, and wherever in time the stream is, its verdict is the same.
func TestVerdictDependsOnNoLaterRecordAndNoClock(t *testing.T) {
	trained, _ := aDay()
	stream := newPlant(3, period).window(300)[0].Records
	stream[401].Values[level] = 3
	want := judge(policy.NewEngine(trained.Model, policy.Enforce), stream)
	for _, cut := range []int{1, 2, 401, 402, 700} {
		other := newPlant(4, period).window(300)[0].Records
		copy(other, stream[:cut])
		for i := range other {
			other[i].Time, other[i].Origin.Frame = other[i].Time.Add(1234567*time.Second), 9
		}
		if got := judge(policy.NewEngine(trained.Model, policy.Enforce), other); !slices.Equal(got[:cut], want[:cut]) {
			t.Errorf("the first %d verdicts changed", cut)
		}
	}
}

func TestJudgingAllocatesNothing(t *testing.T) {
	p, engine := guarded(t)
	records, i := p.window(300)[0].Records, 0
	if n := testing.AllocsPerRun(1000, func() { engine.Judge(&records[i]); i++ }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestSeedFixesTheModel(t *testing.T) {
	weights := func(seed uint64) []byte {
		s := DefaultSettings()
		s.Agent.Seed, s.Agent.Steps = seed, 100
		trained, err := Train(t.Context(), newPlant(1, period).window(300), s, nil)
		if err != nil {
			t.Fatal(err)
		}
		data, _ := trained.Model.Network.MarshalBinary()
		return data
	}
	if first := weights(1); !bytes.Equal(first, weights(1)) || bytes.Equal(first, weights(2)) {
		t.Error("the weights do not follow the seed")
	}
}

func TestSummarySaysWhetherToEnforce(t *testing.T) {
	long, _ := aDay()
	if summary := long.Training.Summary(); !strings.Contains(summary, "settled;") {
		t.Error(summary)
	}
	for _, records := range []int{1, 2, 4, 40} {
		short, err := Train(t.Context(), []record.Window{newPlant(1, period).window(10)[0].Slice(0, records)}, DefaultSettings(), nil)
		if err != nil || !strings.Contains(short.Training.Summary(), "too short to enforce") {
			t.Fatal(records, err)
		}
		engine := policy.NewEngine(short.Model, policy.Enforce)
		if n := alerts(judge(engine, newPlant(1, period).window(10)[0].Records[:records])); n > 0 {
			t.Errorf("%d alerts on the %d records that were learned", n, records)
		}
	}
}

func TestThresholdKeepsTheBudget(t *testing.T) {
	trial := &Trial{duration: 12 * time.Hour}
	for i := range 1000 {
		trial.scores = append(trial.scores, 1-float32(i)/1000)
	}
	for budget, want := range map[float64]int{0: 0, 10: 5, 200: 100, 1e6: 500} {
		if got := trial.outcome(trial.Threshold(budget)).ByDQN; got != want {
			t.Errorf("a budget of %v flags %d in half a day, want %d", budget, got, want)
		}
	}
}

func TestPanelAgreesWithOneEngine(t *testing.T) {
	site := func(seed uint64, devices int) (w record.Window) {
		var plants []*plant
		for i := range devices {
			plants = append(plants, newPlant(seed+uint64(i), period))
			plants[i].exchange = uint64(i) << 10
		}
		for range 200 {
			for i, p := range plants {
				for _, r := range p.cycle() {
					r.Device.Addr = netip.AddrFrom4([4]byte{192, 0, 2, byte(10 + i)})
					w.Append(&r, record.Normal)
				}
			}
		}
		return w
	}
	s := DefaultSettings()
	s.Agent.Steps = 300
	trained, err := Train(t.Context(), []record.Window{site(1, 3)}, s, nil)
	if err != nil {
		t.Fatal(err)
	}
	stream := site(10, 4).Records // the fourth device is unknown
	stream[1600+command].Values[0] = 900
	var got []policy.Verdict
	panel := policy.NewPanel(trained.Model, policy.Enforce, nil, 3)
	for batch := range slices.Chunk(stream, 101) {
		got = append(got, panel.Judge(batch)...)
	}
	if want := judge(policy.NewEngine(trained.Model, policy.Enforce), stream); !slices.Equal(got, want) || !got[1600+command].Block {
		t.Error("the verdicts differ")
	}
}

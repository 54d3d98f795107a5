package learner

import (
	"context"
	"math"
	"math/rand/v2"
	"net/netip"
	"sync"
	"testing"
	"time"

	"icsdqn/policy"
	"icsdqn/record"
)

// A plant is a simulated tank that is read and commanded once a cycle.
type plant struct {
	random   *rand.Rand
	now      time.Time
	period   time.Duration
	exchange uint64
	cycles   int

	setpoint, level float64
	// ambient is added to the temperature, to make it drift.
	ambient float64
}

// The addresses of the plant's readings.
const (
	level = iota
	temperature
	pulses
	running
)

func newPlant(seed uint64, period time.Duration) *plant {
	return &plant{random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0), period: period, setpoint: 500, level: 500}
}

// cycle returns a read and a write, each with its reply.
func (p *plant) cycle() []record.Record {
	p.cycles++
	p.now = p.now.Add(time.Duration(float64(p.period) * (0.8 + 0.4*p.random.Float64())))
	if p.random.IntN(40) == 0 {
		p.setpoint = float64(400 + p.random.IntN(201))
	}
	p.level += (p.setpoint-p.level)/20 + p.random.NormFloat64()
	readings := []float64{
		level:       math.Round(p.level),
		temperature: math.Round(200 + p.ambient + 10*math.Sin(float64(p.cycles)/90) + p.random.NormFloat64()),
		pulses:      float64(uint16(p.cycles * 7)),
		running:     1,
	}
	read := record.Operation{Function: 4, Read: record.Span{Table: record.InputRegisters, Count: 4}}
	write := record.Operation{Function: 6, Changes: true, Write: record.Span{Table: record.HoldingRegisters, Start: 10, Count: 1}}
	return append(p.ask(read, nil, readings), p.ask(write, []float64{p.setpoint}, nil)...)
}

func (p *plant) ask(op record.Operation, sent, received []float64) []record.Record {
	p.exchange++
	request := record.Record{
		Time: p.now, Op: op, Exchange: p.exchange, Values: sent,
		Client: netip.MustParseAddr("192.0.2.1"), Device: record.Device{Addr: netip.MustParseAddr("192.0.2.2"), Unit: 1},
	}
	reply := request
	reply.Time, reply.Reply, reply.Values = p.now.Add(time.Duration(2+p.random.IntN(8))*time.Millisecond), true, received
	return []record.Record{request, reply}
}

func (p *plant) window(cycles int) []record.Window {
	var w record.Window
	for range cycles {
		for _, r := range p.cycle() {
			w.Append(&r, record.Normal)
		}
	}
	return []record.Window{w}
}

const period = 30 * time.Second

// aDay is a model trained on a day of the plant.
var aDay = sync.OnceValues(func() (*Result, error) {
	return Train(context.Background(), newPlant(1, period).window(int(25*time.Hour/period)), DefaultSettings(), nil)
})

// guarded returns another run of the plant, well under way, and its engine.
func guarded(t *testing.T) (*plant, *policy.Engine) {
	t.Helper()
	trained, err := aDay()
	if err != nil {
		t.Fatal(err)
	}
	p, engine := newPlant(2, period), policy.NewEngine(trained.Model, policy.Enforce)
	for range 100 {
		judge(engine, p.cycle())
	}
	return p, engine
}

func judge(engine *policy.Engine, records []record.Record) (verdicts []policy.Verdict) {
	for i := range records {
		verdicts = append(verdicts, engine.Judge(&records[i]))
	}
	return verdicts
}

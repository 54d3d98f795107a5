package policy

import (
	"net/netip"
	"slices"
	"sync"

	"icsdqn/record"
)

// A Panel judges a recorded stream on several cores. A verdict depends only on
// the earlier Records of its own device, so each device address gets one of
// the Panel's Engines, and the verdicts are those that a single Engine gives.
type Panel struct {
	engines  []*Engine
	seats    map[netip.Addr]int // the engine of each device that the model knows
	dockets  [][]int            // each engine's share of the batch
	verdicts []Verdict
}

// NewPanel returns a Panel of at most the given number of Engines.
func NewPanel(model *Model, mode Mode, rules *Rules, engines int) *Panel {
	addresses := model.Profile.Addresses()
	if engines = min(engines, len(addresses)); engines < 1 || model.Arm != nil {
		engines = 1 // an arm's joints may be on several devices
	}
	p := &Panel{seats: map[netip.Addr]int{}, dockets: make([][]int, engines)}
	for i, address := range addresses {
		p.seats[address] = i % engines
	}
	for range engines {
		e := NewEngine(nil, Learn)
		e.Update(model, mode, rules)
		p.engines = append(p.engines, e)
	}
	return p
}

// Judge returns the verdicts on the stream's next Records. They are valid
// until the next call.
func (p *Panel) Judge(batch []record.Record) []Verdict {
	p.verdicts = slices.Grow(p.verdicts[:0], len(batch))[:len(batch)]
	seat := 0
	for i := range batch {
		if address := batch[i].Device.Addr; i == 0 || address != batch[i-1].Device.Addr {
			seat = p.seats[address]
		}
		p.dockets[seat] = append(p.dockets[seat], i)
	}
	var judging sync.WaitGroup
	for seat, docket := range p.dockets {
		judging.Go(func() {
			for _, i := range docket {
				p.verdicts[i] = p.engines[seat].Judge(&batch[i])
			}
		})
		p.dockets[seat] = docket[:0]
	}
	judging.Wait()
	return p.verdicts
}

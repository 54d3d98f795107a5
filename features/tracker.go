package features

import (
	"math"
	"net/netip"

	"icsdqn/record"
)

// A Tracker computes states. Each depends on the profile and on earlier
// Records only, never on a verdict, a label or the clock. A Tracker keeps
// nothing about what the profile does not know, so no traffic can grow it.
// It is not safe for concurrent use.
type Tracker struct {
	dialogues map[party]*dialogue
	devices   map[record.Device]bool
	blocks    map[BlockID]*Block
	verbatim  bool
	// recent saves a reply the lookup that its request made.
	recent struct {
		party
		*dialogue
	}

	window, width int
	input, stray  []float32
}

// NewTracker returns a Tracker that has seen no traffic.
func NewTracker(p *Profile) *Tracker {
	t := &Tracker{
		dialogues: map[party]*dialogue{},
		devices:   map[record.Device]bool{},
		blocks:    map[BlockID]*Block{},
		verbatim:  p.Verbatim,
		window:    p.Window,
		width:     p.stateWidth(),
	}
	for i := range p.Conversations {
		c := &p.Conversations[i]
		t.dialogues[party{c.Client, c.Device}] = newDialogue(c)
		t.devices[c.Device] = true
	}
	for i := range p.Blocks {
		t.blocks[p.Blocks[i].BlockID] = &p.Blocks[i]
	}
	return t
}

// Observe takes the next Record, writes its state, and returns the most
// telling thing about it.
func (t *Tracker) Observe(r *record.Record, state *State) (finding Finding) {
	*state = State{isReply: flag(r.Reply), isChange: flag(r.Op.Changes), isException: flag(r.Exception != 0)}
	faults := r.Faults &^ record.Unpaired
	var op *exchange
	if r.Faults&record.Unpaired == 0 { // else there is no telling what it answers
		var d *dialogue
		d, op = t.lookUp(r, &finding)
		if d != nil && !r.Reply {
			d.pace(r, state, &finding)
		}
		if state[isUnknown] = flag(op == nil); op != nil {
			op.time(r, state, &finding)
			if r.Reply {
				faults &^= op.Faults
			}
			if hasValues(r) && faults == 0 {
				t.observeValues(d, op, r, state, &finding)
			}
		}
	}
	state[isFaulty] = flag(faults != 0)
	if t.window > 1 {
		t.remember(op, r, state)
	}
	if faults&record.BadChecksum != 0 {
		return Finding{Cause: BadChecksum}
	} else if faults != 0 {
		return Finding{Cause: Malformed}
	}
	return finding
}

func (t *Tracker) lookUp(r *record.Record, finding *Finding) (*dialogue, *exchange) {
	switch d := t.dialogue(party{r.Client, r.Device}); {
	case d != nil:
		op := d.exchange(r.Op)
		if op == nil {
			finding.Cause = UnknownOperation
		}
		return d, op
	case t.devices[r.Device]:
		finding.Cause = UnknownClient
	default:
		finding.Cause = UnknownDevice
	}
	return nil, nil
}

func (t *Tracker) dialogue(p party) *dialogue {
	if t.recent.party != p || t.recent.dialogue == nil {
		d := t.dialogues[p]
		if d == nil {
			// A dataset names no clients, so its profile cannot tell them apart.
			d = t.dialogues[party{netip.Addr{}, p.device}]
		}
		t.recent.party, t.recent.dialogue = p, d
	}
	return t.recent.dialogue
}

func (t *Tracker) observeValues(d *dialogue, op *exchange, r *record.Record, state *State, finding *Finding) {
	side := &op.sides[int(flag(r.Reply))]
	span := r.Span()
	if side.span != span {
		block := t.blocks[blockOf(r)]
		if block == nil {
			return // in the baseline this operation only ever failed
		}
		side.span, side.block, side.blockHistory = span, block, d.historiesOf(block)
		side.from, side.to = block.touched(span)
		side.webs = block.webHistories(span)
	}

	m := op.moment(side, r, state)
	changes, trusted, cyclic := 0.0, false, span.Table.Cyclic()
	for i := side.from; i < side.to; i++ {
		resting := &side.rests[i]
		if resting.holds && r.Values[uint32(resting.address)-span.Start] == float64(resting.word) {
			continue
		}
		resting.holds = false
		p, h := &side.block.Points[i], &side.histories[i]
		v := p.value(span, r.Values, h, m.written)
		if cyclic && math.IsNaN(v) {
			h.seen, h.breach, h.signals[leap] = false, false, 0
			continue
		} else if p.Kind == Trajectory {
			h.glide(p, v, &m, state, finding)
			continue
		}
		// In a process image, an output that was never in use is known to be off.
		if h.idle(p, v) || p.Samples == 0 && !p.Declared.limited() && (!cyclic || !m.written) {
			if p.Type.Words() == 1 && (span.Table.HoldsBits() || span.Table.HoldsWords()) {
				word := r.Values[p.Address-span.Start]
				*resting = rest{word == float64(uint16(word)), uint16(p.Address), uint16(word)}
			}
			continue
		}
		if m.written && h.seen && p.approvesMove(h.last, v) {
			h.anchor, h.last = v, v
		}
		before, changed := h.last, h.seen && !same(v, h.last)
		if changed && m.written && changes == 0 && !m.paused {
			m.offBeat = op.offBeat(r.Time)
		}
		h.follow(p, v, m)
		if changed && p.Habits == nil {
			state[hasUnsettled] = 1
		} else if changed {
			changes++
			trusted = trusted || m.offBeat < 0.5 && h.away <= 1 && h.calm > 0 && h.signals[returned] == 0
		}
		state.pool(groupOf(p, m.written), &h.signals)
		if cause := h.cause(); cause > finding.Cause {
			if !changed || cause == Displaced {
				before = h.anchor
			}
			*finding = Finding{Cause: cause, Point: p, Value: v, Against: before}
		}
	}
	state[changedCount] = logScale(changes, 7)
	for i := range side.webs {
		side.webs[i].observe(r, m.paused, state, finding)
	}
	if t.verbatim {
		state.quote(side)
	}
	if m.written {
		op.keepBeat(r.Time, changes > 0, trusted, m.paused)
		side.findClashes(state, finding)
	}
}

// value reads the point from a Record's values.
func (p *Point) value(span record.Span, values []float64, h *history, written bool) float64 {
	previous := p.Min
	if h.seen {
		previous = h.last
	}
	v := p.read(span, values, previous)
	if v <= p.Max || written || p.Type != Uint16 && p.Type != Uint32 || p.Declared != nil && p.Declared.Type != Plain {
		return v
	}
	// A reading that was never negative in the baseline looks unsigned. One
	// that creeps through zero shows that it is not.
	below := v - p.modulus()
	creeps := below >= p.Low && !p.withinLimits(v)
	if p.Habits != nil && h.seen {
		creeps = creeps && h.anchor-below <= 2*p.BigStep+p.Habits.Leeway
	}
	if creeps {
		return below
	}
	return v
}

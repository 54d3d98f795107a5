// Package policy is the one path from Record to verdict. The gateway, scan
// and eval all go through Engine.Judge, so a figure measured offline is a
// statement about the gateway.
package policy

import (
	"sync"

	"icsdqn/agent"
	"icsdqn/features"
	"icsdqn/record"
)

// An Engine judges one stream of Records. It is safe for concurrent use, and
// reads neither the clock nor the disk.
type Engine struct {
	model *Model
	mode  Mode

	mu                     sync.Mutex // guards the rest
	tracker                *features.Tracker
	scorer                 *agent.Scorer
	state                  features.State
	lastRequest, lastReply scored
	arm                    *armWatch // nil without an arm
	// requests holds the latest verdicts on requests, by exchange, for their replies.
	requests []request
}

type request struct {
	exchange uint64
	verdict  Verdict
}

// inFlight is how many later requests may pass before a reply still finds its own.
const inFlight = 1 << 12

// NewEngine returns an Engine that has seen no traffic. In Learn mode the
// model may be nil.
func NewEngine(model *Model, mode Mode) *Engine {
	e := &Engine{model: model, mode: mode}
	if mode != Learn {
		e.tracker = features.NewTracker(model.Profile)
		e.scorer = model.Network.NewScorer()
		e.arm = newArmWatch(model.Arm)
		e.requests = make([]request, inFlight)
	}
	return e
}

// Judge returns the verdict on the stream's next Record.
func (e *Engine) Judge(r *record.Record) Verdict {
	if e.mode == Learn {
		return Verdict{}
	}
	if v, settled := e.judgeBus(r); settled {
		return v
	}
	e.mu.Lock()
	defer e.mu.Unlock()

	v := Verdict{Finding: e.tracker.Observe(r, &e.state)}
	v.Score = e.score(r.Reply)
	switch {
	case v.Finding.Cause.Certain():
		v.Alert, v.Source = true, Rule
	case v.Score > e.model.Threshold:
		v.Alert, v.Source = true, DQN
	}
	e.arm.judge(r, &v)

	if slot := &e.requests[r.Exchange%inFlight]; !r.Reply {
		*slot = request{r.Exchange, v}
	} else if r.Exchange != 0 && slot.exchange == r.Exchange {
		v.inherit(slot.verdict)
	}
	v.Block = v.Alert && e.mode == Enforce && !harmlessToPass(r, v.Finding.Cause)
	if r.Op.Protocol == record.EtherCAT {
		e.temperBus(r, &v)
	}
	return v
}

// A scored state is remembered, as routine traffic has the same one again and again.
type scored struct {
	state features.State
	score float32
	valid bool
}

func (e *Engine) score(reply bool) float32 {
	last := &e.lastRequest
	if reply {
		last = &e.lastReply
	}
	if !last.valid || last.state != e.state {
		*last = scored{e.state, e.scorer.Score(e.state[:e.model.Network.Inputs()]), true}
	}
	return last.score
}

// inherit makes a reply at least as suspect as its request.
func (v *Verdict) inherit(request Verdict) {
	score := max(v.Score, request.Score)
	if request.Alert && (!v.Alert || request.Source == Rule) {
		*v = request
		v.Inherited = true
	}
	v.Score = score
}

// harmlessToPass reports whether withholding a flagged Record could only make
// things worse. A client that misses the acknowledgement of a write takes it
// as not done. An exception carries no data. And a reading that is merely
// late, or still, is better than none.
func harmlessToPass(r *record.Record, cause features.Cause) bool {
	return r.Reply && (r.Op.Changes || r.Exception != 0 || cause == features.Stalled || cause == features.Frozen)
}

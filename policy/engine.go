// Package policy is the one path from Record to verdict. The gateway, scan
// and eval all go through Engine.Judge, so a figure measured offline is a
// statement about the gateway.
package policy

import (
	"reflect"
	"slices"
	"sync"

	"icsdqn/agent"
	"icsdqn/features"
	"icsdqn/record"
)

// An Engine judges one stream of Records. It is safe for concurrent use, and
// reads neither the clock nor the disk.
type Engine struct {
	mu                     sync.Mutex // guards the rest
	model                  *Model
	mode                   Mode
	rules                  *rulebook         // nil without Rules
	profile                *features.Profile // the model's, with the Rules' limits
	tracker                *features.Tracker
	witness                *features.Tracker // that saw the last Record; an Update leaves it be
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
	e := &Engine{requests: make([]request, inFlight)}
	e.Update(model, mode, nil)
	return e
}

// Update changes the model, the mode and the rules, which may be nil, between
// two Records. The traffic's history is kept unless the profile or its limits
// have changed. Calls must not overlap.
func (e *Engine) Update(model *Model, mode Mode, rules *Rules) {
	// Only Update writes these fields, so the slow part needs no lock.
	profile, tracker, scorer, arm := e.profile, e.tracker, e.scorer, e.arm
	if mode != Learn {
		if next := rules.relimit(model.Profile); !reflect.DeepEqual(next, profile) {
			profile, tracker = next, features.NewTracker(next)
		}
		if arm == nil || e.model == nil || !reflect.DeepEqual(model.Arm, e.model.Arm) {
			arm = newArmWatch(model.Arm, model.Bus)
		}
		scorer = model.Network.NewScorer()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.model, e.mode, e.rules = model, mode, newRulebook(rules, profile)
	e.profile, e.tracker, e.scorer, e.arm = profile, tracker, scorer, arm
	e.lastRequest.input, e.lastReply.input = e.lastRequest.input[:0], e.lastReply.input[:0]
}

// Judge returns the verdict on the stream's next Record.
func (e *Engine) Judge(r *record.Record) Verdict {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.mode == Learn {
		return Verdict{}
	}
	if v, settled := e.judgeBus(r); settled {
		return v
	}

	e.witness = e.tracker
	v := Verdict{Finding: e.tracker.Observe(r, &e.state)}
	v.Score = e.score(r.Reply)
	switch {
	case v.Finding.Cause.Certain():
		v.Alert, v.Source = true, Rule
	case v.Score > e.model.Threshold:
		v.Alert, v.Source = true, DQN
	}
	rules, ordinary := e.rules.amend(&v, r)
	if e.arm.judge(r, &v) && rules != nil {
		v.Urgent = e.rules.alwaysPassing(rules, r, ordinary) != nil
	}
	if v.Alert && rules != nil {
		v.Spared = e.rules.sparing(rules, &v, r, ordinary)
	}

	if slot := &e.requests[r.Exchange%inFlight]; !r.Reply {
		*slot = request{r.Exchange, v}
	} else if r.Exchange != 0 && slot.exchange == r.Exchange {
		v.inherit(slot.verdict)
	}
	v.Block = v.Alert && e.mode == Enforce && v.Spared == nil && !v.harmlessToPass(r)
	if r.Op.Protocol == record.EtherCAT {
		e.temperBus(r, &v)
	}
	return v
}

// A scored input is remembered, as routine traffic has the same one again and again.
type scored struct {
	input []float32
	score float32
}

func (e *Engine) score(reply bool) float32 {
	last := &e.lastRequest
	if reply {
		last = &e.lastReply
	}
	if input := e.tracker.Input(&e.state); !slices.Equal(last.input, input) {
		*last = scored{append(last.input[:0], input...), e.scorer.Score(input)}
	}
	return last.score
}

// inherit makes a reply at least as suspect as its request.
func (v *Verdict) inherit(request Verdict) {
	score := max(v.Score, request.Score)
	if request.Alert && (!v.Alert || request.Source == Rule && request.Spared == nil && v.Spared == nil) {
		*v = request
		v.Inherited = true
	}
	v.Score = score
}

// harmlessToPass reports whether withholding a flagged Record could only make
// things worse. A client that misses the acknowledgement of a write takes it
// as not done. An exception carries no data. And a reading that is merely
// late, or still, is better than none. A table's row is past withholding.
func (v *Verdict) harmlessToPass(r *record.Record) bool {
	cause := v.Finding.Cause
	if v.Breach.Kind != NoBreach {
		cause = features.NoCause
	}
	return r.Reply && (r.IsRow() || r.Op.Changes || r.Exception != 0 || cause == features.Stalled || cause == features.Frozen)
}

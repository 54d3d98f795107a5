package features

import (
	"time"

	"icsdqn/record"
)

// beatEvidence is how many changes it takes to know when changes come.
const beatEvidence = 200

// A timingStudy learns who does what, and how often.
type timingStudy struct {
	parties    map[party]*partyStudy
	operations map[exchangeID]*operationStudy
	order      []*partyStudy
}

type partyStudy struct {
	Conversation
	operations []*operationStudy
	second     time.Time // when the second being counted began
	requests   float64
}

type operationStudy struct {
	Operation
	party            *partyStudy
	asked, changed   time.Time
	intervals, beats sample
}

func (s *timingStudy) study(r *record.Record) *operationStudy {
	id := exchangeOf(r)
	if op := s.operations[id]; op != nil {
		return op
	}
	if s.parties == nil {
		s.parties, s.operations = map[party]*partyStudy{}, map[exchangeID]*operationStudy{}
	}
	p := s.parties[id.party]
	if p == nil {
		p = &partyStudy{Conversation: Conversation{Client: r.Client, Device: r.Device}}
		s.parties[id.party] = p
		s.order = append(s.order, p)
	}
	op := &operationStudy{Operation: Operation{Operation: r.Op}, party: p}
	s.operations[id] = op
	p.operations = append(p.operations, op)
	return op
}

// add takes a Record, and whether any of its values changed.
func (s *timingStudy) add(r *record.Record, changed bool) {
	op := s.study(r)
	if r.Reply && !r.IsRow() { // a row has no request to set the pace
		op.Faults |= r.Faults
		if wait := r.Time.Sub(op.asked); wait <= longestSilence {
			op.SlowestReply = max(op.SlowestReply, wait)
		}
		return
	}

	op.Count++
	if interval := r.Time.Sub(op.asked); op.Count > 1 && interval >= 0 {
		op.intervals.add(interval.Seconds())
	}
	op.asked = r.Time
	if changed {
		if beat := r.Time.Sub(op.changed); !op.changed.IsZero() && beat >= 0 {
			op.beats.add(beat.Seconds())
		}
		op.changed = r.Time
	}

	p := op.party
	if r.Time.Sub(p.second).Abs() >= time.Second {
		p.second, p.requests = r.Time, 0
	}
	p.requests++
	p.PeakRate = max(p.PeakRate, p.requests)
}

func (s *timingStudy) conversations() []Conversation {
	var conversations []Conversation
	for _, p := range s.order {
		for _, op := range p.operations {
			op.Interval = time.Duration(op.intervals.quantile(0.5) * float64(time.Second))
			// Values that change with most writes have no beat but the polling's.
			if op.beats.seen >= beatEvidence && op.beats.seen < op.Count/4 {
				op.Beats = op.beats.sorted()
			}
			p.Operations = append(p.Operations, op.Operation)
		}
		conversations = append(conversations, p.Conversation)
	}
	return conversations
}

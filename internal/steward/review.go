package steward

import (
	"context"
	"slices"
	"time"

	"icsdqn/internal/config"
	"icsdqn/internal/control"
	"icsdqn/internal/events"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/replay"
)

const (
	// A rehearsal covers a day, or about so many Records at this run's rate. It
	// stops at twice as many.
	rehearsedRecords = 500_000
	rehearsedKinds   = 50
	// A longer silence is taken as time in which the gateway did not run.
	longestSilence = time.Minute
	// shortestRehearsal is the least that a daily rate is predicted from.
	shortestRehearsal = 5 * time.Minute
)

var errNothingLearned = control.Refuse("nothing has been learned yet; leave the gateway in learn mode while the plant runs")

func (s *Steward) trainingInUse(context.Context, control.None) (policy.Training, error) {
	c := s.Checkpoint()
	if c == nil {
		return policy.Training{}, errNothingLearned
	}
	return c.Training, nil
}

func (s *Steward) proposal(context.Context, control.None) (control.Proposal, error) {
	c := s.Checkpoint()
	if c == nil {
		return control.Proposal{}, errNothingLearned
	}
	return control.Proposal{Rules: string(config.Proposal(c.Model.Profile))}, nil
}

func (s *Steward) rehearse(ctx context.Context, _ control.None) (control.Rehearsal, error) {
	st := s.now.Load()
	if st.checkpoint == nil {
		return control.Rehearsal{}, errNothingLearned
	}
	if st.mode == policy.Learn {
		return control.Rehearsal{}, nil // the latest traffic is the baseline itself
	}
	// One at a time, since each takes a core from forwarding.
	s.rehearsing.Lock()
	defer s.rehearsing.Unlock()

	status, now := s.Status(), time.Now()
	seconds := min(24*60*60, now.Sub(s.started).Seconds()*rehearsedRecords/float64(max(status.Messages, 1)))
	// Thinned traffic has holes, which would look like attacks.
	from := slices.MaxFunc([]time.Time{now.Add(-time.Duration(seconds * float64(time.Second))), status.Pool.WholeSince}, time.Time.Compare)
	run := rehearsal{engine: policy.NewEngine(st.checkpoint.Model, policy.Enforce), kinds: map[policy.Group]int{}}
	run.engine.Update(st.checkpoint.Model, policy.Enforce, st.settings.Rules)
	scanning, stop := context.WithCancel(ctx)
	defer stop()
	err := s.pool.Scan(scanning, replay.Period{From: from, To: now}, func(r *record.Record, mark replay.Mark) {
		if run.Messages == 2*rehearsedRecords {
			stop()
		} else if mark.Label != record.Normal && !r.Time.Before(from) {
			run.judge(r)
		}
	})
	if err != nil && run.Messages < 2*rehearsedRecords {
		return control.Rehearsal{}, err
	}
	return run.result(), nil
}

type rehearsal struct {
	control.Rehearsal
	engine *policy.Engine
	kinds  map[policy.Group]int // places in Kinds
	latest time.Time
}

func (h *rehearsal) judge(r *record.Record) {
	h.Messages++
	if gap := r.Time.Sub(h.latest); gap > 0 {
		if h.latest = r.Time; gap <= longestSilence {
			h.Duration += gap
		}
	}
	// The request of an inherited alert would have had no reply.
	v := h.engine.Judge(r)
	if !v.Block || v.Inherited {
		return
	}
	h.Blocked++
	kind := v.Group(r)
	if _, known := h.kinds[kind]; !known {
		if len(h.Kinds) == 100*rehearsedKinds { // a sweep
			return
		}
		h.kinds[kind] = len(h.Kinds)
		h.Kinds = append(h.Kinds, control.BlockedKind{Signature: kind.Signature, What: events.Describe(r), Reason: v.Reason(r)})
	}
	h.Kinds[h.kinds[kind]].Count++
}

func (h *rehearsal) result() control.Rehearsal {
	slices.SortStableFunc(h.Kinds, func(a, b control.BlockedKind) int { return b.Count - a.Count })
	h.Kinds = h.Kinds[:min(len(h.Kinds), rehearsedKinds)]
	if h.Duration >= shortestRehearsal {
		h.PerDay = new(int(policy.HeldOut{Duration: h.Duration}.PerDay(h.Blocked)))
	}
	return h.Rehearsal
}

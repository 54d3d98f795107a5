package steward

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"icsdqn/agent"
	"icsdqn/checkpoints"
	"icsdqn/internal/control"
	"icsdqn/internal/learner"
	"icsdqn/internal/pause"
	"icsdqn/policy"
)

const keptDecisions = 200

// settleTime lets the verdicts of one sitting be learned together.
var settleTime = 2 * time.Second

func (s *Steward) improveWhenDue(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.learning.wake:
		}
		if s.due(s.now.Load()) && pause.For(ctx, settleTime) {
			if err := s.improve(ctx); err != nil && ctx.Err() == nil {
				s.log.Warn("the verdicts amend the profile, but the network cannot learn from them", "error", err)
			}
		}
	}
}

// due reports whether the network has yet to be tried on the verdicts in force.
func (s *Steward) due(st *state) bool {
	if st.mode == policy.Learn {
		return false
	}
	l := &st.checkpoint.Lineage
	// A rollback asks for one network, and not for a new attempt at the next.
	if l.Cause == checkpoints.RolledBack || slices.Equal(applied(l), l.Taught) {
		return false
	}
	return !slices.ContainsFunc(s.decisions.Newest(), func(d control.Decision) bool { return d.From == l.Number && d.Source == "" })
}

// applied returns the verdicts that a checkpoint stands on.
func applied(l *checkpoints.Lineage) []uint64 {
	return slices.DeleteFunc(slices.Clone(l.Verdicts), func(id uint64) bool { return slices.Contains(l.Contested, id) })
}

// improve makes a candidate, and adopts it if the guard accepts it.
func (s *Steward) improve(ctx context.Context) (err error) {
	// The plant must not lose its gateway, at every start, to a fault in training.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%v\n%s", fault, debug.Stack())
		}
	}()
	progress, finish := s.learning.begin(s.paced(ctx))
	defer finish()
	from := s.now.Load()
	if !s.due(from) {
		return nil
	}
	defer debug.FreeOSMemory()
	c := from.checkpoint
	settings := learner.DefaultSettings().Frugal()
	if shared := s.shared.Load(); shared != nil && shared.Width == c.Model.Network.Inputs() {
		settings.Shared = append(settings.Shared, shared)
	}
	candidate, err := learner.Improve(ctx, c.Model, c.Memory, s.lessonsOf(from), settings, progress)
	if err != nil {
		return err
	}
	_, err = change(s, func(st state) (control.Decision, error) {
		if st.mode == policy.Learn || !sameBasis(st.checkpoint, c) {
			return control.Decision{}, nil // that change has asked for another candidate
		}
		return s.decide(st, candidate.Model, control.Decision{Decision: candidate.Decision, Curve: candidate.Curve}), nil
	})
	return err
}

func sameBasis(a, b *checkpoints.Checkpoint) bool {
	return a.Model.Network == b.Model.Network && a.Model.Profile == b.Model.Profile && slices.Equal(a.Lineage.Verdicts, b.Lineage.Verdicts)
}

// Offer puts a network from elsewhere before the guard, and adopts it if it is
// no worse on this site's guard set and verdicts. Source says where it is from.
func (s *Steward) Offer(network *agent.Network, source string) (control.Decision, error) {
	return change(s, func(st state) (control.Decision, error) {
		if st.mode == policy.Learn {
			return control.Decision{}, control.Refuse("the gateway is in learn mode, and has no model in use")
		}
		model, decision := learner.Try(st.checkpoint.Model, st.checkpoint.Memory, s.lessonsOf(&st), network)
		return s.decide(st, model, control.Decision{Decision: decision, Source: source}), nil
	})
}

// Rehearse gives the learner lessons from other sites, to go over beside its own.
func (s *Steward) Rehearse(lessons *policy.Examples) { s.shared.Store(lessons) }

// Knowledge returns the model in use and its memory, or nils in learn mode.
func (s *Steward) Knowledge() (*policy.Model, *policy.Memory) {
	if st := s.now.Load(); st.mode != policy.Learn {
		return st.checkpoint.Model, st.checkpoint.Memory
	}
	return nil, nil
}

// decide logs a decision, and carries it out.
func (s *Steward) decide(st state, candidate *policy.Model, d control.Decision) control.Decision {
	parent := st.checkpoint
	d.Time, d.From, d.Verdicts = time.Now().UTC(), parent.Lineage.Number, applied(&parent.Lineage)
	if d.Accepted {
		c := childOf(parent, checkpoints.Improved, d.Source)
		c.Model = withNetwork(parent.Model, candidate)
		c.Lineage.Taught, c.Lineage.Figures = d.Verdicts, new(checkpoints.Figures(d.Candidate))
		st.checkpoint = c
		s.enter(st)
		d.Checkpoint = s.Checkpoint().Lineage.Number
	}
	_ = s.decisions.Add(d) // keepUp tries again, and tells
	s.log.Info("tried a new network", "accepted", d.Accepted, "because", d.Reason, "from", d.From, "checkpoint", d.Checkpoint,
		"false_alarm_rate_before", d.Parent.FalseAlarmRate, "false_alarm_rate", d.Candidate.FalseAlarmRate)
	return d
}

func withNetwork(model, of *policy.Model) *policy.Model {
	changed := *model
	changed.Network, changed.Threshold = of.Network, of.Threshold
	return &changed
}

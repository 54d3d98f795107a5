package steward

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"icsdqn/internal/control"
	"icsdqn/internal/verdicts"
)

func (s *Steward) giveVerdict(ctx context.Context, request control.VerdictRequest) (control.Outcome, error) {
	return change(s, func(st state) (control.Outcome, error) {
		for _, v := range s.verdicts.List() {
			if request.Key != "" && v.Key == request.Key {
				return s.outcome(v), nil
			}
		}
		m, err := s.gather(ctx, &st, request)
		if err != nil {
			return control.Outcome{}, err
		}
		if m.Verdict.Messages == 0 {
			s.endWindow(*m.window, m.Label)
			s.Audit(ctx, "window", m.window.ID, fmt.Sprintf("judged %s, with nothing to learn from", m.Label))
			return control.Outcome{Warnings: []string{}}, nil
		}
		if m.Verdict, err = s.verdicts.Add(m.Verdict, m.Window()); err != nil {
			return control.Outcome{}, err
		}
		if m.window != nil {
			s.endWindow(*m.window, "")
		}
		s.Audit(ctx, "verdict", m.ID, m.Summary())
		s.closeGroups()
		s.enter(st)
		outcome := s.outcome(m.Verdict)
		outcome.Warnings = append(m.warnings(&st, s.Checkpoint()), s.newlyContested(&st, m.ID)...)
		return outcome, nil
	})
}

// newlyContested tells of the verdicts, but for one, that applied before and no longer do.
func (s *Steward) newlyContested(before *state, except uint64) (warnings []string) {
	if before.checkpoint == nil {
		return nil
	}
	for _, id := range s.Checkpoint().Lineage.Contested {
		if id != except && !slices.Contains(before.checkpoint.Lineage.Contested, id) {
			warnings = append(warnings, fmt.Sprintf("normal verdict %d would let this traffic through, so it no longer applies", id))
		}
	}
	return warnings
}

func (s *Steward) outcome(v verdicts.Verdict) control.Outcome {
	o := control.Outcome{Verdict: new(s.described(v)), Warnings: []string{}}
	if c := s.Checkpoint(); c != nil {
		o.Checkpoint = c.Lineage.Number
	}
	if o.Verdict.Contested {
		o.Warnings = append(o.Warnings, contestedWarning)
	}
	return o
}

func (s *Steward) described(v verdicts.Verdict) control.Verdict {
	c := s.Checkpoint()
	return control.Verdict{Verdict: v, Contested: c != nil && slices.Contains(c.Lineage.Contested, v.ID)}
}

func (s *Steward) withdraw(ctx context.Context, id control.ID) (control.Outcome, error) {
	return s.setVerdict(ctx, id.ID, verdicts.Withdrawn, "withdraw")
}

func (s *Steward) reinstate(ctx context.Context, id control.ID) (control.Outcome, error) {
	return s.setVerdict(ctx, id.ID, verdicts.Standing, "reinstate")
}

func (s *Steward) setVerdict(ctx context.Context, id uint64, to verdicts.State, action string) (control.Outcome, error) {
	return change(s, func(st state) (control.Outcome, error) {
		v, err := s.verdicts.SetState(id, to)
		if errors.Is(err, verdicts.ErrUnknown) {
			return control.Outcome{}, control.NotFound("%v", err)
		} else if err != nil {
			return control.Outcome{}, err
		}
		s.Audit(ctx, action, id, v.Summary())
		s.closeGroups()
		s.enter(st)
		outcome := s.outcome(v)
		outcome.Warnings = append(outcome.Warnings, s.newlyContested(&st, id)...)
		return outcome, nil
	})
}

// closeGroups makes the alert groups agree with the verdicts, which are stored first.
func (s *Steward) closeGroups() {
	closedBy := map[uint64]uint64{}
	for _, v := range s.verdicts.List() {
		for _, group := range v.Groups {
			if v.State == verdicts.Standing {
				closedBy[group] = v.ID
			} else if closedBy[group] == 0 {
				closedBy[group] = 0
			}
		}
	}
	s.book.SetVerdicts(closedBy)
}

func (s *Steward) listVerdicts(_ context.Context, page control.Page) (control.List[control.Verdict], error) {
	var all []control.Verdict
	for _, v := range slices.Backward(s.verdicts.List()) {
		all = append(all, s.described(v))
	}
	return control.Paged(all, page), nil
}

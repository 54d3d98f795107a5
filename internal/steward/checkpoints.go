package steward

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"icsdqn/checkpoints"
	"icsdqn/internal/control"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
)

func notStored(err error) error {
	if errors.Is(err, checkpoints.ErrNotStored) {
		return control.NotFound("%v", err)
	}
	return err
}

// load takes 0 for the newest.
func (s *Steward) load(number uint64) (*checkpoints.Checkpoint, checkpoints.Entry, error) {
	if all := s.checkpoints.List(); number == 0 && len(all) > 0 {
		number = all[0].Number
	}
	c, entry, err := s.checkpoints.Load(number)
	return c, entry, notStored(err)
}

func (s *Steward) getCheckpoint(_ context.Context, id control.ID) (control.CheckpointDetail, error) {
	c, entry, err := s.load(id.ID)
	if err != nil {
		return control.CheckpointDetail{}, err
	}
	st := s.now.Load()
	inUse := st.mode != policy.Learn && st.checkpoint.Lineage.Number == entry.Number
	return control.CheckpointDetail{Entry: entry, InUse: inUse, HasArm: c.Arm != nil, Training: c.Training}, nil
}

func (s *Steward) export(_ context.Context, id control.ID) (control.CheckpointFile, error) {
	c, entry, err := s.load(id.ID)
	if err != nil {
		return control.CheckpointFile{}, err
	}
	file, err := c.Encode()
	return control.CheckpointFile{Name: fmt.Sprintf("checkpoint %d", entry.Number), File: file}, err
}

func (s *Steward) pin(ctx context.Context, pin control.Pin) (checkpoints.Entry, error) {
	return change(s, func(state) (checkpoints.Entry, error) {
		entry, err := s.checkpoints.Pin(pin.ID, pin.Pinned)
		if err == nil {
			s.Audit(ctx, map[bool]string{true: "pin", false: "unpin"}[pin.Pinned], pin.ID, string(entry.Cause))
		}
		return entry, notStored(err)
	})
}

// with returns the state with another checkpoint, fitted.
func (s *Steward) with(st state, c *checkpoints.Checkpoint) (state, error) {
	if st.mode == policy.Learn {
		return st, control.Refuse("learn mode would replace it with its next checkpoint; run 'icsdqn mode monitor' first")
	}
	c.Lineage.Source, st.checkpoint = st.checkpoint.Lineage.Source, c
	st, err := s.fitted(st)
	if err != nil {
		return st, control.Refuse("the checkpoint does not fit this gateway: %v", err)
	}
	return st, nil
}

func (s *Steward) importCheckpoint(ctx context.Context, file control.CheckpointFile) (control.Switch, error) {
	if err := checkText(file.Name); err != nil {
		return control.Switch{}, err
	}
	c, err := checkpoints.Decode(file.File)
	if err == nil && c.Model == nil {
		err = errors.New("the checkpoint has no model of network traffic; make one with 'icsdqn train' or learn mode")
	}
	if err != nil {
		return control.Switch{}, control.Refuse("%s: %v", file.Name, err)
	}
	return change(s, func(st state) (_ control.Switch, err error) {
		if st, err = s.with(st, s.newRoot(c, checkpoints.Imported, file.Name)); err == nil {
			err = s.store(&st)
		}
		if err != nil {
			return control.Switch{}, err
		}
		s.Audit(ctx, "import", st.checkpoint.Lineage.Number, file.Name)
		s.enter(st)
		return control.Switch{Checkpoint: s.Checkpoint().Lineage}, nil
	})
}

// rollBack suspends the verdicts that the checkpoint did not have, or the fault
// would be learned again. One that a person has withdrawn stays withdrawn.
func (s *Steward) rollBack(ctx context.Context, id control.ID) (control.Switch, error) {
	return change(s, func(st state) (done control.Switch, err error) {
		c, _, err := s.checkpoints.Load(id.ID)
		if err != nil {
			return done, notStored(err)
		}
		if st, err = s.with(st, childOf(c, checkpoints.RolledBack, fmt.Sprintf("to %d", id.ID))); err != nil {
			return done, err
		}
		before := s.verdicts.List()
		for _, v := range before {
			switch had := slices.Contains(c.Lineage.Verdicts, v.ID); {
			case err != nil:
			case v.State == verdicts.Standing && !had:
				_, err = s.verdicts.SetState(v.ID, verdicts.Suspended)
				done.Suspended = append(done.Suspended, v.ID)
			case v.State == verdicts.Suspended && had:
				_, err = s.verdicts.SetState(v.ID, verdicts.Standing)
				done.Reinstated = append(done.Reinstated, v.ID)
			}
		}
		if err == nil {
			err = s.store(&st)
		}
		if err != nil {
			s.restoreVerdicts(before)
			st = *s.now.Load()
		} else {
			s.Audit(ctx, "rollback", id.ID, fmt.Sprintf("suspended verdicts %v, reinstated %v", done.Suspended, done.Reinstated))
		}
		s.closeGroups()
		s.enter(st)
		done.Checkpoint = s.Checkpoint().Lineage
		return done, err
	})
}

// restoreVerdicts undoes as much of a failed rollback as the disk allows.
func (s *Steward) restoreVerdicts(before []verdicts.Verdict) {
	for i, v := range s.verdicts.List() {
		if v.State != before[i].State {
			if _, err := s.verdicts.SetState(v.ID, before[i].State); err != nil {
				s.log.Error("a failed rollback has left a verdict changed", "verdict", v.ID, "state", v.State, "error", err)
			}
		}
	}
}

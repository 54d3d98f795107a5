package steward

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"strings"
	"syscall"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/internal/config"
	"icsdqn/internal/control"
	"icsdqn/policy"
	"icsdqn/replay"
)

// A modeChoice holds for as long as the configured mode stays the same.
type modeChoice struct {
	Configured policy.Mode `json:"configured"`
	Mode       policy.Mode `json:"mode"`
}

func (s *Steward) rememberMode(st state) {
	choice, last := modeChoice{st.settings.Mode, st.mode}, s.modes.Newest()
	if len(last) == 0 && choice.Mode != choice.Configured || len(last) > 0 && last[0] != choice {
		_ = s.modes.Add(choice) // keepUp tries again, and tells
	}
}

// Mode returns the mode in force.
func (s *Steward) Mode() policy.Mode { return s.now.Load().mode }

// SetMode changes the mode between two messages. To leave learn mode it first
// trains on what is new. Progress may be nil.
func (s *Steward) SetMode(ctx context.Context, mode policy.Mode, progress Progress) error {
	if mode == 0 {
		return control.Refuse("there is no mode; choose learn, monitor or enforce")
	}
	if err := s.prepareFor(ctx, mode, progress); err != nil {
		return control.Refuse("the mode stays learn: %v", err)
	}
	_, err := change(s, func(st state) (_ control.None, err error) {
		before := st.mode
		if st.mode = mode; mode == policy.Learn {
			err = s.checkCopies(st.settings)
		}
		if err == nil {
			st, err = s.fitted(st)
		}
		if err != nil {
			return control.None{}, control.Refuse("the mode stays %s: %v", before, err)
		}
		if mode != before {
			s.enter(st)
			s.Audit(ctx, "mode", 0, before.String()+" to "+mode.String())
			s.Announce()
		}
		return control.None{}, nil
	})
	return err
}

func (s *Steward) prepareFor(ctx context.Context, mode policy.Mode, progress Progress) error {
	if mode == policy.Learn {
		return nil
	}
	err := s.catchUp(ctx, progress)
	// A full disk must not keep a gateway in learn mode.
	if s.Checkpoint() != nil && (errors.Is(err, errNoTraffic) || errors.Is(err, replay.ErrUnavailable) || errors.Is(err, syscall.ENOSPC)) {
		s.log.Warn("leaving learn mode with the latest model", "error", err)
		return nil
	}
	return err
}

// Reload puts new settings in force, provided that alongside succeeds too.
// Otherwise it changes nothing.
func (s *Steward) Reload(ctx context.Context, c config.Config, alongside func() error) error {
	switch old := s.now.Load().settings; {
	case c.Data != old.Data || c.PoolBytes() != old.PoolBytes():
		return errors.New("the data folder and the size of its pool cannot change while the gateway runs; restart it")
	case !reflect.DeepEqual(c.Fleet, old.Fleet):
		return errors.New("the fleet section and its credential cannot change while the gateway runs; restart it")
	case c.Mode != old.Mode && (c.Model == "" || c.Model == old.Model):
		if err := s.prepareFor(ctx, c.Mode, nil); err != nil {
			return err
		}
	}
	_, err := change(s, func(st state) (_ control.None, err error) {
		if c.Mode != st.settings.Mode {
			st.mode = c.Mode
		}
		st.settings = &c
		if st, err = s.configured(st); err == nil {
			err = alongside()
		}
		if err == nil {
			s.enter(st)
			s.Audit(control.WithUser(ctx, "the settings"), "reload", 0, st.mode.String()+" mode")
		}
		return control.None{}, err
	})
	return err
}

// Announce logs what is in force, and how far it can be trusted.
func (s *Steward) Announce() {
	st := s.now.Load()
	if st.mode != st.settings.Mode {
		s.log.Warn("the mode that an operator chose outranks the configured one", "mode", st.mode, "configured", st.settings.Mode)
	}
	if st.mode == policy.Learn {
		s.log.Info("all traffic is taken as normal", "data", st.settings.Data)
		return
	}
	logTraining(s.log, "judging with a checkpoint", modelFile(st.settings), st.checkpoint)
	if st.mode != policy.Enforce {
		return
	}
	s.log.Info("enforcing", "false_blocks", st.checkpoint.Training.FalseAlarms())
	if st.readiness().AlwaysPassRules == 0 {
		s.log.Warn("there are no always-pass rules, so a shutdown command or an alarming reading that learning never saw will be blocked; does this plant have any? List them under always_pass in the rules")
	}
}

func logTraining(log *slog.Logger, message, path string, c *checkpoints.Checkpoint) {
	t := &c.Training
	log.Info(message, "path", path, "number", c.Lineage.Number, "normal_records", t.Normal, "covers", t.Baseline.Observed.Round(time.Second),
		"held_out_records", t.HeldOut.Records, "false_alarms_in_them", t.HeldOut.ByRule+t.HeldOut.ByDQN)
	if doubts := t.Doubts(); len(doubts) > 0 {
		log.Warn("the model may block normal traffic; learn for longer", "because", strings.Join(doubts, "; "))
	}
}

func (st *state) readiness() (r control.Readiness) {
	if st.checkpoint != nil {
		r.FalseAlarms, r.Doubts = st.checkpoint.Training.FalseAlarms(), st.checkpoint.Training.Doubts()
	}
	if st.settings.Rules != nil {
		r.AlwaysPassRules = len(st.settings.Rules.AlwaysPass)
	}
	return r
}

// Package steward is the half of a gateway that is off the forwarding path. It
// keeps the data folder, decides which mode and model are in force, learns, and
// answers the people who operate it.
package steward

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/internal/alerts"
	"icsdqn/internal/config"
	"icsdqn/internal/control"
	"icsdqn/internal/disk"
	"icsdqn/internal/events"
	"icsdqn/internal/learner"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
	"icsdqn/replay"
)

// What the data folder holds. See docs/formats.md.
const (
	poolFolder       = "pool"
	checkpointFolder = "checkpoints"
	verdictFolder    = "verdicts"
	// LearnedFile is a copy of learn mode's latest checkpoint.
	LearnedFile = "learned.ckpt"
)

// A Line is the forwarding half of a gateway. In learn mode its model is nil.
type Line struct {
	// Allows reports why Use must not be called, if it must not.
	Allows func(*config.Config, policy.Mode, *policy.Model) error
	// Use takes effect between two messages. Calls do not overlap.
	Use func(*config.Config, policy.Mode, *policy.Model)
	// Motion returns what training must be told about drives and arms.
	Motion func(context.Context, *replay.Pool) (learner.Motion, error)
	// Report fills in what only the Line knows.
	Report func(*control.Status)
}

// A Steward looks after one gateway. It is safe for concurrent use.
type Steward struct {
	line    Line
	log     *slog.Logger
	started time.Time

	lock        *os.File
	pool        *replay.Pool
	book        *alerts.Book
	toBook      *events.Queue
	verdicts    *verdicts.Store
	checkpoints *checkpoints.Store
	audit       *disk.Journal[control.AuditEntry]
	decisions   *disk.Journal[control.Decision]
	modes       *disk.Journal[modeChoice]
	windows     windows

	// changing orders all changes. No training runs under it.
	changing sync.Mutex
	stopped  bool
	now      atomic.Pointer[state]

	learning   learning
	rehearsing sync.Mutex
	health     health
	shared     atomic.Pointer[policy.Examples]
	changed    atomic.Pointer[chan struct{}]
}

// A state is what is in force. It does not change once a Steward has entered it.
type state struct {
	settings *config.Config
	mode     policy.Mode
	// checkpoint is nil before the first. Its number is 0 until it is stored.
	checkpoint *checkpoints.Checkpoint
}

func (st *state) model() *policy.Model {
	if st.mode == policy.Learn {
		return nil
	}
	return st.checkpoint.Model
}

// Open takes the data folder, and has the Line use the mode and the model that
// were last in force there. It works on a full disk.
func Open(c config.Config, line Line, log *slog.Logger) (_ *Steward, err error) {
	s := &Steward{line: line, log: log, started: time.Now().UTC()}
	s.learning.wake = make(chan struct{}, 1)
	s.changed.Store(new(make(chan struct{})))
	if _, missing := os.Stat(c.Data); missing != nil {
		if _, err := Check(c); err != nil {
			return nil, err // and leave no folder behind
		}
	}
	if s.lock, err = disk.Lock(c.Data); errors.Is(err, disk.ErrLocked) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("cannot write to %s: %w; name another folder with --data", c.Data, disk.Cause(err))
	}
	s.pool = replay.Open(filepath.Join(c.Data, poolFolder), c.PoolBytes(), s.damaged)
	st := state{settings: &c}
	if st.checkpoint, err = s.openStores(c.Data); err == nil {
		err = s.resume(st)
	}
	if err != nil {
		return nil, errors.Join(err, s.pool.Close(), s.lock.Close())
	}
	s.toBook = events.NewQueue(s.book.Add)
	return s, nil
}

func (s *Steward) openStores(dir string) (newest *checkpoints.Checkpoint, err error) {
	var errs [7]error
	s.book, errs[0] = alerts.Open(filepath.Join(dir, "alerts.jsonl"), s.damaged)
	s.verdicts, errs[1] = verdicts.Open(filepath.Join(dir, verdictFolder), s.damaged)
	s.checkpoints, newest, errs[2] = checkpoints.OpenStore(filepath.Join(dir, checkpointFolder), s.damaged)
	s.audit, errs[3] = disk.OpenJournal[control.AuditEntry](filepath.Join(dir, "audit.jsonl"), 0, s.damaged)
	s.decisions, errs[4] = disk.OpenJournal[control.Decision](filepath.Join(dir, "decisions.jsonl"), keptDecisions, s.damaged)
	s.modes, errs[5] = disk.OpenJournal[modeChoice](filepath.Join(dir, "mode.jsonl"), 1, s.damaged)
	s.windows.journal, errs[6] = disk.OpenJournal[control.Window](filepath.Join(dir, "windows.jsonl"), keptWindows, s.damaged)
	return newest, errors.Join(errs[:]...)
}

func (s *Steward) resume(st state) (err error) {
	st.mode = st.settings.Mode
	if last := s.modes.Newest(); len(last) > 0 && last[0].Configured == st.mode && last[0].Mode != 0 {
		st.mode = last[0].Mode
	}
	if st, err = s.configured(st); err != nil {
		return err
	}
	s.learning.behind.Store(st.mode == policy.Learn)
	s.windows.refresh()
	s.closeGroups()
	s.enter(st)
	return nil
}

// enter puts a fitted state in force, with the standing verdicts applied. What
// the disk refuses is in force all the same, and keepUp stores it later.
func (s *Steward) enter(st state) {
	_ = s.store(&st)
	if standing := s.standing(); st.mode != policy.Learn && !st.reflects(standing) {
		st.checkpoint = s.amended(st.checkpoint, s.lessons(st.settings))
		_ = s.store(&st)
	}
	s.rememberMode(st)
	s.windows.watchArm(st.checkpoint)
	s.line.Use(st.settings, st.mode, st.model())
	s.now.Store(&st)
	s.announceChange()
	select {
	case s.learning.wake <- struct{}{}:
	default:
	}
}

// change calls apply with the state in force, while nothing else changes.
func change[T any](s *Steward, apply func(state) (T, error)) (result T, err error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.stopped {
		return result, control.Refuse("the gateway is stopping")
	}
	return apply(*s.now.Load())
}

// Changed returns a channel that is closed at the next change of mode, model or
// verdicts, and within a second of the next alert.
func (s *Steward) Changed() <-chan struct{} { return *s.changed.Load() }

func (s *Steward) announceChange() { close(*s.changed.Swap(new(make(chan struct{})))) }

// Run does the background work until ctx ends.
func (s *Steward) Run(ctx context.Context) {
	var background sync.WaitGroup
	background.Go(func() { s.keepUp(ctx) })
	background.Go(func() { s.learnPeriodically(ctx) })
	background.Go(func() { s.improveWhenDue(ctx) })
	background.Wait()
}

// Stop refuses all further changes, once the one under way is done.
func (s *Steward) Stop() {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.stopped = true
}

// Close follows Stop, Run and the last Record. In learn mode it makes a last checkpoint.
func (s *Steward) Close(ctx context.Context) (err error) {
	if s.owesCheckpoint() {
		s.log.Info("making a last checkpoint; the recorded traffic is kept even if this is interrupted")
		if err = s.catchUp(ctx, nil); errors.Is(err, errNoTraffic) {
			s.log.Warn(err.Error())
			err = nil
		}
	}
	s.toBook.Close()
	s.save()
	return errors.Join(err, s.pool.Close(), s.lock.Close())
}

// Audit records a change in the name of ctx's user.
func (s *Steward) Audit(ctx context.Context, action string, id uint64, detail string) {
	entry := control.AuditEntry{Time: time.Now().UTC(), User: control.User(ctx), Action: action, ID: id, Detail: detail}
	s.log.Info("changed", "user", entry.User, "action", action, "id", id, "detail", detail)
	_ = s.audit.Add(entry) // keepUp tries again, and tells
}

package steward

import (
	"context"
	"slices"
	"sync"
	"time"

	"icsdqn/internal/alerts"
	"icsdqn/internal/control"
	"icsdqn/internal/pause"
)

const (
	keptMinutes = 24 * 60
	// The last quarter of an hour is also kept in steps.
	step, keptSteps = 3 * time.Second, 300
	maxDamage       = 20
)

// health is what a Steward has noticed in this run.
type health struct {
	mu sync.Mutex
	// damage stays for the run. Failing is what the disk refuses just now.
	damage, failing []string
	minutes, steps  tally
	shed            uint64 // as last logged
}

func (s *Steward) damaged(err error) {
	s.health.mu.Lock()
	news := len(s.health.damage) < maxDamage && !slices.Contains(s.health.damage, err.Error())
	if news {
		s.health.damage = append(s.health.damage, err.Error())
	}
	s.health.mu.Unlock()
	if news {
		s.log.Error("found damage", "error", err)
	}
}

// keepUp saves what is owed to the disk, and counts the traffic.
func (s *Steward) keepUp(ctx context.Context) {
	var alerted alerts.Totals
	for minute, stepped := time.Now(), time.Now(); pause.For(ctx, time.Second); {
		s.save()
		if _, total := s.book.List(alerts.Filter{All: true}, 0, 0); total != alerted {
			alerted = total
			s.announceChange()
		}
		if time.Since(minute) >= time.Minute {
			minute = minute.Add(time.Minute)
			s.countMinute()
		}
		if time.Since(stepped) >= step {
			stepped = time.Now()
			s.count(&s.health.steps, keptSteps)
		}
	}
}

// save writes all that is not yet on disk, and logs when that starts or stops failing.
func (s *Steward) save() {
	var unstored error
	if c := s.Checkpoint(); c != nil && c.Lineage.Number == 0 {
		s.changing.Lock()
		st := *s.now.Load()
		unstored = s.store(&st)
		s.now.Store(&st)
		s.changing.Unlock()
	}
	var failing []string
	for _, err := range []error{s.pool.Trouble(), unstored, s.book.Save(), s.audit.Save(), s.decisions.Save(), s.modes.Save(), s.windows.journal.Save()} {
		if err != nil {
			failing = append(failing, err.Error())
		}
	}
	s.health.mu.Lock()
	before := s.health.failing
	s.health.failing = failing
	s.health.mu.Unlock()
	for _, trouble := range failing {
		if !slices.Contains(before, trouble) {
			s.log.Error("traffic is judged and forwarded, but something cannot be stored", "error", trouble)
		}
	}
	if len(before) > 0 && len(failing) == 0 {
		s.log.Info("everything is being stored again")
	}
}

func (s *Steward) countMinute() {
	if shed := s.pool.Status().Shed; shed > s.health.shed { // only this goroutine has it
		s.log.Warn("messages were forwarded but not recorded, because the disk is slow or full", "total", shed)
		s.health.shed = shed
	}
	s.count(&s.health.minutes, keptMinutes)
}

// A tally is the traffic of successive periods.
type tally struct {
	periods []control.Minute
	counted control.Counts // at the end of the last
}

// count ends a period, and keeps so many.
func (s *Steward) count(t *tally, keep int) {
	var status control.Status
	s.line.Report(&status)
	s.health.mu.Lock()
	defer s.health.mu.Unlock()
	t.periods = append(t.periods[max(0, len(t.periods)+1-keep):], t.since(status.Counts))
	t.counted = status.Counts
}

// since returns the period that is under way.
func (t *tally) since(now control.Counts) control.Minute {
	return control.Minute{End: time.Now().UTC(), Counts: control.Counts{
		Messages: now.Messages - t.counted.Messages, Flagged: now.Flagged - t.counted.Flagged, Blocked: now.Blocked - t.counted.Blocked,
	}}
}

func (s *Steward) activity(context.Context, control.None) (control.Activity, error) {
	s.health.mu.Lock()
	defer s.health.mu.Unlock()
	var status control.Status
	s.line.Report(&status)
	minutes := &s.health.minutes
	return control.Activity{Minutes: append(slices.Clone(minutes.periods), minutes.since(status.Counts)), Recent: slices.Clone(s.health.steps.periods)}, nil
}

// Status returns the gateway's state. It waits for no change and no training.
func (s *Steward) Status() control.Status {
	st := s.now.Load()
	status := control.Status{
		Mode: st.mode, ConfiguredMode: st.settings.Mode, Started: s.started, DroppedAlerts: s.toBook.Dropped(),
		Windows:   slices.DeleteFunc(append([]control.Window{}, s.changeWindows()...), func(w control.Window) bool { return w.Decision != "" }),
		Readiness: st.readiness(), Pool: s.pool.Status(),
	}
	_, status.OpenAlerts = s.book.List(alerts.Filter{}, 0, 0)
	if st.checkpoint != nil {
		status.Checkpoint = &st.checkpoint.Lineage
	}
	if stage := s.learning.stage.Load(); stage != nil {
		status.Learner = *stage
	}
	status.Learner.CPU = st.settings.LearnerShare()
	if decisions := s.decisions.Newest(); len(decisions) > 0 {
		status.Learner.Last, decisions[0].Curve = &decisions[0], nil
	}
	s.health.mu.Lock()
	status.Troubles = append(append([]string{}, s.health.failing...), s.health.damage...)
	s.health.mu.Unlock()
	s.line.Report(&status)
	return status
}

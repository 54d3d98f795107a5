package steward

import (
	"icsdqn/internal/alerts"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/replay"
)

// These are called on the forwarding path. None of them waits, or keeps r.

// Learn records learn mode's traffic, which is taken as normal.
func (s *Steward) Learn(r *record.Record) {
	s.pool.Add(r, replay.Mark{Label: record.Normal})
	s.learning.behind.Store(true)
}

// Judged records all other traffic, which has no label until a person gives one.
func (s *Steward) Judged(r *record.Record, v policy.Verdict) {
	var mark replay.Mark
	if v.Alert {
		mark.Tag = alerts.Tag(v.Group(r))
	}
	s.pool.Add(r, mark)
}

// Alert counts an alert in its group.
func (s *Steward) Alert(r *record.Record, v policy.Verdict) { s.toBook.Add(r, v) }

// Excuses reports whether r is in a change window, and so must not be blocked.
func (s *Steward) Excuses(r *record.Record) bool {
	for _, w := range *s.windows.open.Load() {
		if !r.Time.Before(w.From) && r.Time.Before(w.Until) && s.windows.inScope(w.Scope, r) {
			return true
		}
	}
	return false
}

package steward

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"icsdqn/internal/alerts"
	"icsdqn/internal/control"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/replay"
)

// leadChunks is the history that is read before covered traffic: about a minute.
const leadChunks = 64

// A matter is the traffic that a verdict is about.
type matter struct {
	verdicts.Verdict
	*verdicts.Collector

	group    *alerts.Group // nil unless one is selected
	evidence alerts.Evidence
	window   *control.Window // likewise
	// tags is those of the covered alerts.
	tags map[uint32]bool
	// learned is set if some of it came in learn mode.
	learned bool
}

func (m *matter) lesson() lesson { return lesson{m.Verdict, m.Window()} }

// gather finds what a request covers.
func (s *Steward) gather(ctx context.Context, st *state, request control.VerdictRequest) (*matter, error) {
	if request.Label != verdicts.Normal && request.Label != verdicts.Attack {
		return nil, control.Refuse("%.40q is not a verdict; say normal or attack", request.Label)
	}
	m := &matter{
		Verdict: verdicts.Verdict{
			Time: time.Now().UTC(), User: control.User(ctx), Label: request.Label, Note: request.Note, Key: request.Key,
			Selection: request.Selection, Kind: verdicts.Missed,
		},
		Collector: verdicts.NewCollector(request.Label.ForRecords()), tags: map[uint32]bool{},
	}
	if err := cmp.Or(checkText(request.Note), checkText(request.Key), s.resolve(m)); err != nil {
		return nil, err
	}
	if err := s.scan(ctx, st, m); err != nil {
		return nil, err
	}
	m.Verdict.Messages = m.Collector.Messages
	from, to := m.Selection.From, m.Selection.To
	switch g := m.group; {
	case g == nil:
		s.toBook.Settle()
		m.Groups = s.book.Within(m.tags, from, to)
	case !from.After(g.First) && !g.Values.Widened.After(to):
		m.Groups = []uint64{g.ID}
	}
	if m.Verdict.Messages == 0 && m.window == nil {
		return nil, control.Refuse("no recorded traffic matches; check the times and the addresses, and see in 'icsdqn status' how far back the pool is whole")
	}
	return m, nil
}

// maxText bounds a note.
const maxText = 1000

func checkText(text string) error {
	if len(text) > maxText {
		return control.Refuse("a note may have %d bytes, and this has %d; shorten it", maxText, len(text))
	}
	return nil
}

// resolve fills in the selection's times.
func (s *Steward) resolve(m *matter) error {
	selection := &m.Selection
	from, to := selection.From, m.Time
	switch {
	case selection.Address == nil && (selection.Min != nil || selection.Max != nil):
		return control.Refuse("a range of values is for one point; give its address too")
	case selection.Group != 0 && selection.Window != 0:
		return control.Refuse("a verdict is on an alert group or on a change window; name one")
	case selection.Group != 0:
		g, evidence, err := s.group(selection.Group)
		switch {
		case err != nil:
			return err
		case g.Verdict != 0:
			return control.Refuse("alert group %d has verdict %d already; withdraw that to give another", g.ID, g.Verdict)
		case g.Overflow && m.Label == verdicts.Normal:
			return control.Refuse("alert group %d holds alerts of many kinds; approve a time range of its client, narrowed to what you know", g.ID)
		}
		m.group, m.evidence, m.Kind, from, to = &g, evidence, g.Signature, g.First, g.Last
	case selection.Window != 0:
		w, err := s.window(selection.Window)
		if err != nil {
			return err
		}
		if w.Decision != "" {
			return control.Refuse("change window %d was judged %s already; withdraw that verdict to give another", w.ID, w.Decision)
		}
		m.window, m.Kind, from, to = &w, "change window", w.From, earlier(w.Until, to)
		selection.Flagged = selection.Flagged || m.Label == verdicts.Attack
	case from.IsZero():
		return control.Refuse("the verdict is on nothing; name an alert group, a change window, or a time range")
	}
	if selection.From.Before(from) {
		selection.From = from
	}
	if selection.To.IsZero() || selection.To.After(to) {
		selection.To = to
	}
	if selection.From, selection.To = selection.From.UTC(), selection.To.UTC(); selection.To.Before(selection.From) {
		return control.Refuse("the time range is empty, from %s to %s; check the times and their zone", selection.From.Format(time.RFC3339), selection.To.Format(time.RFC3339))
	}
	return nil
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func (s *Steward) concerns(m *matter, r *record.Record) bool {
	g := m.group
	return m.Selection.Concerns(r) && (m.window == nil || s.windows.inScope(m.window.Scope, r)) &&
		(g == nil || g.Client == r.Client && (g.Overflow || g.Device == r.Device && g.Op == r.Op))
}

func (m *matter) covers(r *record.Record, tag uint32) bool {
	return m.Selection.Covers(r, tag != 0) && (m.group == nil || m.group.Overflow && tag != 0 || slices.Contains(m.evidence.Tags, tag))
}

// scan reads the matter's traffic from the pool.
func (s *Steward) scan(ctx context.Context, st *state, m *matter) error {
	var review *policy.ArmReview
	if monitor := s.trainedMonitor(st.checkpoint); monitor != nil {
		review = st.checkpoint.Model.Arm.NewReview(monitor)
	}
	samples := m.evidence.Records()
	period := replay.Period{From: m.Selection.From, To: m.Selection.To, Flagged: m.group != nil || m.Selection.Flagged, Lead: leadChunks}
	err := s.pool.Scan(ctx, period, func(r *record.Record, mark replay.Mark) {
		concerned := !r.Time.After(period.To) && s.concerns(m, r)
		covered := concerned && m.covers(r, mark.Tag)
		if review != nil {
			review.Add(r, covered)
		}
		if concerned {
			m.Add(r, covered, mark.Tag != 0)
		}
		if covered {
			m.tags[mark.Tag], m.learned = true, m.learned || mark.Label == record.Normal
			samples = slices.DeleteFunc(samples, func(sample record.Record) bool { return sample.Time.Equal(r.Time) })
		}
	})
	if err != nil && (m.group == nil || !errors.Is(err, replay.ErrUnavailable)) {
		return err
	}
	// A group's own samples stand in for what the pool no longer has.
	for i := range samples {
		if r := &samples[i]; m.Selection.Concerns(r) && m.Selection.Covers(r, true) {
			m.Add(r, true, true)
		}
	}
	if review != nil {
		m.Arm = review.Departures()
	}
	return nil
}

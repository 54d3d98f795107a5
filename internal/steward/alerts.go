package steward

import (
	"context"
	"errors"
	"slices"
	"time"

	"icsdqn/features"
	"icsdqn/internal/alerts"
	"icsdqn/internal/control"
	"icsdqn/internal/events"
	"icsdqn/record"
	"icsdqn/replay"
)

// A group's traffic is shown for this long, and this many messages, either side
// of its first alert.
const (
	surroundingTime     = time.Minute
	surroundingMessages = 100
)

func (s *Steward) listAlerts(_ context.Context, q control.AlertQuery) (list control.AlertList, _ error) {
	s.toBook.Settle()
	offset, limit := q.Bounds()
	list.Items, list.Total = s.book.List(q.Filter, offset, limit)
	return list, nil
}

func (s *Steward) group(id uint64) (alerts.Group, alerts.Evidence, error) {
	s.toBook.Settle()
	g, evidence, ok := s.book.Get(id)
	if !ok {
		return g, evidence, control.NotFound("there is no alert group %d; 'icsdqn alerts --all' shows them", id)
	}
	return g, evidence, nil
}

func (s *Steward) getAlert(ctx context.Context, id control.ID) (control.AlertDetail, error) {
	g, evidence, err := s.group(id.ID)
	if err != nil {
		return control.AlertDetail{}, err
	}
	detail := control.AlertDetail{Group: g, Traffic: []control.Message{}}
	block, point := s.pointOf(&g)
	if point != nil && point.HasLimits() {
		detail.Seen = &control.Range{Low: control.Number(point.Min), High: control.Number(point.Max)}
		for _, r := range append([]features.Range{{Low: point.Low, High: point.High}}, point.Approved...) {
			detail.Learned = append(detail.Learned, control.Range{Low: control.Number(r.Low), High: control.Number(r.High)})
		}
	}

	found, after := false, 0
	period := replay.Period{From: g.First.Add(-surroundingTime), To: g.First.Add(surroundingTime)}
	err = s.pool.Scan(ctx, period, func(r *record.Record, mark replay.Mark) {
		if r.Client != g.Client || r.Device != g.Device && !g.Overflow || after > surroundingMessages {
			return
		}
		m := control.Message{Record: r.Clone(), Flagged: mark.Tag != 0, InGroup: slices.Contains(evidence.Tags, mark.Tag) && !r.Time.Before(g.First) && !r.Time.After(g.Last)}
		if detail.Traffic, found = append(detail.Traffic, m), found || m.InGroup; !r.Time.Before(g.First) {
			after++
		} else if len(detail.Traffic) > surroundingMessages {
			detail.Traffic = detail.Traffic[1:]
		}
	})
	if err != nil && !errors.Is(err, replay.ErrUnavailable) {
		return detail, err
	}
	if !found {
		detail.Traffic = detail.Traffic[:0]
		for _, r := range evidence.Records() {
			detail.Traffic = append(detail.Traffic, control.Message{Record: r, Flagged: true, InGroup: true})
		}
	}
	for i := range detail.Traffic {
		describe(&detail.Traffic[i], block, point)
	}
	return detail, nil
}

// pointOf finds a group's point in the profile, if it has one and that is there.
func (s *Steward) pointOf(g *alerts.Group) (features.BlockID, *features.Point) {
	example := record.Record{Op: g.Op, Reply: g.Reply}
	id := features.BlockID{Device: g.Device, Table: example.Span().Table, Written: !g.Reply}
	if c := s.Checkpoint(); c != nil {
		for _, block := range c.Model.Profile.Blocks {
			if block.BlockID != id {
				continue
			}
			if i := slices.IndexFunc(block.Points, func(p features.Point) bool { return p.Title() == g.Point }); i >= 0 {
				return id, &block.Points[i]
			}
		}
	}
	return id, nil
}

func describe(m *control.Message, block features.BlockID, point *features.Point) {
	r, span := &m.Record, m.Span()
	m.What, m.Values = events.Describe(r), make([]control.Number, len(r.Values))
	for i, v := range r.Values {
		m.Values[i] = control.Number(v)
	}
	if point != nil && span.Table == block.Table && r.Reply != block.Written && len(r.Values) == int(span.Count) {
		if v, whole := point.Whole(span, r.Values); whole {
			m.Value = new(control.Number(v))
		}
	}
	r.Values = nil // JSON would hold them twice, and refuse a NaN among these
}

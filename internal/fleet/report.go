package fleet

import (
	"context"
	"slices"
	"time"

	"icsdqn/internal/control"
)

// report sends the alerts and the health, and then what waits in the queue.
// Of those two only the latest matters, so they are never queued.
func (m *Member) report(ctx context.Context) error {
	if err := m.reportAlerts(ctx); err != nil {
		return err
	}
	if err := m.reportHealth(ctx); err != nil {
		return err
	}
	return m.flush(ctx)
}

func (m *Member) flush(ctx context.Context) error {
	m.flushing.Lock()
	defer m.flushing.Unlock()
	return m.queue.drain(func(topic Topic, sealed []byte) error {
		subject := topic.Subject(m.ID)
		if verify(m.public(), subject, sealed) != nil {
			m.log.Warn("a queued message is damaged, or from before this credential; experience will be shared afresh", "topic", topic)
			return m.ledger.update((*dealings).forgetShared)
		}
		return Publish(ctx, m.js, subject, sealed)
	})
}

func (m *Member) reportAlerts(ctx context.Context) error {
	open, err := control.ListAlerts.Call(ctx, m.api, control.AlertQuery{Page: control.Page{Limit: MaxAlerts}})
	if err != nil {
		return err
	}
	if last := m.published.Load(); last != nil && last.Total == open.Total && slices.Equal(last.Groups, open.Items) {
		return nil
	}
	alerts := Alerts{time.Now(), open.Items, open.Total}
	if err := send(ctx, m, AlertsTopic, alerts); err != nil {
		return err
	}
	m.published.Store(&alerts)
	return nil
}

func (m *Member) reportHealth(ctx context.Context) error {
	status, err := control.GetStatus.Call(ctx, m.api, control.None{})
	if err != nil {
		return err
	}
	health := Health{
		Time: time.Now(), Mode: status.Mode, Troubles: status.Troubles, Counts: status.Counts,
		Queued: len(m.queue.list()), Offer: m.ledger.read().Outcome,
	}
	if status.Checkpoint != nil {
		health.Checkpoint = status.Checkpoint.Number
	}
	return send(ctx, m, HealthTopic, health)
}

func send[T any](ctx context.Context, m *Member, topic Topic, message T) error {
	subject := topic.Subject(m.ID)
	sealed, err := Seal(m.Key, subject, message)
	if err != nil {
		return err
	}
	return Publish(ctx, m.js, subject, sealed)
}

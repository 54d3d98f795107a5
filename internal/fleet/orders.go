package fleet

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"icsdqn/internal/control"
)

// obey takes the hub's orders, one at a time, until something fails.
func (m *Member) obey(ctx context.Context) error {
	consumer, err := m.js.Consumer(ctx, OrderStream, m.ID)
	if err != nil {
		return err
	}
	orders, err := consumer.Messages(jetstream.PullMaxMessages(1), jetstream.PullExpiry(Timeout))
	if err != nil {
		return err
	}
	defer orders.Stop()
	m.note(obeying, nil)
	for {
		message, err := orders.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		if order, forged := Unseal[Order](m.Hub, OrderTopic.Subject(m.ID), message.Data()); forged != nil {
			m.log.Warn("refused an order that is not the hub's", "because", forged)
		} else if err := m.carryOut(ctx, order); err != nil {
			_ = message.NakWithDelay(m.period) // without it, the order comes again a little later
			return err
		}
		// Should this be lost, the order comes again and is known by its ID.
		if err := errors.Join(message.Ack(), m.flush(ctx)); err != nil {
			return err
		}
	}
}

// carryOut is safe to repeat, wherever a crash has cut it short.
func (m *Member) carryOut(ctx context.Context, o Order) error {
	if slices.Contains(m.ledger.read().Orders, o.ID) {
		return nil
	}
	if o.Reshare {
		m.published.Store(nil)
		return m.ledger.update(func(d *dealings) {
			d.forgetShared()
			d.Orders = append(d.Orders, o.ID)
		})
	}
	receipt := Receipt{Order: o.ID}
	var err error
	receipt.Outcome, err = m.apply(control.WithUser(ctx, o.User+" at the hub"), o)
	// A gateway that is stopping refuses everything, and must get the order again.
	if refusal, ok := errors.AsType[*control.Error](err); ok && refusal.Status < http.StatusInternalServerError && ctx.Err() == nil {
		receipt.Refusal = refusal.Message
		m.log.Warn("refused a verdict from the hub", "user", o.User, "because", refusal)
	} else if err != nil {
		return err
	}
	if v := receipt.Outcome.Verdict; v != nil {
		v.Groups, v.Arm = nil, nil // they have no bound, and a message has
	}
	if err := enqueue(m, ReceiptTopic, receipt); err != nil {
		return err
	}
	return m.ledger.update(func(d *dealings) { d.Orders = append(d.Orders, o.ID) })
}

func (m *Member) apply(ctx context.Context, o Order) (control.Outcome, error) {
	if o.Verdict == nil {
		return control.WithdrawVerdict.Call(ctx, m.api, control.ID{ID: o.Withdraw})
	}
	request := *o.Verdict
	request.Key = o.ID // stored in one write with the verdict, which is then never given twice
	return control.GiveVerdict.Call(ctx, m.api, request)
}

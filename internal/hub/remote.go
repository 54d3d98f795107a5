package hub

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"icsdqn/internal/control"
	"icsdqn/internal/fleet"
)

// Gateway returns a client of one gateway's control API. Reads reach the gateway
// if it is connected. Verdicts and withdrawals are kept until it has them.
// No other change can be made from the hub.
func (h *Hub) Gateway(name string) (*control.Client, error) {
	gateways := h.standing()
	i := slices.IndexFunc(gateways, func(g gateway) bool { return standing(name)(g.Enrolment) })
	if i < 0 {
		return nil, control.NotFound("no gateway is enrolled as %.60q", name)
	}
	g := gateways[i]

	var orders control.Mux
	control.GiveVerdict.Serve(&orders, func(ctx context.Context, v control.VerdictRequest) (control.Outcome, error) {
		return h.order(ctx, &g, fleet.Order{Verdict: &v})
	})
	control.WithdrawVerdict.Serve(&orders, func(ctx context.Context, id control.ID) (control.Outcome, error) {
		return h.order(ctx, &g, fleet.Order{Withdraw: id.ID})
	})
	return control.Direct(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := refusal(http.StatusForbidden, "the hub only gives and withdraws verdicts; do this at the gateway itself")
		switch {
		case orders.Handles(r):
			orders.ServeHTTP(w, r)
			return
		case r.Method == http.MethodGet:
			answer = h.ask(r.Context(), &g, r.URL.RequestURI())
		}
		w.WriteHeader(answer.Status)
		_, _ = io.WriteString(w, answer.Body) // it goes to memory
	})), nil
}

func refusal(status int, message string) fleet.Answer {
	body, _ := json.Marshal(control.Error{Message: message}) // a string always encodes
	return fleet.Answer{Status: status, Body: string(body)}
}

func (h *Hub) ask(ctx context.Context, g *gateway, target string) fleet.Answer {
	answer, err := h.exchange(ctx, g, fleet.Question{ID: rand.Text(), Target: target})
	if err != nil || answer.Status < http.StatusOK || answer.Status > 599 {
		return refusal(http.StatusGatewayTimeout, g.Name+" does not answer; its last alerts are among the fleet's, where a verdict can wait for it")
	}
	return answer
}

func (h *Hub) exchange(ctx context.Context, g *gateway, q fleet.Question) (fleet.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, fleet.Timeout)
	defer cancel()
	there, back := fleet.QuestionTopic.Subject(g.ID), fleet.AnswerTopic.Subject(g.ID)+"."+q.ID
	sealed, err := fleet.Seal(h.keys.Signing, there, q)
	if err != nil {
		return fleet.Answer{}, err
	}
	answers, err := h.conn.SubscribeSync(back)
	if err != nil {
		return fleet.Answer{}, err
	}
	defer func() { _ = answers.Unsubscribe() }()
	// With a reply subject, NATS says at once if the gateway is not there.
	if err := h.conn.PublishRequest(there, back, sealed); err != nil {
		return fleet.Answer{}, err
	}
	reply, err := answers.NextMsgWithContext(ctx)
	if err != nil {
		return fleet.Answer{}, err
	}
	return fleet.Unseal[fleet.Answer](g.Key, back, reply.Data)
}

// order stores an order, and waits a little for a gateway that seems to be there.
func (h *Hub) order(ctx context.Context, g *gateway, o fleet.Order) (control.Outcome, error) {
	o.ID, o.User = rand.Text(), control.User(ctx)
	receipts := make(chan fleet.Receipt, 1)
	h.mu.Lock()
	h.waiting[g.ID+o.ID] = receipts
	seen := h.gateways[g.ID].seen
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.waiting, g.ID+o.ID)
	}()

	switch err := persist(ctx, func(ctx context.Context) error { return h.send(ctx, g.ID, o) }); {
	case isFull(err):
		return control.Outcome{}, control.Refuse("NATS has no room for it (%v); at most %d verdicts can wait for one gateway", err, maxOrders)
	case err != nil:
		return control.Outcome{}, &control.Error{Status: http.StatusServiceUnavailable,
			Message: "NATS did not confirm it (" + err.Error() + "); once that is back, check the gateway's verdicts before you try again"}
	}
	h.log.Info("stored an order", "gateway", g.Name, "user", o.User, "order", o.ID)

	if !h.silent(seen) {
		select {
		case receipt := <-receipts:
			if receipt.Refusal != "" {
				return control.Outcome{}, control.Refuse("%s", receipt.Refusal)
			}
			return receipt.Outcome, nil
		case <-time.After(fleet.Timeout / 2):
		case <-ctx.Done():
		}
	}
	return control.Outcome{Pending: true}, nil
}

func (h *Hub) send(ctx context.Context, id string, o fleet.Order) error {
	subject := fleet.OrderTopic.Subject(id)
	sealed, err := fleet.Seal(h.keys.Signing, subject, o)
	if err != nil {
		return err
	}
	return fleet.Publish(ctx, h.js, subject, sealed)
}

// acknowledge gives a receipt to whoever waits for it. The caller holds h.mu.
func (h *Hub) acknowledge(g *gateway, r fleet.Receipt, at time.Time) {
	select {
	case h.waiting[g.ID+r.Order] <- r:
	default:
		// No one is there to be told of a refusal, so the console has to.
		if r.Refusal != "" && time.Since(at) < refusalAge {
			g.refusals = append(slices.Clip(g.refusals[max(0, len(g.refusals)+1-keptRefusals):]), Refusal{at, r.Refusal})
			h.noisy.Warn("a gateway refused a verdict", "gateway", g.Name, "order", r.Order, "because", r.Refusal)
		}
	}
}

package hub

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"icsdqn/internal/fleet"
	"icsdqn/internal/pause"
)

// pushEvery is how often the servers are given the account even if it has not
// changed, in case one was restored from a backup.
const pushEvery = 5 * time.Minute

// pushed is what the servers were last given.
type pushed struct {
	at         time.Time
	revoked    int
	reconnects uint64
}

// readRoster takes in the folder's roster. From then on nothing that a revoked
// gateway sends or has sent counts, whatever NATS lets through.
func (h *Hub) readRoster() ([]Enrolment, error) {
	roster, err := h.settings.Folder.roster()
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range roster {
		known := h.gateways[e.ID]
		if known == nil || e.revoked() && !known.revoked() {
			h.gateways[e.ID] = &gateway{Enrolment: e}
			if known != nil {
				h.log.Info("revoked a gateway, and forgot what it shared", "gateway", e.Name)
			}
		}
	}
	return roster, nil
}

// syncRoster makes NATS agree with the roster.
func (h *Hub) syncRoster(ctx context.Context) error {
	h.syncing.Lock()
	defer h.syncing.Unlock()
	roster, err := h.readRoster()
	if err != nil {
		return err
	}
	if err := h.pushAccount(ctx, roster); err != nil {
		return err
	}
	for _, e := range roster {
		if done, known := h.prepared[e.ID]; known && done == e.revoked() {
			continue
		}
		settle := h.admit
		if e.revoked() {
			settle = h.expel
		}
		if err := persist(ctx, func(ctx context.Context) error { return settle(ctx, e.ID) }); err != nil {
			return noJetStream(err)
		}
		h.prepared[e.ID] = e.revoked()
	}
	return nil
}

// pushAccount tells the servers which gateways are revoked. They drop those at once.
func (h *Hub) pushAccount(ctx context.Context, roster []Enrolment) error {
	now := pushed{at: h.pushed.at, reconnects: h.system.Stats().Reconnects}
	for _, e := range roster {
		if e.revoked() {
			now.revoked++
		}
	}
	if now == h.pushed && time.Since(now.at) < pushEvery {
		return nil
	}
	// Servers that compare notes keep the later claims, and tell time in seconds.
	pause.For(ctx, time.Until(now.at.Truncate(time.Second).Add(time.Second)))
	claims, err := h.keys.accountClaims(roster)
	if err != nil {
		return err
	}
	now.at = time.Now()
	ctx, cancel := context.WithTimeout(ctx, fleet.Timeout)
	defer cancel()
	var answer struct{ Error *struct{ Description string } }
	reply, err := h.system.RequestWithContext(ctx, "$SYS.REQ.ACCOUNT."+h.keys.Account.public()+".CLAIMS.UPDATE", []byte(claims))
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	if answer.Error != nil {
		err = errors.New(answer.Error.Description)
	}
	if err != nil {
		return fmt.Errorf("NATS did not take the fleet's account (%w); each server needs what 'icsdqn hub cluster' writes", err)
	}
	h.pushed = now
	return nil
}

// admit makes a gateway's consumer of orders, which it may not make itself.
func (h *Hub) admit(ctx context.Context, id string) error {
	if _, err := h.orders.Consumer(ctx, id); !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	// The gateway is new to these streams, but may have shared with others before them.
	if err := h.send(ctx, id, fleet.Order{ID: rand.Text(), Reshare: true}); err != nil {
		return err
	}
	_, err := h.orders.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: id, FilterSubject: fleet.OrderTopic.Subject(id), AckWait: fleet.Timeout,
		MaxAckPending: 1, // a verdict and its withdrawal must keep their order
	})
	return err
}

// expel removes all that NATS holds of a gateway.
func (h *Hub) expel(ctx context.Context, id string) error {
	for _, stream := range []jetstream.Stream{h.state, h.history, h.orders} {
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(fleet.Topic("*").Subject(id))); err != nil {
			return err
		}
	}
	if err := h.orders.DeleteConsumer(ctx, id); !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	return nil
}

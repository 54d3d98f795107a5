package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"icsdqn/features"
	"icsdqn/internal/fleet"
	"icsdqn/internal/pause"
	"icsdqn/policy"
)

// The console shows so many of a gateway's refused verdicts, for so long.
const (
	keptRefusals = 3
	refusalAge   = 72 * time.Hour
)

// A gateway is what the hub knows of one. Hub.mu guards it, and its slices are
// replaced, never changed. Its experience stays sealed, at a tenth of the size.
type gateway struct {
	Enrolment
	seen     time.Time
	refused  time.Time // when that was last logged, once it is revoked
	health   fleet.Health
	alerts   fleet.Alerts
	baseline []byte
	lessons  []lesson
	refusals []Refusal
}

type lesson struct {
	key    string
	sealed []byte
}

// takeIn follows the two streams from their start, and returns once it has caught up.
func (h *Hub) takeIn(ctx context.Context) error {
	for _, stream := range []jetstream.Stream{h.state, h.history} {
		var consumer jetstream.Consumer
		err := persist(ctx, func(ctx context.Context) (err error) {
			// A cluster may place a consumer on a server that has just died, and keeps that
			// name there. A reset that gives up is followed by one under another name.
			consumer, err = stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{MaxResetAttempts: 1})
			return err
		})
		if err != nil {
			return noJetStream(err)
		}
		behind, caughtUp := context.WithCancel(ctx)
		defer caughtUp()
		if consumer.CachedInfo().NumPending == 0 {
			caughtUp()
		}
		following, err := consumer.Consume(func(message jetstream.Msg) {
			if place, err := message.Metadata(); err == nil {
				h.receive(stream, message, place)
				if place.NumPending == 0 {
					caughtUp()
				}
			}
		}, jetstream.PullMaxBytes(8<<20), jetstream.PullExpiry(fleet.Timeout), jetstream.ConsumeErrHandler(h.interrupted))
		if err != nil {
			return noJetStream(err)
		}
		h.undo = append(h.undo, following.Stop)
		pause.For(behind, patience)
	}
	return ctx.Err()
}

// interrupted also spaces out the resets of a consumer.
func (h *Hub) interrupted(_ jetstream.ConsumeContext, err error) {
	h.noisy.Warn("what the gateways send is delayed; the hub keeps trying", "error", err)
	time.Sleep(retryPause)
}

func (h *Hub) receive(stream jetstream.Stream, message jetstream.Msg, place *jetstream.MsgMetadata) {
	topic, id := fleet.SplitSubject(message.Subject())
	sender, err := h.sender(id)
	if err == nil {
		var apply func(*gateway)
		if apply, err = h.open(sender, topic, message.Data(), place.Timestamp); err == nil {
			h.mu.Lock()
			defer h.mu.Unlock()
			if g := h.gateways[id]; !g.revoked() {
				apply(g)
			}
			return
		}
	}
	h.noisy.Warn("refused a message", "as_from", sender.Name, "topic", topic, "because", err)
	if errors.Is(err, errStranger) || errors.Is(err, errRevoked) || errors.Is(err, fleet.ErrSignature) {
		// What is only of another version is kept, for a hub that can read it.
		_ = stream.DeleteMsg(context.Background(), place.Sequence.Stream) // or it is refused again at the next start
	}
}

var (
	errStranger = errors.New("no such gateway is enrolled")
	errRevoked  = errors.New("the gateway is revoked")
)

func (h *Hub) sender(id string) (Enrolment, error) {
	g, known := h.gateway(id)
	if !known { // it may have been enrolled a moment ago
		if _, err := h.readRoster(); err != nil {
			return Enrolment{}, err
		}
		g, known = h.gateway(id)
	}
	switch {
	case !known:
		return Enrolment{}, errStranger
	case g.revoked():
		return g.Enrolment, errRevoked
	}
	return g.Enrolment, nil
}

func (h *Hub) gateway(id string) (gateway, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if g := h.gateways[id]; g != nil {
		return *g, true
	}
	return gateway{}, false
}

// open checks a message, and returns what it changes. That runs under h.mu, and
// comes to the same if it runs twice.
func (h *Hub) open(from Enrolment, topic fleet.Topic, sealed []byte, stored time.Time) (func(*gateway), error) {
	subject := topic.Subject(from.ID)
	switch topic {
	case fleet.HealthTopic:
		health, err := fleet.Unseal[fleet.Health](from.Key, subject, sealed)
		return func(g *gateway) {
			if outcome := health.Offer; outcome != g.health.Offer && stored.After(h.started) {
				h.logOutcome(g.Name, outcome)
			}
			g.health, g.seen = health, stored
		}, err

	case fleet.AlertsTopic:
		alerts, err := fleet.Unseal[fleet.Alerts](from.Key, subject, sealed)
		alerts.Groups = slices.Clone(alerts.Groups[:min(len(alerts.Groups), fleet.MaxAlerts)])
		return func(g *gateway) { g.alerts = alerts }, err

	case fleet.BaselineTopic:
		baseline, err := fleet.Unseal[fleet.Baseline](from.Key, subject, sealed)
		return func(g *gateway) { g.baseline = sealed }, checkExamples(&baseline.Examples, err)

	case fleet.LessonTopic:
		l, err := fleet.Unseal[fleet.Lesson](from.Key, subject, sealed)
		return func(g *gateway) {
			g.lessons = slices.DeleteFunc(slices.Clone(g.lessons), func(old lesson) bool { return old.key == l.Key })
			if len(l.Examples.Rows) > 0 {
				g.lessons = append(g.lessons[max(0, len(g.lessons)+1-keptLessons):], lesson{l.Key, sealed})
			}
		}, checkExamples(&l.Examples, err)

	case fleet.ReceiptTopic:
		receipt, err := fleet.Unseal[fleet.Receipt](from.Key, subject, sealed)
		return func(g *gateway) { h.acknowledge(g, receipt, stored) }, err
	}
	return nil, fmt.Errorf("a gateway sends no %.40q", topic)
}

func checkExamples(examples *policy.Examples, err error) error {
	if err == nil && !examples.Valid(features.PooledWidth) {
		return errors.New("its states are incomplete, or of another version of icsdqn")
	}
	return err
}

func (h *Hub) logOutcome(name string, o fleet.Outcome) {
	if o.Adopted {
		h.noisy.Info("a gateway adopted a network", "gateway", name, "number", o.Number)
	} else if o.Reason != "" {
		h.noisy.Warn("a gateway refused a network", "gateway", name, "number", o.Number, "because", o.Reason)
	}
}

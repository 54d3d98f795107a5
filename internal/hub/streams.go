package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"icsdqn/internal/fleet"
	"icsdqn/internal/pause"
)

const (
	// keptLessons is how many of each gateway's latest the hub has.
	keptLessons = 1000
	// maxOrders is how many may wait for one gateway.
	maxOrders = 1000
	// patience lets a cluster elect new leaders.
	patience   = 40 * time.Second
	retryPause = 250 * time.Millisecond
)

// streams is what the hub keeps in JetStream. Every limit is per subject, so no
// gateway can crowd out another.
type streams struct {
	js                     jetstream.JetStream
	state, history, orders jetstream.Stream
	offers                 jetstream.ObjectStore
}

func everyone(topics ...fleet.Topic) (subjects []string) {
	for _, t := range topics {
		subjects = append(subjects, t.Subject("*"))
	}
	return subjects
}

func (h *Hub) openStreams(ctx context.Context) (err error) {
	if h.js, err = jetstream.New(h.conn, jetstream.WithDefaultTimeout(fleet.Timeout)); err != nil {
		return err
	}
	replicas := 1
	if h.conn.ConnectedClusterName() != "" {
		replicas = 3
	}
	for into, config := range map[*jetstream.Stream]jetstream.StreamConfig{
		&h.state: {
			Name: fleet.StateStream, Subjects: everyone(fleet.HealthTopic, fleet.AlertsTopic, fleet.BaselineTopic),
			MaxMsgsPerSubject: 1,
		},
		&h.history: {
			Name: fleet.HistoryStream, Subjects: everyone(fleet.LessonTopic, fleet.ReceiptTopic),
			MaxMsgsPerSubject: keptLessons, MaxMsgSize: fleet.MaxLesson + 1<<10,
		},
		&h.orders: {
			Name: fleet.OrderStream, Subjects: everyone(fleet.OrderTopic), Retention: jetstream.WorkQueuePolicy,
			MaxMsgsPerSubject: maxOrders, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
			MaxConsumers: maxGateways,
		},
	} {
		config.Replicas = replicas
		err = persist(ctx, func(ctx context.Context) (err error) {
			// One that exists is left as it is, since its owner may have moved or scaled it.
			if *into, err = h.js.Stream(ctx, config.Name); errors.Is(err, jetstream.ErrStreamNotFound) {
				*into, err = h.js.CreateStream(ctx, config)
			}
			return err
		})
		if err != nil {
			return noJetStream(err)
		}
	}
	return noJetStream(persist(ctx, func(ctx context.Context) (err error) {
		if h.offers, err = h.js.ObjectStore(ctx, fleet.OfferBucket); errors.Is(err, jetstream.ErrBucketNotFound) {
			h.offers, err = h.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: fleet.OfferBucket, Replicas: replicas})
		}
		return err
	}))
}

func noJetStream(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("JetStream cannot hold the fleet (%w); it needs room on disk and, in a cluster, three servers that have it enabled", err)
}

// persist tries something that is safe to repeat, for as long as an election may take.
func persist(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		// A request to a server that has just died is never answered.
		attempt, cancel := context.WithTimeout(ctx, fleet.Timeout/2)
		err := try(attempt)
		cancel()
		if err == nil || isFull(err) || !pause.For(ctx, retryPause) {
			return err
		}
	}
}

func isFull(err error) bool {
	const storeFailed = 10077
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == storeFailed
}

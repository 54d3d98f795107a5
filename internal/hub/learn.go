package hub

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"icsdqn/internal/fleet"
	"icsdqn/internal/learner"
)

// MaxAttempts is how many networks are trained on the same experience while a
// gateway refuses them. Two trainings differ by about what a guard tolerates.
const MaxAttempts = 5

// A Network describes the hub's latest Offer. Its Number is 0 before the first.
type Network struct {
	Number   uint64    `json:"number"`
	Time     time.Time `json:"time,omitzero"`
	Gateways int       `json:"gateways"`
	Verdicts int       `json:"verdicts"`
	Attempt  int       `json:"attempt"`

	basis string
}

func (h *Hub) offered(o *fleet.Offer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.offer = Network{o.Number, o.Time, o.Gateways, o.Verdicts, o.Attempt, o.Basis}
}

func (h *Hub) recallOffer(ctx context.Context) error {
	var sealed []byte
	err := persist(ctx, func(ctx context.Context) (err error) {
		if sealed, err = fleet.FetchOffer(ctx, h.offers); errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrDigestMismatch) {
			return nil
		}
		return err
	})
	if err != nil || sealed == nil {
		return noJetStream(err)
	}
	if offer, _, err := fleet.OpenOffer(h.keys.verifying(), sealed); err != nil {
		h.log.Warn("the stored network is not as the hub signed it, and will be replaced", "because", err)
	} else {
		h.offered(offer)
	}
	return nil
}

// A corpus is the experience that the fleet has shared.
type corpus struct {
	gateways []gateway
	verdicts int
	digest   string
}

func (h *Hub) corpus() (c corpus) {
	digest := sha256.New()
	for _, g := range h.standing() {
		if g.baseline == nil {
			continue
		}
		c.gateways, c.verdicts = append(c.gateways, g), c.verdicts+len(g.lessons)
		digest.Write(fleet.Signature(g.baseline))
		for _, l := range g.lessons {
			digest.Write(fleet.Signature(l.sealed))
		}
	}
	c.digest = hex.EncodeToString(digest.Sum(nil))
	return c
}

// learnIfDue returns the learner's step. It trains once the experience has
// changed and then been still for a period, or has gone on changing for a Rest.
func (h *Hub) learnIfDue() func(context.Context) error {
	var lastDigest string
	var trained, due time.Time
	return func(ctx context.Context) error {
		c := h.corpus()
		h.mu.Lock()
		last := h.offer
		h.mu.Unlock()
		still := c.digest == lastDigest
		lastDigest = c.digest

		attempt := 1
		if c.digest == last.basis {
			attempt = last.Attempt + 1
		}
		refused := func(g gateway) bool { return g.health.Offer.Number == last.Number && !g.health.Offer.Adopted }
		// Without a verdict there is nothing to teach, but what was taught is to be unlearned.
		nothing := len(c.gateways) == 0 || c.verdicts == 0 && last.Verdicts == 0 && attempt == 1
		if nothing || attempt > MaxAttempts || attempt > 1 && !slices.ContainsFunc(c.gateways, refused) {
			due = time.Time{}
			return nil
		}
		if due.IsZero() {
			due = time.Now()
		}
		if rest := h.settings.Rest; time.Since(trained) < rest || !still && time.Since(due) <= max(rest, time.Minute) {
			return nil
		}
		defer func() { trained, due = time.Now(), time.Time{} }()
		return h.learn(ctx, c, last, attempt)
	}
}

func (h *Hub) setTraining(training bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.training = training
}

// learn trains from nothing, so a verdict that is withdrawn or a gateway that
// is revoked leaves no trace in the next network.
func (h *Hub) learn(ctx context.Context, c corpus, last Network, attempt int) error {
	h.setTraining(true)
	defer h.setTraining(false)
	defer debug.FreeOSMemory()
	start, settings := time.Now(), learner.DefaultSettings()
	settings.Agent.Seed = last.Number + 1
	pooled, err := learner.Pool(ctx, len(c.gateways), func(i int) learner.Site { return c.gateways[i].experience() }, settings)
	if err != nil {
		return err
	}
	offer := fleet.Offer{
		Number: last.Number + 1, Time: time.Now().UTC(), Basis: c.digest, Attempt: attempt,
		Gateways: len(c.gateways), Verdicts: c.verdicts, Lessons: pooled.Lessons,
	}
	if !offer.Time.After(last.Time) { // the clock was set back
		offer.Time = last.Time.Add(time.Second)
	}
	if offer.Network, err = pooled.Network.MarshalBinary(); err != nil {
		return err
	}
	sealed, err := fleet.Seal(h.keys.Signing, fleet.OfferObject, offer)
	if err != nil {
		return err
	}
	err = persist(ctx, func(ctx context.Context) error {
		_, err := h.offers.PutBytes(ctx, fleet.OfferObject, sealed)
		return err
	})
	if err != nil {
		return noJetStream(err)
	}
	h.offered(&offer)
	h.log.Info("offered a network", "number", offer.Number, "gateways", offer.Gateways, "verdicts", offer.Verdicts,
		"states", pooled.Rows, "took", time.Since(start).Round(100*time.Millisecond))
	return nil
}

// experience unseals what was checked when it came.
func (g *gateway) experience() (site learner.Site) {
	baseline, _ := fleet.Unseal[fleet.Baseline](g.Key, fleet.BaselineTopic.Subject(g.ID), g.baseline)
	site.Baseline = baseline.Examples
	for _, l := range g.lessons {
		lesson, _ := fleet.Unseal[fleet.Lesson](g.Key, fleet.LessonTopic.Subject(g.ID), l.sealed)
		site.Lessons = append(site.Lessons, lesson.Examples)
	}
	return site
}

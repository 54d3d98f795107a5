package fleet

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"icsdqn/agent"
	"icsdqn/features"
	"icsdqn/internal/disk"
)

// offerFile is the latest Offer that was adopted, as the hub sealed it.
const offerFile = "offer"

// fetchTimeout lets an Offer through at 100 kbit/s.
const fetchTimeout = 90 * time.Second

// FetchOffer returns the sealed Offer in the store.
func FetchOffer(ctx context.Context, store jetstream.ObjectStore) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	object, err := store.Get(ctx, OfferObject)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	defer context.AfterFunc(ctx, func() { _ = object.Close() })() // a Read heeds only the deadline
	return io.ReadAll(io.LimitReader(object, MaxMessage+1))
}

// OpenOffer checks the hub's signature, and then decodes.
func OpenOffer(hub ed25519.PublicKey, sealed []byte) (*Offer, *agent.Network, error) {
	offer, err := Unseal[Offer](hub, OfferObject, sealed)
	if err != nil {
		return nil, nil, err
	}
	network := new(agent.Network)
	if err := network.UnmarshalBinary(offer.Network); err != nil {
		return nil, nil, err
	}
	if network.Inputs() != features.PooledWidth || !offer.Lessons.Valid(features.PooledWidth) {
		return nil, nil, errors.New("it is for another version of icsdqn; run the same on the hub and its gateways")
	}
	return &offer, network, nil
}

// considerOffer decides once on each network that the hub offers, so a
// rollback here stands until the hub has learned something new.
func (m *Member) considerOffer(ctx context.Context) (err error) {
	if model, _ := m.site.Knowledge(); !sharable(model) {
		return nil
	}
	if m.offers == nil {
		if m.offers, err = m.js.ObjectStore(ctx, OfferBucket); err != nil {
			return err
		}
	}
	info, err := m.offers.GetInfo(ctx, OfferObject)
	if errors.Is(err, jetstream.ErrObjectNotFound) || err == nil && info.NUID == m.lastObject {
		return nil
	} else if err != nil {
		return err
	}
	sealed, err := FetchOffer(ctx, m.offers)
	if err != nil && !errors.Is(err, jetstream.ErrDigestMismatch) { // that is for the signature to refuse
		return err
	}
	if err = m.decide(sealed); err == nil {
		m.lastObject = info.NUID
	}
	return err
}

func (m *Member) decide(sealed []byte) error {
	offer, network, err := OpenOffer(m.Hub, sealed)
	if err != nil {
		m.log.Warn("refused a network that is not as the hub signed it", "because", err)
		return m.ledger.update(func(d *dealings) { d.Outcome = Outcome{Reason: err.Error()} })
	}
	switch past := m.ledger.read(); {
	case offer.Time.Before(past.Offered):
		m.log.Warn("refused a network that is older than the last one offered", "number", offer.Number)
		return nil
	case offer.Time.Equal(past.Offered) || offer.Basis == past.Adopted:
		return nil // decided before, or another attempt for those that refused
	}
	decision, err := m.site.Offer(network, fmt.Sprintf("the hub's network %d, from %d verdicts at %d gateways", offer.Number, offer.Verdicts, offer.Gateways))
	if err != nil {
		return err
	}
	if decision.Accepted {
		m.log.Info("adopted the hub's network", "number", offer.Number, "because", decision.Reason)
		m.site.Rehearse(&offer.Lessons)
		err = disk.Write(filepath.Join(m.dir, offerFile), sealed)
	} else {
		m.log.Warn("refused the hub's network", "number", offer.Number, "because", decision.Reason)
	}
	return errors.Join(err, m.ledger.update(func(d *dealings) {
		d.Offered, d.Outcome = offer.Time, Outcome{offer.Number, decision.Accepted, decision.Reason}
		if d.Adopted = ""; decision.Accepted {
			d.Adopted = offer.Basis
		}
	}))
}

// recallOffer gives the site the fleet's lessons again after a restart.
func (m *Member) recallOffer() {
	sealed, _ := os.ReadFile(filepath.Join(m.dir, offerFile)) // the next Offer brings them too
	if offer, _, err := OpenOffer(m.Hub, sealed); err == nil {
		m.site.Rehearse(&offer.Lessons)
	}
}

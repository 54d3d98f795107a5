package hub_test

import (
	"crypto/ed25519"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"icsdqn/agent"
	"icsdqn/internal/control"
	"icsdqn/internal/fleet"
	"icsdqn/internal/hub"
	"icsdqn/policy"
)

// onEachNATS runs a test on the embedded server and on a cluster. The function
// that it is given returns what NATS has logged.
func onEachNATS(t *testing.T, test func(t *testing.T, h *testHub, natsLog func() string)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		h := startHub(t, embedded(t), false)
		test(t, h, h.String)
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		h, nodes := startOnCluster(t)
		test(t, h, func() string { return nodes[0].Log() + nodes[1].Log() + nodes[2].Log() })
	})
}

func seal[T any](t *testing.T, key ed25519.PrivateKey, subject string, message T) []byte {
	t.Helper()
	sealed, err := fleet.Seal(key, subject, message)
	must(t, err)
	return sealed
}

func TestTamperedAndWorseNetworksAreRefused(t *testing.T) {
	t.Parallel()
	h := startHub(t, embedded(t), false)
	c := startCell(t, h.enrol("cell"), h.servers())
	store, err := h.JetStream().ObjectStore(t.Context(), fleet.OfferBucket)
	must(t, err)
	offer := func(key ed25519.PrivateKey, number uint64, network *agent.Network) []byte {
		weights, err := network.MarshalBinary()
		must(t, err)
		return seal(t, key, fleet.OfferObject, fleet.Offer{Number: number, Time: time.Unix(int64(number), 0), Basis: string(rune('a' + number)), Network: weights})
	}
	put := func(sealed []byte) {
		_, err := store.PutBytes(t.Context(), fleet.OfferObject, sealed)
		must(t, err)
	}
	inUse := func() uint64 { return c.Steward().Checkpoint().Lineage.Number }
	own, first := model(t).Model.Network, inUse()

	tampered := offer(h.SigningKey(), 1, own)
	tampered[len(tampered)/2] ^= 1
	put(tampered)
	c.logs(`refused a network that is not as the hub signed it.*signature is wrong`)
	h.logs(`a gateway refused a network.*gateway=cell.*signature is wrong`)

	put(offer(c.settings.Fleet.Credential.Key, 1, own))
	c.logs(`(?s)not as the hub signed it.*not as the hub signed it`)

	rehearsal := model(t).Memory.Rehearsal
	settings := agent.DefaultSettings()
	settings.Steps = 100
	blind, _, err := agent.Train(t.Context(), &agent.Experience{Width: rehearsal.Width, States: rehearsal.AppendStates(nil), Attack: make([]bool, len(rehearsal.Rows))}, settings, nil)
	must(t, err)
	put(offer(h.SigningKey(), 2, blind))
	c.logs(`refused the hub's network" number=2 because="it would catch`)
	h.logs(`a gateway refused a network.*number=2 because="it would catch`)
	if inUse() != first {
		t.Fatal("a refused network is in use")
	}

	put(offer(h.SigningKey(), 4, own))
	h.logs(`a gateway adopted a network.*number=4`)
	if inUse() != first+1 {
		t.Error("the adopted network is not in use")
	}
	put(offer(h.SigningKey(), 3, own))
	c.logs(`refused a network that is older.*number=3`)
}

func TestRevokedGatewayIsRefused(t *testing.T) {
	onEachNATS(t, func(t *testing.T, h *testHub, _ func() string) {
		credential := h.enrol("cell")
		c := startCell(t, credential, h.servers())
		give(t, c.api(), c.scout(7))
		h.hasLessons("cell", 1)

		must(t, h.settings.Folder.Revoke("cell"))
		h.sync()
		c.logs(`cut off from the hub.*the credential is refused`)
		h.logs(`refused a revoked gateway" gateway=cell`)
		if f := h.Fleet(t.Context()); len(f.Gateways) > 0 || !slices.Equal(f.Revoked, []string{"cell"}) {
			t.Errorf("the fleet is %+v", f)
		}
		await(t, "the status to tell", func() bool {
			return slices.ContainsFunc(c.Steward().Status().Troubles, func(s string) bool { return strings.Contains(s, "cut off") })
		})
		c.scout(8) // it still protects

		// As through a server that has yet to hear of it.
		subject := fleet.HealthTopic.Subject(credential.ID)
		must(t, fleet.Publish(t.Context(), h.JetStream(), subject, seal(t, credential.Key, subject, fleet.Health{Mode: policy.Enforce})))
		h.logs(`refused a message" as_from=cell topic=health because="the gateway is revoked`)

		c.stop()
		c.settings.Fleet.Credential = h.enrol("cell")
		c.start()
		h.hasLessons("cell", 1)
	})
}

func TestGatewayCannotPoseAsAnother(t *testing.T) {
	onEachNATS(t, func(t *testing.T, h *testHub, natsLog func() string) {
		honest, poser := h.enrol("honest"), h.enrol("poser")
		violations := make(chan error, 16)
		conn, js := h.connect(poser, nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { violations <- err }))
		own, theirs := fleet.HealthTopic.Subject(poser.ID), fleet.HealthTopic.Subject(honest.ID)
		must(t, fleet.Publish(t.Context(), js, own, seal(t, poser.Key, own, fleet.Health{Mode: policy.Enforce})))

		forged := seal(t, poser.Key, theirs, fleet.Health{Mode: policy.Learn})
		denied := func(what string, err error) {
			t.Helper()
			if must(t, err); !errors.Is(<-violations, nats.ErrPermissionViolation) {
				t.Errorf("%s was not denied", what)
			}
		}
		for _, subject := range []string{
			theirs, fleet.OrderTopic.Subject(poser.ID), "$O." + fleet.OfferBucket + ".C.x",
			"$JS.API.CONSUMER.MSG.NEXT." + fleet.OrderStream + "." + honest.ID,
			"$JS.API.STREAM.INFO." + fleet.StateStream, "$JS.API.STREAM.PURGE.OBJ_" + fleet.OfferBucket,
		} {
			denied(subject, conn.Publish(subject, forged))
		}
		for _, subject := range []string{">", theirs, fleet.QuestionTopic.Subject(honest.ID)} {
			_, err := conn.SubscribeSync(subject)
			denied(subject, err)
		}
		await(t, "NATS to log it", func() bool {
			return slices.ContainsFunc(strings.Split(natsLog(), "\n"), func(line string) bool {
				return strings.Contains(line, "Publish Violation") && strings.Contains(line, theirs)
			})
		})

		// As if the servers had let it through.
		must(t, fleet.Publish(t.Context(), h.JetStream(), theirs, forged))
		h.logs(`refused a message" as_from=honest topic=health because="its signature is wrong`)
		h.sees("honest", "nothing", func(g hub.Gateway) bool { return g.Seen.IsZero() })
	})
}

func TestOrderThatIsNotTheHubsIsRefused(t *testing.T) {
	t.Parallel()
	h := startHub(t, embedded(t), false)
	credential, other := h.enrol("cell"), h.enrol("other")
	c := startCell(t, credential, h.servers())
	subject, order := fleet.OrderTopic.Subject(credential.ID), fleet.Order{ID: "forged", Verdict: new(c.scout(7))}
	must(t, fleet.Publish(t.Context(), h.JetStream(), subject, seal(t, other.Key, subject, order)))
	must(t, fleet.Publish(t.Context(), h.JetStream(), subject, seal(t, h.SigningKey(), fleet.OrderTopic.Subject(other.ID), order)))
	c.logs(`(?s)refused an order.*refused an order`)
	if given := c.verdicts(); len(given) > 0 {
		t.Errorf("the gateway has %+v", given)
	}
	if _, err := control.GetStatus.Call(t.Context(), h.api("cell"), control.None{}); err != nil {
		t.Error(err)
	}
}

func TestGatewayTrustsOnlyItsOwnHub(t *testing.T) {
	t.Parallel()
	own, other := startHub(t, embedded(t), false), startHub(t, embedded(t), false)
	startCell(t, own.enrol("cell"), other.servers()).logs(`cut off from the hub.*certificate.*check the hub's address`)
}

package hub

import (
	"context"
	"crypto/ed25519"

	"github.com/nats-io/nats.go/jetstream"
)

func (h *Hub) ServeWithoutLearning(ctx context.Context) {
	defer h.close()
	h.repeat(ctx, "the roster cannot be synced", h.syncRoster)
}

// JetStream has the rights of whoever runs the servers.
func (h *Hub) JetStream() jetstream.JetStream { return h.js }

func (h *Hub) SigningKey() ed25519.PrivateKey { return h.keys.Signing }

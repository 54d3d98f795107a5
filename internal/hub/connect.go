package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"icsdqn/internal/fleet"
)

// refusedSignIns is where servers tell of clients that they have turned away.
const refusedSignIns = "$SYS.SERVER.*.CLIENT.AUTH.ERR"

// connect joins the system account first, and through that gives the servers the fleet's.
func (h *Hub) connect(ctx context.Context) error {
	roster, err := h.readRoster()
	if err != nil {
		return err
	}
	route, err := h.route(roster)
	if err != nil {
		return err
	}
	system, _, badSystem := newUser(h.keys.System, "hub", nil, nil)
	user, _, badUser := newUser(h.keys.Account, "hub", nil, nil)
	if err := errors.Join(badSystem, badUser); err != nil {
		return err
	}
	asSystem := nats.UserJWTAndSeed(system.JWT, system.Seed)
	if file := h.settings.SystemCredential; file != "" {
		asSystem = nats.UserCredentials(file)
	}
	if h.system, err = h.dial(route, asSystem); err != nil {
		return err
	}
	if _, err := h.system.Subscribe(refusedSignIns, h.logRefusedSignIn); err != nil {
		return err
	}
	if err := h.pushAccount(ctx, roster); err != nil {
		return err
	}
	h.conn, err = h.dial(route, nats.UserJWTAndSeed(user.JWT, user.Seed),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { h.log.Warn("cut off from NATS", "error", err) }),
		nats.ReconnectHandler(func(c *nats.Conn) { h.log.Info("connected to NATS again", "server", c.ConnectedUrl()) }),
	)
	return err
}

// route returns how to reach NATS, which it starts unless there is a cluster.
func (h *Hub) route(roster []Enrolment) (nats.Option, error) {
	if cluster := h.settings.Cluster; len(cluster.URLs) > 0 {
		config, err := cluster.TLS(h.keys.Certificate)
		return nats.Secure(config), err
	}
	server, err := startServer(h.keys, roster, h.settings.Folder.path("nats"), h.settings.Listen, h.noisy)
	if err != nil {
		return nil, err
	}
	h.address, h.undo = server.Addr().String(), append(h.undo, server.Shutdown)
	return nats.InProcessServer(server), nil
}

func (h *Hub) dial(options ...nats.Option) (*nats.Conn, error) {
	conn, err := h.settings.Cluster.Connect(append(options, nats.Name(fleet.ServerName),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { h.noisy.Warn("NATS", "says", err) }))...)
	if err != nil {
		return nil, fmt.Errorf("cannot join the cluster (%w); check --nats, --nats-ca, and that each server has what 'icsdqn hub cluster' writes", err)
	}
	h.undo = append(h.undo, conn.Close)
	return conn, nil
}

// logRefusedSignIn names a revoked gateway, which NATS knows only by its key.
func (h *Hub) logRefusedSignIn(message *nats.Msg) {
	var event struct{ Client struct{ Host, JWT string } }
	_ = json.Unmarshal(message.Data, &event) // what is not a JWT is refused below
	claims, err := jwt.DecodeUserClaims(event.Client.JWT)
	if err != nil || claims.Issuer != h.keys.Account.public() {
		return // a stranger, or another account's client, is for the server's own log
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, g := range h.gateways {
		if g.User == claims.Subject && g.revoked() && time.Since(g.refused) > time.Hour { // it keeps trying
			g.refused = time.Now()
			h.noisy.Warn("refused a revoked gateway", "gateway", g.Name, "from", event.Client.Host)
		}
	}
}

// limited returns a log that drops what comes faster than a person could read.
func limited(log *slog.Logger) *slog.Logger {
	return slog.New(limitedHandler{log.Handler(), rate.NewLimiter(2, 200)})
}

type limitedHandler struct {
	slog.Handler
	limit *rate.Limiter
}

func (h limitedHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.Handler.Enabled(ctx, level) && h.limit.Allow()
}

// Package hub is the centre of a fleet: it enrols gateways, gathers what they
// publish, passes verdicts to them, and learns from their shared experience.
//
// It keeps its keys and roster in a Folder and all else in JetStream, which it
// reads again at each start. docs/fleet.md describes the whole.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"icsdqn/internal/control"
	"icsdqn/internal/disk"
	"icsdqn/internal/fleet"
	"icsdqn/internal/pause"
)

// Settings say how a hub runs.
type Settings struct {
	Folder Folder
	// Listen is the address of the embedded NATS server, which runs unless
	// Cluster has URLs.
	Listen  netip.AddrPort
	Cluster fleet.Servers
	// SystemCredential, if not empty, names a NATS .creds file of the system
	// account, for a cluster that has one of its own.
	SystemCredential string
	// Rest is the least time between two trainings.
	Rest time.Duration
	// Period, if not zero, replaces fleet.DefaultPeriod, for a plant in fast motion.
	Period time.Duration
}

// DefaultRest suits a fleet in which verdicts come a few at a time.
const DefaultRest = 5 * time.Minute

// A Hub is a running hub. It is safe for concurrent use.
type Hub struct {
	settings Settings
	started  time.Time
	keys     *keys
	log      *slog.Logger
	// noisy is for what anyone on the network can make it say.
	noisy *slog.Logger
	api   control.Mux
	undo  []func()

	address string
	// conn is in the fleet's account, and system in the servers' own.
	conn, system *nats.Conn
	streams

	// syncing orders the changes of roster, and guards the next two.
	syncing  sync.Mutex
	pushed   pushed
	prepared map[string]bool // by ID, whether it was revoked when NATS was last made to agree

	mu       sync.Mutex
	gateways map[string]*gateway           // by ID, the revoked included
	waiting  map[string]chan fleet.Receipt // by order
	offer    Network
	training bool
}

// Open starts or joins NATS, and reads what it holds. The caller must then call Serve.
func Open(ctx context.Context, s Settings, log *slog.Logger) (*Hub, error) {
	s.Period = cmp.Or(s.Period, fleet.DefaultPeriod)
	h := &Hub{
		settings: s, started: time.Now(), log: log, noisy: limited(log),
		prepared: map[string]bool{}, gateways: map[string]*gateway{}, waiting: map[string]chan fleet.Receipt{},
	}
	h.serveRoutes()
	for _, step := range []func(context.Context) error{h.takeFolder, h.connect, h.openStreams, h.syncRoster, h.recallOffer, h.takeIn, h.listen} {
		if err := step(ctx); err != nil {
			h.close()
			return nil, err
		}
	}
	return h, nil
}

func (h *Hub) takeFolder(context.Context) (err error) {
	folder := h.settings.Folder
	lock, err := disk.Lock(string(folder))
	if errors.Is(err, disk.ErrLocked) {
		return fmt.Errorf("%s is in use by another hub or a gateway; stop that, or name another folder with --data", folder)
	} else if err != nil {
		return folder.unwritable(err)
	}
	h.undo = append(h.undo, func() { _ = lock.Close() })
	h.keys, err = folder.keys(true)
	return err
}

func (h *Hub) listen(context.Context) error {
	socket, err := control.Listen(string(h.settings.Folder), &h.api)
	if err == nil {
		h.undo = append(h.undo, func() { _ = socket.Close() })
	}
	return err
}

// Address returns where gateways reach the embedded server, or "" on a cluster.
func (h *Hub) Address() string { return h.address }

// Healthy reports whether the hub is connected to NATS.
func (h *Hub) Healthy() bool { return h.conn.IsConnected() }

// Serve works until ctx ends, and then releases everything.
func (h *Hub) Serve(ctx context.Context) {
	defer h.close()
	var background sync.WaitGroup
	background.Go(func() { h.repeat(ctx, "NATS may not know of the latest enrolments and revocations", h.syncRoster) })
	background.Go(func() { h.repeat(ctx, "the hub cannot learn", h.learnIfDue()) })
	background.Wait()
}

// repeat does something once in each period, and logs each new way in which it fails.
func (h *Hub) repeat(ctx context.Context, failure string, do func(context.Context) error) {
	var last string
	for pause.For(ctx, h.settings.Period) {
		err := do(ctx)
		if now := fmt.Sprint(err); now != last && ctx.Err() == nil {
			if last = now; err != nil {
				h.log.Warn(failure, "error", err)
			}
		}
	}
}

func (h *Hub) close() {
	for _, undo := range slices.Backward(h.undo) {
		undo()
	}
}

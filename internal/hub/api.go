package hub

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"icsdqn/internal/alerts"
	"icsdqn/internal/control"
	"icsdqn/internal/fleet"
)

// The routes of a hub's control socket.
var (
	GetFleet   = control.Read[control.None, Fleet]("/fleet")
	ListAlerts = control.Read[control.Page, control.List[Alert]]("/fleet/alerts")
	// SyncRoster is answered once NATS agrees with the Folder's roster.
	SyncRoster = control.Change[control.None, control.None]("/fleet/sync")
)

// A Fleet is the gateways that are enrolled, by name, and the hub's own state.
type Fleet struct {
	Gateways []Gateway `json:"gateways"`
	Revoked  []string  `json:"revoked,omitempty"`
	Network  Network   `json:"network"`
	Training bool      `json:"training"`
	// Connected is whether the hub reaches NATS.
	Connected bool `json:"connected"`
}

// A Gateway is what one last said of itself.
type Gateway struct {
	Name string `json:"name"`
	// Seen is zero until it has reported. Silent is set once that is long ago.
	Seen       time.Time     `json:"seen,omitzero"`
	Silent     bool          `json:"silent"`
	Health     fleet.Health  `json:"health,omitzero"`
	OpenAlerts alerts.Totals `json:"open_alerts"`
	// Lessons is how many of its verdicts the hub learns from.
	Lessons int `json:"lessons"`
	// Orders is how many wait for it, and Refusals tells of the latest that it refused.
	Orders   uint64    `json:"orders"`
	Refusals []Refusal `json:"refusals,omitempty"`
}

// A Refusal is why a verdict that had to wait was not taken.
type Refusal struct {
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
}

// An Alert is an open group at some gateway.
type Alert struct {
	Gateway string `json:"gateway"`
	// Silent is set if that has not reported of late.
	Silent bool `json:"silent"`
	alerts.Group
}

func (h *Hub) serveRoutes() {
	GetFleet.Serve(&h.api, func(ctx context.Context, _ control.None) (Fleet, error) { return h.Fleet(ctx), nil })
	ListAlerts.Serve(&h.api, func(_ context.Context, page control.Page) (control.List[Alert], error) { return h.Alerts(page), nil })
	SyncRoster.Serve(&h.api, func(ctx context.Context, none control.None) (control.None, error) { return none, h.syncRoster(ctx) })
}

// standing returns the gateways that are not revoked, by name.
func (h *Hub) standing() (gateways []gateway) {
	h.mu.Lock()
	for _, g := range h.gateways {
		if !g.revoked() {
			gateways = append(gateways, *g)
		}
	}
	h.mu.Unlock()
	slices.SortFunc(gateways, func(a, b gateway) int { return strings.Compare(a.Name, b.Name) })
	return gateways
}

// silent reports whether a gateway has missed several reports.
func (h *Hub) silent(seen time.Time) bool {
	return time.Since(seen) > max(4*h.settings.Period, time.Second)
}

// Fleet returns the state of every gateway.
func (h *Hub) Fleet(ctx context.Context) Fleet {
	f, waiting := Fleet{Gateways: []Gateway{}, Connected: h.Healthy()}, h.waitingOrders(ctx)
	for _, g := range h.standing() {
		f.Gateways = append(f.Gateways, Gateway{
			Name: g.Name, Seen: g.seen, Silent: h.silent(g.seen), Health: g.health, OpenAlerts: g.alerts.Total,
			Lessons: len(g.lessons), Orders: waiting[fleet.OrderTopic.Subject(g.ID)],
			Refusals: slices.DeleteFunc(slices.Clone(g.refusals), func(r Refusal) bool { return time.Since(r.Time) > refusalAge }),
		})
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	f.Network, f.Training = h.offer, h.training
	for _, g := range h.gateways {
		if g.revoked() {
			f.Revoked = append(f.Revoked, g.Name)
		}
	}
	slices.Sort(f.Revoked)
	return f
}

// waitingOrders counts them by subject. It is nil while NATS does not answer.
func (h *Hub) waitingOrders(ctx context.Context) map[string]uint64 {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	// A handle of its own, since Info writes to the one that it is called on.
	stream, err := h.js.Stream(ctx, fleet.OrderStream)
	if err != nil {
		return nil
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(fleet.OrderTopic.Subject("*")))
	if err != nil {
		return nil
	}
	return info.State.Subjects
}

// Alerts returns a page of the open groups of all gateways, the latest first.
func (h *Hub) Alerts(page control.Page) control.List[Alert] {
	type place struct {
		gateway string
		silent  bool
		*alerts.Group
	}
	var all []place
	for _, g := range h.standing() {
		for i := range g.alerts.Groups {
			all = append(all, place{g.Name, h.silent(g.seen), &g.alerts.Groups[i]})
		}
	}
	slices.SortFunc(all, func(a, b place) int {
		return cmp.Or(b.Last.Compare(a.Last), strings.Compare(a.gateway, b.gateway), cmp.Compare(b.ID, a.ID))
	})
	list := control.List[Alert]{Items: []Alert{}, Total: len(all)}
	for _, p := range control.Paged(all, page).Items {
		list.Items = append(list.Items, Alert{p.gateway, p.silent, *p.Group})
	}
	return list
}

package hub_test

import (
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"icsdqn/internal/access"
	"icsdqn/internal/console"
	"icsdqn/internal/control"
	"icsdqn/internal/fleet"
	"icsdqn/internal/hub"
	"icsdqn/internal/hub/hubtest"
	"icsdqn/internal/testenv"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
)

func TestAlertsGoUpAndVerdictsComeDown(t *testing.T) {
	t.Parallel()
	h := startHub(t, embedded(t), false)
	c := startCell(t, h.enrol("cell"), h.servers())
	c.scout(7)
	h.sees("cell", "the alert", func(g hub.Gateway) bool {
		return g.OpenAlerts.Groups == 1 && g.Health.Blocked == 1 && g.Health.Mode == policy.Enforce
	})

	request := control.VerdictRequest{Label: verdicts.Attack, Selection: verdicts.Selection{Group: h.Alerts(control.Page{}).Items[0].ID}}
	give(t, h.api("cell"), request)
	h.sees("cell", "the verdict's effect", func(g hub.Gateway) bool { return g.OpenAlerts.Groups == 0 && g.Lessons == 1 })
	given := c.verdicts()
	if len(given) != 1 || given[0].User != "ann at the hub" {
		t.Fatalf("the gateway has %+v", given)
	}

	ctx := control.WithUser(t.Context(), "ann")
	_, _ = control.GiveVerdict.Call(ctx, h.api("cell"), request) // refused now, or later on a slow machine
	c.logs(`refused a verdict from the hub.*has verdict 1 already`)
	if _, err := control.SetMode.Call(ctx, h.api("cell"), control.ModeChange{Mode: policy.Monitor}); err == nil || c.Steward().Mode() != policy.Enforce {
		t.Error("the hub changed a gateway's mode")
	}

	_, err := control.WithdrawVerdict.Call(ctx, h.api("cell"), control.ID{ID: 1})
	must(t, err)
	h.hasLessons("cell", 0)
	_, err = control.ReinstateVerdict.Call(ctx, c.api(), control.ID{ID: 1})
	must(t, err)
	h.hasLessons("cell", 1)
}

func TestHubGetsEverythingBack(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	h := startHub(t, embedded(t), false)
	c := startCell(t, h.enrol("cell"), h.servers())
	give(t, c.api(), c.scout(7))
	h.hasLessons("cell", 1)
	waiting := c.scout(8)
	c.stop()
	h.sees("cell", "silence", func(g hub.Gateway) bool { return g.Silent })
	if !give(t, h.api("cell"), waiting).Pending {
		t.Error("a verdict for a gateway that is down is not pending")
	}
	h.stop()

	h = startHub(t, h.settings, false)
	if g := h.Fleet(t.Context()).Gateways[0]; g.Lessons != 1 || g.Seen.IsZero() {
		t.Errorf("after a restart the hub has %+v", g)
	}
	c.settings.Fleet.Servers = h.servers()
	c.start()
	h.hasLessons("cell", 2)
	c.stop()
	h.stop()

	// As after a move to a cluster, or a restore of the keys and the roster alone.
	must(t, os.RemoveAll(filepath.Join(string(h.settings.Folder), "nats")))
	h = startHub(t, h.settings, false)
	c.settings.Fleet.Servers = h.servers()
	c.start()
	h.hasLessons("cell", 2)
}

func TestHubLearnsAndUnlearns(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	h := startHub(t, embedded(t), true)
	c := startCell(t, h.enrol("cell"), h.servers())
	give(t, c.api(), c.scout(7))
	h.logs(`offered a network" number=1 gateways=1 verdicts=1`)
	h.logs(`a gateway (adopted|refused) a network`)
	_, err := control.WithdrawVerdict.Call(control.WithUser(t.Context(), "ann"), c.api(), control.ID{ID: 1})
	must(t, err)
	h.logs(`offered a network" number=\d gateways=1 verdicts=0`)
}

func TestConsole(t *testing.T) {
	t.Parallel()
	h := startHub(t, embedded(t), false)
	link := hubtest.NewLink(t, h.Address())
	c := startCell(t, h.enrol("cell"), fleet.Servers{URLs: link.Addresses})
	h.enrol("spare")
	dir := string(h.settings.Folder)
	server, err := access.Listen(access.Settings{Listen: netip.MustParseAddrPort("127.0.0.1:0")}, dir, h.logger())
	must(t, err)
	defer server.Close()
	console.Serve(server, h.Pages(), h.Healthy)
	accounts, err := access.Keys{Dir: dir}.Accounts()
	must(t, err)
	keys := map[access.Role]string{}
	for _, a := range accounts {
		keys[a.Role] = a.Key
	}
	visit := func(role access.Role, method, path string, wantStatus int, wantText string) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), method, server.URL()+path, nil)
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+keys[role])
		response, err := http.DefaultTransport.RoundTrip(request)
		must(t, err)
		defer response.Body.Close()
		if page, _ := io.ReadAll(response.Body); response.StatusCode != wantStatus || !strings.Contains(string(page), wantText) {
			t.Errorf("%s: %s, without %q: %s", path, response.Status, wantText, page)
		}
	}

	c.scout(7)
	h.sees("cell", "the alert", func(g hub.Gateway) bool { return g.OpenAlerts.Groups == 1 })
	alert := h.Alerts(control.Page{}).Items[0]
	for path, text := range map[string]string{
		"/": "never seen", "/alerts": "/gateways/cell/alert?id=1", "/gateways/cell/": "Blocks what it flags", "/gateways/cell/alert?id=1": alert.Signature,
	} {
		visit(access.Viewer, http.MethodGet, path, http.StatusOK, text)
	}
	visit(access.Viewer, http.MethodGet, "/gateways/nobody/", http.StatusNotFound, "No gateway is enrolled")

	link.Set(hubtest.Down)
	h.sees("cell", "silence", func(g hub.Gateway) bool { return g.Silent })
	visit(access.Viewer, http.MethodGet, "/gateways/cell/", http.StatusGatewayTimeout, "does not answer")
	visit(access.Operator, http.MethodGet, "/alerts", http.StatusOK, "a verdict will wait")
	form := "/verdict?" + url.Values{"gateway": {"cell"}, "group": {"1"}, "label": {"attack"}, "last": {alert.Last.Format(time.RFC3339Nano)}}.Encode()
	visit(access.Viewer, http.MethodPost, form, http.StatusForbidden, "viewer")
	visit(access.Operator, http.MethodPost, form, http.StatusSeeOther, "")
	visit(access.Operator, http.MethodPost, form, http.StatusSeeOther, "")
	link.Set(hubtest.Up)
	h.sees("cell", "the second verdict refused", func(g hub.Gateway) bool { return g.Lessons == 1 && len(g.Refusals) == 1 })
	visit(access.Viewer, http.MethodGet, "/", http.StatusOK, "has verdict 1 already")
}

func TestRootLeavesTheRosterToTheHubsUser(t *testing.T) {
	testenv.Root(t)
	const service = 4321
	dir := t.TempDir()
	must(t, os.Chown(dir, service, service))
	must(t, hub.Folder(dir).WriteCluster(t.TempDir()))
	must(t, hub.Folder(dir).Enrol("cell", func(*fleet.Credential) error { return nil }))
	for _, name := range []string{"keys.json", "gateways.json"} {
		info, err := os.Stat(filepath.Join(dir, name))
		if must(t, err); info.Sys().(*syscall.Stat_t).Uid != service {
			t.Errorf("%s is not the hub's to read", name)
		}
	}
}

package console

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"icsdqn/internal/access"
	"icsdqn/internal/control"
)

// hostile is markup, a formula and a terminal's command in one.
const hostile = `=1+1;@cmd "><evil onerror='x'></svg></pre><script>alert(1)</script>{{.}}` + "\x1b[2J"

// fill sets every string in v to hostile, and all else to something.
func fill(v reflect.Value, clock *time.Time) {
	if !v.CanSet() && v.Kind() != reflect.Struct {
		return
	}
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		*clock = clock.Add(time.Second)
		v.Set(reflect.ValueOf(*clock))
	case v.Type() == reflect.TypeFor[netip.Addr]():
		v.Set(reflect.ValueOf(netip.MustParseAddr("fe80::1").WithZone(hostile)))
	case v.Kind() == reflect.String:
		v.SetString(hostile)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt(), v.CanUint(), v.CanFloat():
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), clock)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 3, 3))
		for i := range v.Len() {
			fill(v.Index(i), clock)
		}
	case v.Kind() == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, clock)
		fill(value, clock)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), clock)
		}
	}
}

// A fakeGateway answers every route with hostile text, and counts what it is asked.
type fakeGateway struct {
	control.Mux
	reads, changes atomic.Int64
	user           atomic.Value
}

func (g *fakeGateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		g.reads.Add(1)
	} else {
		g.changes.Add(1)
		g.user.Store(control.User(r.Context()))
	}
	g.Mux.ServeHTTP(w, r)
}

func answer[In, Out any](g *fakeGateway, route control.Route[In, Out], adjust ...func(*Out)) {
	route.Serve(&g.Mux, func(context.Context, In) (out Out, _ error) {
		fill(reflect.ValueOf(&out).Elem(), new(time.Now()))
		for _, change := range adjust {
			change(&out)
		}
		return out, nil
	})
}

func newFakeGateway(alert func(*control.AlertDetail)) *fakeGateway {
	g := new(fakeGateway)
	answer(g, control.GetStatus)
	answer(g, control.GetActivity)
	answer(g, control.GetArm)
	answer(g, control.GetAlert, alert)
	answer(g, control.GetTraining)
	answer(g, control.GetRehearsal)
	answer(g, control.GetProposal)
	answer(g, control.ListAlerts)
	answer(g, control.ListAudit)
	answer(g, control.ListCheckpoints)
	answer(g, control.ListDecisions)
	answer(g, control.ListVerdicts)
	answer(g, control.PreviewVerdict)
	answer(g, control.GiveVerdict)
	answer(g, control.WithdrawVerdict)
	answer(g, control.ReinstateVerdict)
	answer(g, control.Release)
	answer(g, control.Approve)
	answer(g, control.RollBack)
	answer(g, control.PinCheckpoint)
	answer(g, control.SetMode)
	answer(g, control.OpenWindow)
	answer(g, control.CloseWindow)
	return g
}

// A testConsole has a gateway's pages under a prefix, as a hub has them.
type testConsole struct {
	*testing.T
	url, operator, viewer string
	healthy               atomic.Bool
}

const prefix = "/gateways/north"

func startConsole(t *testing.T, gateway http.Handler) *testConsole {
	t.Helper()
	keys := access.Keys{Dir: t.TempDir()}
	server, err := access.Listen(access.Settings{Listen: netip.MustParseAddrPort("127.0.0.1:0")}, keys.Dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	c := &testConsole{T: t, url: server.URL()}
	Serve(server, http.StripPrefix(prefix, Pages(control.Direct(gateway), Site{Name: hostile})), c.healthy.Load)
	accounts, err := keys.Accounts()
	if err != nil {
		t.Fatal(err)
	}
	c.operator, c.viewer = accounts[0].Key, accounts[1].Key
	return c
}

type reply struct {
	status int
	header http.Header
	body   string
}

// do follows no redirect. The key may be empty.
func (c *testConsole) do(key, method, path, form string) reply {
	c.Helper()
	request, err := http.NewRequestWithContext(c.Context(), method, c.url+path, strings.NewReader(form))
	if err != nil {
		c.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		c.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		c.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, string(body)}
}

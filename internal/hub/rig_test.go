package hub_test

import (
	"bytes"
	"context"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/simonvetter/modbus"

	"icsdqn/checkpoints"
	"icsdqn/internal/config"
	"icsdqn/internal/control"
	"icsdqn/internal/events"
	"icsdqn/internal/fleet"
	"icsdqn/internal/gateway"
	"icsdqn/internal/hub"
	"icsdqn/internal/hub/hubtest"
	"icsdqn/internal/learner"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
	"icsdqn/record"
)

const period = 100 * time.Millisecond

var must, await = testenv.Must, testenv.Await

func TestMain(m *testing.M) {
	hubtest.ServeIfNode()
	os.Exit(m.Run())
}

var trained = sync.OnceValues(func() (*learner.Result, error) {
	loopback := netip.MustParseAddrPort("127.0.0.1:502")
	var w record.Window
	for r := range (sim.GasTraffic{Seed: 1, Master: loopback, Device: loopback, Start: time.Unix(1e9, 0), Period: 5 * time.Millisecond, Cycles: 1000}).Records() {
		w.Append(r, record.Normal)
	}
	s := learner.DefaultSettings().Frugal()
	s.Agent.Steps = 1000
	return learner.Train(context.Background(), []record.Window{w}, s, nil)
})

func model(t *testing.T) *learner.Result {
	t.Helper()
	result, err := trained()
	must(t, err)
	return result
}

// A journal keeps a log, and shows it if the test fails.
type journal struct {
	t    *testing.T
	mu   sync.Mutex
	text bytes.Buffer
}

func newJournal(t *testing.T, name string) *journal {
	j := &journal{t: t}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s logged:\n%s", name, j.String())
		}
	})
	return j
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func (j *journal) logger() *slog.Logger { return slog.New(slog.NewTextHandler(j, nil)) }

func (j *journal) logs(pattern string) {
	j.t.Helper()
	wanted := regexp.MustCompile(pattern)
	await(j.t, "the log to match "+pattern, func() bool { return wanted.MatchString(j.String()) })
}

// background runs serve until the test ends, or stop is called.
func background(t *testing.T, serve func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { serve(ctx) })
	stop = func() { cancel(); serving.Wait() }
	t.Cleanup(stop)
	return stop
}

type testHub struct {
	*hub.Hub
	*journal
	settings hub.Settings
	stop     func()
}

// embedded returns the settings of a hub with its own server.
func embedded(t *testing.T) hub.Settings {
	return hub.Settings{Folder: hub.Folder(t.TempDir()), Listen: netip.MustParseAddrPort("127.0.0.1:0"), Period: period}
}

// startHub starts a hub that trains only if it is to learn, since that takes seconds.
func startHub(t *testing.T, s hub.Settings, learn bool) *testHub {
	t.Helper()
	h := &testHub{journal: newJournal(t, "the hub"), settings: s}
	var err error
	h.Hub, err = hub.Open(t.Context(), s, h.logger())
	must(t, err)
	if learn {
		h.stop = background(t, h.Serve)
	} else {
		h.stop = background(t, h.ServeWithoutLearning)
	}
	return h
}

func (h *testHub) servers() fleet.Servers {
	if h.Address() != "" {
		return fleet.Servers{URLs: []string{h.Address()}}
	}
	return h.settings.Cluster
}

func (h *testHub) sync() {
	h.t.Helper()
	_, err := hub.SyncRoster.Call(h.t.Context(), control.NewClient(string(h.settings.Folder), "ann"), control.None{})
	must(h.t, err)
}

func (h *testHub) enrol(name string) (credential *fleet.Credential) {
	h.t.Helper()
	must(h.t, h.settings.Folder.Enrol(name, func(c *fleet.Credential) error { credential = c; return nil }))
	h.sync()
	return credential
}

// sees waits until the hub's view of a gateway is as wanted.
func (h *testHub) sees(name, what string, wanted func(hub.Gateway) bool) {
	h.t.Helper()
	await(h.t, "the hub to see "+what, func() bool {
		for _, g := range h.Fleet(h.t.Context()).Gateways {
			if g.Name == name {
				return wanted(g)
			}
		}
		return false
	})
}

func (h *testHub) hasLessons(name string, n int) {
	h.t.Helper()
	h.sees(name, "its lessons", func(g hub.Gateway) bool { return g.Lessons == n })
}

func (h *testHub) api(name string) *control.Client {
	h.t.Helper()
	api, err := h.Gateway(name)
	must(h.t, err)
	return api
}

// connect is a bare client with a gateway's credential.
func (h *testHub) connect(c *fleet.Credential, options ...nats.Option) (*nats.Conn, jetstream.JetStream) {
	h.t.Helper()
	config, err := h.servers().TLS(c.Certificate)
	must(h.t, err)
	conn, err := h.servers().Connect(append(options, nats.Secure(config), nats.UserJWTAndSeed(c.JWT, c.Seed), nats.CustomInboxPrefix("_INBOX_"+c.ID))...)
	must(h.t, err)
	h.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	must(h.t, err)
	return conn, js
}

// A cell is a real gateway, enforcing, between a master and a device.
type cell struct {
	*gateway.Gateway
	*journal
	settings config.Config
	master   *sim.GasMaster
	stop     func()
}

func startCell(t *testing.T, c *fleet.Credential, servers fleet.Servers) *cell {
	t.Helper()
	device, err := sim.StartGasDevice(1)
	must(t, err)
	t.Cleanup(func() { _ = device.Close() })
	settings, err := config.OneDevice(policy.Enforce, "127.0.0.1:0", device.Addr)
	must(t, err)
	settings.Data, settings.Model = t.TempDir(), filepath.Join(t.TempDir(), "model")
	settings.Fleet = &fleet.Settings{Servers: servers, Credential: c, Period: period}
	m := model(t)
	must(t, checkpoints.Save(settings.Model, &checkpoints.Checkpoint{Model: m.Model, Training: m.Training, Memory: m.Memory}))
	g := &cell{journal: newJournal(t, c.Name), settings: settings}
	g.start()
	return g
}

func (c *cell) start() {
	c.t.Helper()
	g, err := gateway.Open(gateway.Config{Config: c.settings, Log: c.logger(), Alerts: func([]events.Event) error { return nil }})
	must(c.t, err)
	c.Gateway, c.stop = g, background(c.t, func(ctx context.Context) {
		if err := g.Serve(ctx); err != nil {
			c.t.Error(err)
		}
	})
	master, err := sim.DialGas(g.Addr(), 1)
	must(c.t, err)
	c.master = master
	c.t.Cleanup(func() { _ = master.Close() })
}

func (c *cell) api() *control.Client { return control.Direct(c.Handler()) }

// scout sends a read that the gateway must block, and returns the verdict that
// it was an attack. That is on a time range, so the gateway would take it twice.
func (c *cell) scout(address uint16) control.VerdictRequest {
	c.t.Helper()
	v := control.VerdictRequest{Label: verdicts.Attack, Selection: verdicts.Selection{From: time.Now(), Address: new(uint32(address))}}
	blocked := c.Counts().Blocked
	if _, err := c.master.ReadRegisters(address, 1, modbus.HOLDING_REGISTER); err == nil || c.Counts().Blocked != blocked+1 {
		c.t.Fatalf("a read of %d was not blocked: %v", address, err)
	}
	v.To = time.Now()
	return v
}

func (c *cell) verdicts() []control.Verdict {
	c.t.Helper()
	list, err := control.ListVerdicts.Call(c.t.Context(), c.api(), control.Page{Limit: 1000})
	must(c.t, err)
	return list.Items
}

func give(t *testing.T, api *control.Client, v control.VerdictRequest) control.Outcome {
	t.Helper()
	outcome, err := control.GiveVerdict.Call(control.WithUser(t.Context(), "ann"), api, v)
	must(t, err)
	return outcome
}

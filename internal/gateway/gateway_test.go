package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"icsdqn/checkpoints"
	"icsdqn/internal/config"
	"icsdqn/internal/events"
	"icsdqn/internal/learner"
	"icsdqn/internal/sim"
	"icsdqn/internal/steward"
	"icsdqn/internal/testenv"
	"icsdqn/policy"
	"icsdqn/record"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var must = testenv.Must

// gasBaseline is the pipeline at another address, polled as fast as these tests poll it.
func gasBaseline() []record.Window {
	var w record.Window
	for r := range (sim.GasTraffic{
		Seed: 1, Cycles: 1500, Start: time.Unix(1e9, 0), Period: 100 * time.Microsecond,
		Master: netip.MustParseAddrPort("127.0.0.1:40000"), Device: netip.MustParseAddrPort("192.0.2.10:502"),
	}).Records() {
		w.Append(r, record.Normal)
	}
	return []record.Window{w}
}

var trained = sync.OnceValues(func() (*learner.Result, error) {
	return learner.Train(context.Background(), gasBaseline(), learner.DefaultSettings(), nil)
})

func trainedFile(t *testing.T) string {
	t.Helper()
	result, err := trained()
	must(t, err)
	path := filepath.Join(t.TempDir(), "gas.ckpt")
	must(t, checkpoints.Save(path, &checkpoints.Checkpoint{Model: result.Model, Training: result.Training, Memory: result.Memory}))
	return path
}

// logLines hands each line of a log to a test.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

// A site is a master, a gateway and a device.
type site struct {
	*Gateway
	device *sim.GasDevice
	master *sim.GasMaster
	lines  logLines
	stop   func() error
	alerts []events.Event // read it after stop
}

// A setup is what the tests vary. Device is the simulated one if empty.
type setup struct {
	Mode                policy.Mode
	Data, Model, Device string
	Alerts              events.Sink
}

func startSite(t *testing.T, c setup) *site {
	t.Helper()
	s := &site{lines: make(logLines, 100)}
	var err error
	s.device, err = sim.StartGasDevice(2)
	must(t, err)
	t.Cleanup(func() { must(t, s.device.Close()) })
	if c.Device == "" {
		c.Device = s.device.Addr
	}
	if c.Alerts == nil {
		c.Alerts = func(batch []events.Event) error { s.alerts = append(s.alerts, batch...); return nil }
	}
	settings, err := config.OneDevice(c.Mode, "127.0.0.1:0", c.Device)
	must(t, err)
	settings.Data, settings.Model = cmp.Or(c.Data, t.TempDir()), c.Model
	s.Gateway, err = Open(Config{Config: settings, Alerts: c.Alerts, Log: slog.New(slog.NewTextHandler(s.lines, nil))})
	must(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- s.Serve(ctx) }()
	s.stop = sync.OnceValue(func() error { cancel(); return <-served })
	t.Cleanup(func() { _ = s.stop() })
	s.master, err = sim.DialGas(s.Addr(), 2)
	must(t, err)
	t.Cleanup(func() { must(t, s.master.Close()) })
	return s
}

func (s *site) cycles(t *testing.T, n int) {
	t.Helper()
	for range n {
		_, err := s.master.Poll()
		must(t, errors.Join(err, s.master.Command()))
	}
}

// attackArrives sends a wild setpoint, and asks the device.
func (s *site) attackArrives(t *testing.T) bool {
	t.Helper()
	s.device.TakeLog()
	err := s.master.Tamper(sim.GasSetpoint, 5000)
	arrived := len(s.device.TakeLog()) > 0
	if arrived != (err == nil) {
		t.Errorf("arrived is %v, but the master was told %v", arrived, err)
	}
	return arrived
}

func (s *site) awaitLog(t *testing.T, text string) {
	t.Helper()
	for giveUp := time.After(2 * time.Minute); ; {
		select {
		case line := <-s.lines:
			if strings.Contains(line, text) {
				return
			}
		case <-giveUp:
			t.Fatalf("the log never said %q", text)
		}
	}
}

func TestEnforceBlocksBothWaysAndKeepsTheConnection(t *testing.T) {
	path := trainedFile(t)
	s := startSite(t, setup{Mode: policy.Enforce, Model: path})
	s.cycles(t, 50)
	if s.attackArrives(t) {
		t.Error("the attack arrived")
	}
	s.cycles(t, 50)
	s.device.Forge(9000)
	if pressure, err := s.master.Poll(); err == nil {
		t.Errorf("the master read %d", pressure)
	}
	s.cycles(t, 50)
	must(t, s.stop())
	if want := (Counts{Messages: 603, Flagged: 2, Blocked: 2}); s.Counts() != want || len(s.alerts) != 2 {
		t.Fatalf("counts %+v and %d alerts, want %+v", s.Counts(), len(s.alerts), want)
	}
	if write, reading := s.alerts[0].Record, s.alerts[1].Record; write.Values[1] != 5000 || reading.Values[0] != 9000 {
		t.Errorf("the alerts hold %v and %v", write.Values, reading.Values)
	}
}

func TestSwitchBetweenMessages(t *testing.T) {
	path := trainedFile(t)
	s := startSite(t, setup{Mode: policy.Monitor, Model: path})
	if !s.attackArrives(t) || s.Counts().Flagged == 0 || s.Counts().Blocked > 0 {
		t.Errorf("monitor must report and forward, but counts %+v", s.Counts())
	}
	must(t, s.steward.SetMode(t.Context(), policy.Enforce, nil))
	if s.attackArrives(t) {
		t.Error("the attack arrived in enforce mode")
	}
}

func TestSwitchUnderTraffic(t *testing.T) {
	s := startSite(t, setup{Mode: policy.Monitor, Model: trainedFile(t)})
	var switching sync.WaitGroup
	switching.Go(func() {
		for range 50 {
			if err := errors.Join(s.steward.SetMode(t.Context(), policy.Enforce, nil), s.steward.SetMode(t.Context(), policy.Monitor, nil)); err != nil {
				t.Error(err)
			}
		}
	})
	s.cycles(t, 200)
	switching.Wait()
	must(t, s.stop())
	if got := s.Counts().Messages; got != 800 {
		t.Errorf("%d messages, want 800", got)
	}
}

func TestStuckAlertReaderDoesNotHoldUpForwarding(t *testing.T) {
	path := trainedFile(t)
	unstick := make(chan struct{})
	s := startSite(t, setup{Mode: policy.Enforce, Model: path, Alerts: func([]events.Event) error { <-unstick; return nil }})
	for i := 0; i < 50_000 && s.Gateway.alerts.Dropped() == 0; i++ {
		if s.attackArrives(t) {
			t.Fatalf("attack %d arrived", i)
		}
	}
	close(unstick)
	must(t, s.stop())
	s.awaitLog(t, "alerts were dropped")
}

func TestLearnsAcrossRestarts(t *testing.T) {
	c := setup{Mode: policy.Learn, Data: t.TempDir(), Model: filepath.Join(t.TempDir(), "copy.ckpt")}
	first := startSite(t, c)
	first.cycles(t, 200)
	must(t, first.stop())
	must(t, os.Remove(c.Model))

	// With no new traffic, this checkpoint can only come from the stored pool.
	must(t, startSite(t, c).stop())
	checkpoint, err := checkpoints.LoadWithModel(c.Model)
	must(t, err)
	if checkpoint.Training.Normal != 800 {
		t.Errorf("trained on %d records, want 800", checkpoint.Training.Normal)
	}
}

func TestLearnSparesAModelPutThereMeanwhile(t *testing.T) {
	theirs := trainedFile(t)
	data := t.TempDir()
	s := startSite(t, setup{Mode: policy.Learn, Data: data})
	s.cycles(t, 200)
	must(t, os.Rename(theirs, filepath.Join(data, steward.LearnedFile)))
	if err := s.stop(); err == nil || !strings.Contains(err.Error(), "will not overwrite") {
		t.Errorf("stopping gave %v", err)
	}
	if kept, err := checkpoints.Load(filepath.Join(data, steward.LearnedFile)); err != nil || kept.Pool != "" {
		t.Errorf("their model was replaced: %v", err)
	}
}

func TestUnreachableDeviceAndNoTraffic(t *testing.T) {
	s := startSite(t, setup{Mode: policy.Learn, Data: t.TempDir(), Device: testenv.FreeAddresses(t, 1)[0]})
	s.awaitLog(t, "the device is unreachable")
	must(t, s.stop())
	s.awaitLog(t, "no traffic has been recorded")
}

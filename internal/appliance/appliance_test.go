package appliance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"icsdqn/checkpoints"
	"icsdqn/internal/access"
	"icsdqn/internal/config"
	"icsdqn/internal/control"
	"icsdqn/internal/gateway"
	"icsdqn/internal/learner"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/modbus"
	"icsdqn/policy"
	"icsdqn/record"
)

var must = testenv.Must

var trained = sync.OnceValues(func() (*learner.Result, error) {
	var w record.Window
	loopback := netip.MustParseAddrPort("127.0.0.1:502")
	for r := range (sim.GasTraffic{Seed: 1, Cycles: 300, Start: time.Unix(1e9, 0), Period: 100 * time.Microsecond, Master: loopback, Device: loopback}).Records() {
		w.Append(r, record.Normal)
	}
	settings := learner.DefaultSettings()
	settings.Agent.Steps = 300
	return learner.Train(context.Background(), []record.Window{w}, settings, nil)
})

type site struct {
	*testing.T
	*Appliance
	data, key string
	device    *sim.GasDevice
	stop      func() error
}

// start runs an appliance with a console. Its device has a hostile name.
func start(t *testing.T, mode policy.Mode, stream io.Writer) *site {
	t.Helper()
	s := &site{T: t, data: t.TempDir()}
	var err error
	s.device, err = sim.StartGasDevice(1)
	must(t, err)
	t.Cleanup(func() { _ = s.device.Close() })
	c, err := config.OneDevice(mode, "127.0.0.1:0", s.device.Addr)
	must(t, err)
	c.Data, c.Console.Listen, c.Modbus.Devices[0].Name = s.data, netip.MustParseAddrPort("127.0.0.1:0"), "a\"} 1\n<b>"
	if mode != policy.Learn {
		result, err := trained()
		must(t, err)
		c.Model = filepath.Join(t.TempDir(), "gas.ckpt")
		must(t, checkpoints.Save(c.Model, &checkpoints.Checkpoint{Model: result.Model, Training: result.Training}))
	}
	s.Appliance, err = Open(gateway.Config{Config: c, Log: slog.New(slog.DiscardHandler)}, stream)
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- s.Serve(ctx) }()
	s.stop = sync.OnceValue(func() error { cancel(); return <-served })
	t.Cleanup(func() { must(t, s.stop()) })
	accounts, err := access.Keys{Dir: s.data}.Accounts()
	must(t, err)
	s.key = accounts[1].Key
	return s
}

func (s *site) get(path, key string) (status int, body string) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, s.Console.URL()+path, nil)
	must(s.T, err)
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(request)
	must(s.T, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(s.T, err)
	return response.StatusCode, string(text)
}

func (s *site) shows(path string, patterns ...string) string {
	s.Helper()
	status, body := s.get(path, s.key)
	for _, pattern := range patterns {
		if status != http.StatusOK || !regexp.MustCompile("(?m)"+pattern).MatchString(body) {
			s.Errorf("%s answered %d without %s:\n%.3000s", path, status, pattern, body)
		}
	}
	return body
}

// flood sets coils that were never learned, and waits for the replies.
func (s *site) flood(requests, coils int) {
	s.Helper()
	conn, err := net.Dial("tcp", s.Addr())
	must(s.T, err)
	defer conn.Close()
	const batch = 100
	for sent := 0; sent < requests; {
		var frames []byte
		for ; len(frames) < batch*12; sent++ {
			frames = modbus.AppendFrame(frames, uint16(sent), sim.GasUnit, []byte{modbus.WriteCoil, byte(sent % coils >> 8), byte(sent % coils), 0, 0})
		}
		_, err := conn.Write(frames)
		for replies := 0; replies < batch && err == nil; replies++ {
			var header [6]byte
			if _, err = io.ReadFull(conn, header[:]); err == nil {
				_, err = io.ReadFull(conn, frames[:header[5]])
			}
		}
		must(s.T, err)
	}
}

func TestEveryPageOfAnEmptyGateway(t *testing.T) {
	s := start(t, policy.Learn, io.Discard)
	for path, text := range map[string]string{
		"/": "Nothing learned yet", "/?period=day": "Too early", "/alerts": "Learn mode raises none", "/verdicts": "No verdicts yet", "/arm": "guards no arm",
		"/learning": "No checkpoint yet", "/mode": "Change windows", "/enforce": "Nothing learned yet", "/audit": "No changes yet", "/alerts.csv": "signature",
	} {
		s.shows(path, text)
	}
	for path, want := range map[string]int{"/alert?id=7": 404, "/traffic.pcap?id=7": 404, "/rules.yaml": 400, "/alerts?offset=-1": 400, "/verdict": 400} {
		if status, body := s.get(path, s.key); status != want {
			t.Errorf("%s answered %d, want %d:\n%s", path, status, want, body)
		}
	}
	for path, want := range map[string]int{"/healthz": 200, "/metrics": 401, "/": 401} {
		if status, _ := s.get(path, ""); status != want {
			t.Errorf("%s answered %d without a key, want %d", path, status, want)
		}
	}
}

func TestReviewAndMetricsInMonitorMode(t *testing.T) {
	s := start(t, policy.Monitor, io.Discard)
	s.flood(200, 2)
	r, err := control.GetRehearsal.Call(t.Context(), control.Direct(s.Handler()), control.None{})
	if err != nil || r.Messages != 400 || r.Blocked != 200 || len(r.Kinds) != 2 || r.Kinds[0].Count != 100 || r.PerDay != nil {
		t.Errorf("the rehearsal is %+v, %v", r, err)
	}
	s.shows("/enforce", "Would be blocked</dt><dd>200<", "write coil 1", "No always-pass rules", "unlisted: ")

	text := s.shows("/metrics",
		`^icsdqn_mode\{mode="monitor"\} 1$`, `^icsdqn_messages_total 400$`, `^icsdqn_flagged_total 400$`, `^icsdqn_blocked_total 0$`,
		`^icsdqn_delay_seconds_count\{protocol="modbus"\} 23$`, `^icsdqn_device_requests_total\{device="a\\"\} 1\\n<b>"\} 200$`,
		`^icsdqn_failures_total\{.*kind="timeout"\} 0$`, `^icsdqn_pool_bytes\{class="recent"\} [1-9]`, `^icsdqn_checkpoint 1$`)
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("the metrics have the problems %v, %v", problems, err)
	}
	manual, err := os.ReadFile("../../docs/monitoring.md")
	must(t, err)
	for _, name := range regexp.MustCompile(`# TYPE icsdqn_(\w+)`).FindAllStringSubmatch(text, -1) {
		if !strings.Contains(string(manual), "`"+name[1]) {
			t.Errorf("the manual lacks the metric %s", name[1])
		}
	}
}

func TestAlertIsPlottedAgainstWhatWasLearned(t *testing.T) {
	s := start(t, policy.Enforce, io.Discard)
	master, err := sim.DialGas(s.Addr(), 1)
	must(t, err)
	defer master.Close()
	s.device.Forge(50_000)
	if _, err := master.Poll(); err == nil {
		t.Fatal("a forged reading passed")
	}
	for s.Steward().Status().OpenAlerts.Groups == 0 {
		time.Sleep(time.Millisecond)
	}
	s.shows("/alert?id=1", "Learned range", "This alert")
	alert, err := control.GetAlert.Call(t.Context(), control.Direct(s.Handler()), control.ID{ID: 1})
	if must(t, err); !strings.Contains(alert.Reason, fmt.Sprintf("learned range %v to %v", alert.Seen.Low, alert.Seen.High)) {
		t.Errorf("the plot shows %v, and the reason is %q", alert.Seen, alert.Reason)
	}
}

func TestFloodIsBoundedAndStopsNothing(t *testing.T) {
	alerts := 100_000
	if testing.Short() {
		alerts = 20_000
	}
	unread, stuck := io.Pipe()
	s, began := start(t, policy.Enforce, stuck), time.Now()
	s.flood(alerts, 1<<16)
	if counts := s.Counts(); counts.Blocked != uint64(alerts) || len(s.device.TakeLog()) > 0 {
		t.Errorf("the counts are %+v", counts)
	}
	if rows := strings.Count(s.shows("/alerts", `1–50 of 1,001`), `href="alert?id=`); rows != 50 {
		t.Errorf("the list has %d rows", rows)
	}
	s.shows("/metrics", `^icsdqn_events_suppressed_total [1-9]`)
	must(t, errors.Join(unread.Close(), s.stop()))

	text, err := os.ReadFile(filepath.Join(s.data, eventFile))
	if lines, most := strings.Count(string(text), "\n"), 6100+100*int(time.Since(began).Seconds()+1); err != nil || lines < 6000 || lines > most {
		t.Errorf("the event log has %d lines, want 6,000 to %d; %v", lines, most, err)
	}
	var bytes int64
	must(t, filepath.Walk(s.data, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			bytes += info.Size()
		}
		return err
	}))
	if bytes > 16<<20 {
		t.Errorf("%d alerts took %d bytes", alerts, bytes)
	}
}

func TestSystemdIsToldOfEachStage(t *testing.T) {
	address := fmt.Sprintf("@icsdqn-test-%d", os.Getpid())
	systemd, err := net.ListenPacket("unixgram", address)
	must(t, err)
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", address)
	t.Setenv("WATCHDOG_USEC", "4000")
	next := func() string {
		message := make([]byte, 100)
		n, _, err := systemd.ReadFrom(message)
		must(t, err)
		return string(message[:n])
	}

	var asked atomic.Int64
	ctx, stop := context.WithCancel(t.Context())
	done := tellSystemd(ctx, func() bool {
		n := asked.Add(1)
		if n == 5 {
			stop()
		}
		return n == 3
	})
	defer done()
	if got := []string{next(), next(), next()}; fmt.Sprint(got) != "[READY=1 WATCHDOG=1 STOPPING=1]" {
		t.Errorf("systemd was told %v", got)
	}
}

func TestPulseStopsWhileTheProbeIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var probes atomic.Int64
		unstuck := make(chan struct{})
		p := pulse{probe: func() { probes.Add(1); <-unstuck }}
		if first, second := p.beats(), p.beats(); first || second || probes.Load() != 1 {
			t.Errorf("it beat %v and %v, with %d probes", first, second, probes.Load())
		}
		if close(unstuck); !p.beats() {
			t.Error("it did not recover")
		}
	})
}

package bench

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"icsdqn/internal/access"
	"icsdqn/internal/control"
	"icsdqn/internal/fleet"
	"icsdqn/internal/hub"
	"icsdqn/internal/hub/hubtest"
	"icsdqn/internal/learner"
	"icsdqn/internal/testenv"
)

// A hubProcess is 'icsdqn hub', apart from the gateways so that its cost is its own.
type hubProcess struct {
	*course
	folder                hub.Folder
	cmd                   *exec.Cmd
	address, console, key string
}

func (c *course) startHub(program string, folder hub.Folder, flags ...string) *hubProcess {
	h := &hubProcess{course: c, folder: folder}
	log, err := os.Create(filepath.Join(c.TempDir(), "log"))
	must(c.B, err)
	defer log.Close()
	h.cmd = exec.Command(program, append([]string{"hub", "--data", string(folder), "--console", "127.0.0.1:0"}, flags...)...)
	h.cmd.Stderr = log
	c.start(h.cmd)
	testenv.Await(c, "the hub", func() bool {
		text, _ := os.ReadFile(log.Name())
		found := regexp.MustCompile(`gateways_connect_to=(\S+) console=(\S+)`).FindStringSubmatch(string(text))
		if found != nil {
			h.address, h.console = found[1], found[2]
		}
		return found != nil
	})
	accounts, err := access.Keys{Dir: string(folder)}.Accounts()
	must(c.B, err)
	h.key = accounts[slices.IndexFunc(accounts, func(a access.Account) bool { return a.Role == access.Operator })].Key
	return h
}

func (h *hubProcess) cpuSeconds() (total float64) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", h.cmd.Process.Pid))
	must(h.B, err)
	for _, field := range strings.Fields(string(stat))[13:15] {
		ticks, _ := strconv.ParseFloat(field, 64)
		total += ticks / 100
	}
	return total
}

// await returns the seconds until every gateway is as wanted. It asks seldom, as that costs the hub too.
func (h *hubProcess) await(wanted func(hub.Gateway) bool) float64 {
	for start := time.Now(); time.Since(start) < 15*time.Minute; time.Sleep(500 * time.Millisecond) {
		f, err := hub.GetFleet.Call(h.Context(), control.NewClient(string(h.folder), "bench"), control.None{})
		if must(h.B, err); !slices.ContainsFunc(f.Gateways, func(g hub.Gateway) bool { return !wanted(g) }) {
			return time.Since(start).Seconds()
		}
	}
	h.Fatal("the gateways never got there")
	return 0
}

// medianMs times 100 requests to the console.
func (h *hubProcess) medianMs(method string, path func(i int) string) float64 {
	var times []time.Duration
	for i := range 100 {
		request, err := http.NewRequestWithContext(h.Context(), method, h.console+path(i), nil)
		must(h.B, err)
		request.Header.Set("Authorization", "Bearer "+h.key)
		start := time.Now()
		response, err := http.DefaultTransport.RoundTrip(request)
		must(h.B, err)
		_, err = io.Copy(io.Discard, response.Body)
		if must(h.B, response.Body.Close()); err != nil || response.StatusCode >= http.StatusBadRequest {
			h.Fatal(response.Status, err)
		}
		times = append(times, time.Since(start))
	}
	return median(times) / 1e3
}

// BenchmarkHub runs the hub, with its embedded server, for simulated gateways
// that each have their own TLS connection, credential and queue.
func BenchmarkHub(b *testing.B) {
	program := buildCommand(b)
	var kinds []*simulatedSite
	for _, plant := range []simulatedPlant{gasPipeline, waterworks} {
		kinds = append(kinds, &simulatedSite{trained: plant.train(b, 1), lesson: learner.Lesson{ID: 1, Kind: "missed", Window: plant.swing(2)}})
	}
	for _, gateways := range []int{100, 1000} {
		b.Run(fmt.Sprint(gateways), func(b *testing.B) {
			for b.Loop() {
				measureHub(b, program, kinds, gateways)
			}
		})
	}
}

func measureHub(b *testing.B, program string, kinds []*simulatedSite, gateways int) {
	c, folder := loopback(b), hub.Folder(b.TempDir())
	h := c.startHub(program, folder, "--listen", "127.0.0.1:0")
	ctx, stop := context.WithCancel(b.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	sites := make([]*simulatedSite, gateways)
	for i := range sites {
		sites[i] = &simulatedSite{trained: kinds[i%2].trained, lesson: kinds[i%2].lesson}
		settings := fleet.Settings{Servers: fleet.Servers{URLs: []string{h.address}}}
		must(b, folder.Enrol(fmt.Sprint("cell-", i), func(c *fleet.Credential) error { settings.Credential = c; return nil }))
		member, err := fleet.Open(settings, b.TempDir(), sites[i], sites[i].api(), slog.New(slog.DiscardHandler))
		must(b, err)
		running.Go(func() { member.Run(ctx) })
		time.Sleep(200 * time.Millisecond) // all the gateways share this machine, and each has a baseline to compress
	}
	settled := func(g hub.Gateway) bool { return !g.Silent && g.Orders == 0 && g.Health.Queued == 0 }
	for range 2 {
		time.Sleep(2 * fleet.DefaultPeriod)
		h.await(settled)
	}

	const steady = 4 * fleet.DefaultPeriod
	before := h.cpuSeconds()
	time.Sleep(steady)
	b.ReportMetric(100*(h.cpuSeconds()-before)/steady.Seconds(), "steady-%core")
	b.ReportMetric(peakMiB(b, h.cmd), "steady-MiB")
	b.ReportMetric(h.medianMs(http.MethodGet, func(int) string { return "/" }), "fleet-page-ms")
	b.ReportMetric(h.medianMs(http.MethodGet, func(int) string { return "/alerts" }), "alerts-page-ms")
	b.ReportMetric(h.medianMs(http.MethodPost, func(i int) string {
		return fmt.Sprintf("/verdict?gateway=cell-%d&group=1&label=attack&last=2001-01-01T00:00:00Z", i)
	}), "verdict-ms")
	for i, s := range sites[:100] {
		if n := s.given.Load(); n != 1 {
			b.Errorf("gateway %d was given %d verdicts", i, n)
		}
	}

	before = h.cpuSeconds()
	for _, s := range sites {
		s.confirmed.Store(true)
	}
	b.ReportMetric(h.await(func(g hub.Gateway) bool { return g.Lessons == 1 && g.Health.Offer.Adopted }), "verdicts-to-adopted-s")
	b.ReportMetric(h.cpuSeconds()-before, "learning-cpu-s")
	b.ReportMetric(peakMiB(b, h.cmd), "peak-MiB")

	stop()
	running.Wait()
	must(b, h.cmd.Process.Signal(syscall.SIGTERM))
	must(b, h.cmd.Wait())
	var stored int64
	must(b, fs.WalkDir(os.DirFS(string(folder)), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			info, _ := entry.Info() // nothing is changing the folder
			stored += info.Size()
		}
		return err
	}))
	b.ReportMetric(float64(stored)/(1<<20), "disk-MiB")
	start := time.Now()
	c.startHub(program, folder, "--listen", "127.0.0.1:0")
	b.ReportMetric(time.Since(start).Seconds(), "restart-s")
}

// BenchmarkFleetForwarding compares the round trips through a gateway that
// stands alone, one on a cluster of three, and one that is cut off from it:
// first with all well, then from the moment that a node is killed.
func BenchmarkFleetForwarding(b *testing.B) {
	c, p, program, folder := loopback(b), tenRegisters(), buildCommand(b), hub.Folder(b.TempDir())
	device := c.listen(nil, c.device)
	go p.serve(device)
	nodes := hubtest.StartCluster(b, folder)
	servers := []string{nodes[0].Address, nodes[1].Address, nodes[2].Address}
	h := c.startHub(program, folder, "--nats", strings.Join(servers, ","))
	model, link := p.train(b, program, netip.MustParseAddr(c.client)), hubtest.NewLink(b, servers...)
	start := func(name string, servers []string) *route {
		settings := fmt.Sprintf("mode: enforce\nmodel: %s\ndevices: {listen: %q, address: %q}\n", model, c.proxy, device.Addr())
		if servers != nil {
			credential := filepath.Join(b.TempDir(), name)
			timeCommand(b, program, "hub", "enrol", name, "--data", string(folder), "--out", credential)
			settings += fmt.Sprintf("fleet: {credential: %s, hub: [%s]}\n", credential, strings.Join(servers, ", "))
		}
		return c.runGateway(name, p, exec.Command(program, "run", "--config", c.file("icsdqn.yaml", settings)))
	}
	routes := []*route{start("alone", nil), start("member", servers), start("cut", link.Addresses)}
	h.await(func(g hub.Gateway) bool { return !g.Silent && g.Orders == 0 })

	// Each phase spans several reports, and the second the election.
	phase := func(name string) {
		times := make([][]time.Duration, len(routes))
		pollers := []*poller{routes[0].connect(b), routes[1].connect(b), routes[2].connect(b)}
		for begun := time.Now(); time.Since(begun) < 3*fleet.DefaultPeriod; {
			timeTurns(b, pollers, times)
		}
		b.ReportMetric(median(times[0]), name+"-alone-us")
		for i, r := range routes[1:] {
			b.ReportMetric(median(times[i+1])/median(times[0]), name+"-"+r.name+"-of-alone")
			b.ReportMetric(quantile(times[i+1], 0.99)/quantile(times[0], 0.99), name+"-"+r.name+"-p99-of-alone")
		}
	}
	for b.Loop() {
		phase("well")
		link.Set(hubtest.Down)
		nodes[0].Kill()
		phase("failed")
	}
	for _, r := range routes {
		r.finish()
	}
}

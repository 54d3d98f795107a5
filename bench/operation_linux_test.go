package bench

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"icsdqn/internal/control"
	"icsdqn/internal/verdicts"
	"icsdqn/modbus"
	"icsdqn/policy"
)

// An operated gateway is "icsdqn run" on loopback, in front of a noisy device.
type operated struct {
	*course
	poll                  *poll
	program, config, data string
	api                   *control.Client

	cmd   *exec.Cmd
	route *route
}

const poolMiB = 128

func newOperated(b *testing.B) *operated {
	g := &operated{course: loopback(b), poll: tenRegisters(), program: buildCommand(b), data: b.TempDir()}
	l := g.listen(nil, g.device)
	go g.poll.serve(l)
	g.config = g.file("icsdqn.yaml", fmt.Sprintf("mode: monitor\ndata: %s\nmodel: %s\nlearning: {pool_mib: %d}\ndevices: {listen: %q, address: %q}\n",
		g.data, g.poll.train(b, g.program, netip.MustParseAddr(g.client)), poolMiB, g.proxy, l.Addr()))
	g.api = control.NewClient(g.data, "bench")
	return g
}

// launch returns the time until the gateway has relayed its first reply.
func (g *operated) launch() time.Duration {
	g.cmd = exec.Command(g.program, "run", "--config", g.config)
	stderr, err := g.cmd.StderrPipe()
	must(g.B, err)
	start := time.Now()
	g.start(g.cmd)
	for log := bufio.NewScanner(stderr); log.Scan(); {
		if found := regexp.MustCompile(`listening address=(\S+)`).FindStringSubmatch(log.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			g.route = g.course.route("icsdqn", found[1], g.poll)
			must(g.B, g.route.pollOnce())
			return time.Since(start)
		}
	}
	g.Fatal("the gateway did not start")
	return 0
}

func (g *operated) status() control.Status {
	status, err := control.GetStatus.Call(g.Context(), g.api, control.None{})
	must(g.B, err)
	return status
}

// anonymousMiB is resident memory without the file pages, which can be reclaimed.
func (g *operated) anonymousMiB() float64 { return memoryMiB(g.B, g.cmd, "RssAnon") }

func diskMiB(dir string) (total float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // Badger removes files as it goes
			total += float64(info.Sys().(*syscall.Stat_t).Blocks) * 512 / (1 << 20)
		}
		return nil
	})
	return total
}

// provoke gives the learner work: an unknown request, and a verdict on it.
func (g *operated) provoke(n int) {
	conn, err := g.route.dial()
	must(g.B, err)
	defer conn.Close()
	strange := &route{request: modbus.AppendFrame(nil, 1, 1, []byte{modbus.ReadHoldingRegisters, 1, byte(n), 0, 10})}
	must(g.B, (&poller{route: strange, Conn: conn}).poll())
	request := control.VerdictRequest{Label: verdicts.Attack, Selection: verdicts.Selection{From: time.Now().Add(-time.Second), Address: new(uint32(256 + n))}}
	_, err = control.GiveVerdict.Call(g.Context(), g.api, request)
	must(g.B, err)
}

// flood sends polls in batches, without waiting for each reply.
func (g *operated) flood(conn net.Conn, polls int) {
	const batch = 50
	requests, replies := slices.Repeat(g.poll.request, batch), make([]byte, batch*len(g.poll.replies[0]))
	must(g.B, conn.SetDeadline(time.Now().Add(30*time.Second)))
	for range polls / batch {
		_, err := conn.Write(requests)
		must(g.B, err)
		_, err = io.ReadFull(conn, replies)
		must(g.B, err)
	}
}

// BenchmarkTenMillionRecords overfills the smallest pool, with the learner
// at work now and then, and then starts the gateway on it again.
func BenchmarkTenMillionRecords(b *testing.B) {
	g := newOperated(b)
	g.launch()
	conn := g.route.connect(b)
	var peakMemory, peakDisk float64
	const rounds, polls = 1000, 5000
	for round := range rounds {
		if round%200 == 100 {
			g.provoke(round / 200)
		}
		g.flood(conn, polls)
		peakMemory, peakDisk = max(peakMemory, g.anonymousMiB()), max(peakDisk, diskMiB(filepath.Join(g.data, "pool")))
	}
	status := g.status()
	if status.Messages < 2*rounds*polls || status.Pool.Thinned == 0 || peakDisk > poolMiB {
		b.Errorf("the pool took %.0f MiB of %d, with %+v", peakDisk, poolMiB, status)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(g.anonymousMiB(), "memory-MiB")
	b.ReportMetric(peakMemory, "peak-memory-MiB")
	b.ReportMetric(peakDisk, "peak-disk-MiB")
	b.ReportMetric(float64(status.Pool.Shed), "shed")
	must(b, g.cmd.Process.Kill())
	_ = g.cmd.Wait() // it tells of the kill
	b.ReportMetric(g.launch().Seconds(), "restart-s")
}

// BenchmarkDelayWhileTraining polls about a thousand times a second, with the
// learner at rest and at work in turn.
func BenchmarkDelayWhileTraining(b *testing.B) {
	g := newOperated(b)
	g.launch()
	_, err := control.SetMode.Call(b.Context(), g.api, control.ModeChange{Mode: policy.Enforce})
	must(b, err)
	conn, delays := g.route.connect(b), map[bool][]time.Duration{}
	training := func() bool { return g.status().Learner.Stage != "" }
	for round := range 8 {
		g.provoke(round)
		for start, begun := time.Now(), false; ; {
			var batch []time.Duration
			before := training()
			for range 100 {
				time.Sleep(time.Millisecond)
				sent := time.Now()
				must(b, conn.poll())
				batch = append(batch, time.Since(sent))
			}
			if before == training() {
				delays[before] = append(delays[before], batch...)
			}
			if begun = begun || before; begun && !before {
				break
			} else if time.Since(start) > 5*time.Minute {
				b.Fatal("the learner never finished")
			}
		}
	}
	p99 := func(times []time.Duration) float64 { return quantile(times, 0.99) }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(p99(delays[false]), "resting-p99-µs")
	b.ReportMetric(p99(delays[true]), "training-p99-µs")
	b.ReportMetric(p99(delays[true])/p99(delays[false]), "ratio")
}

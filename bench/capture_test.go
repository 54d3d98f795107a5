package bench

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"icsdqn/internal/capture"
	"icsdqn/internal/testenv"
	"icsdqn/modbus"
)

// A polling is a simulated site: one master reads the same number of
// registers from each device in turn, a message to a packet. A quarter of the
// registers are noisy measurements, a quarter change now and then, and the
// rest stand still.
type polling struct {
	messages, devices, registers int
	// reconnects gives each request a connection of its own.
	reconnects bool
}

var usualPolling = polling{messages: 1_000_000, devices: 16, registers: 20}

func (p polling) of(messages int) polling {
	p.messages = messages
	return p
}

func (p polling) capture(b *testing.B, seed uint64) string {
	b.Helper()
	file, err := os.Create(filepath.Join(b.TempDir(), "polling.pcap"))
	if err != nil {
		b.Fatal(err)
	}
	out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(seed, 0))
	w, err := capture.NewWriter(out)
	for i := 0; i < p.messages/2 && err == nil; i++ {
		at, n, cycle := time.UnixMilli(1_700_000_000_000+int64(i)), i%p.devices, i/p.devices
		master := netip.MustParseAddrPort("192.0.2.1:40000")
		if p.reconnects {
			master = netip.AddrPortFrom(master.Addr(), uint16(10_000+cycle%50_000))
		}
		device := netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 18, byte(n / 250), byte(1 + n%250)}), modbus.Port)
		reply := []byte{3, byte(2 * p.registers)}
		for j := range p.registers {
			value := 100.0
			switch j % 4 {
			case 0:
				value = 3000 + 200*math.Sin(float64(cycle)/50+float64(j)) + 3*random.NormFloat64()
			case 1:
				value = float64((cycle + 31*j) / 100 % 3)
			}
			reply = binary.BigEndian.AppendUint16(reply, uint16(value))
		}
		err = errors.Join(
			w.Write(at, master, device, capture.ToServer, modbus.AppendFrame(nil, uint16(i), 1, []byte{3, 0, 0, 0, byte(p.registers)})),
			w.Write(at, master, device, capture.ToClient, modbus.AppendFrame(nil, uint16(i), 1, reply)))
	}
	if err := errors.Join(err, out.Flush(), file.Close()); err != nil {
		b.Fatal(err)
	}
	return file.Name()
}

// BenchmarkDecodeJSON times the whole command against TShark printing the
// fields that identify a message, which is the fastest way that it has.
func BenchmarkDecodeJSON(b *testing.B) {
	site := usualPolling.of(200_000)
	tshark, program, path := testenv.Program(b, "tshark"), buildCommand(b), site.capture(b, 1)
	peer := timeCommand(b, tshark, "-n", "-r", path, "-T", "fields", "-e", "frame.number", "-e", "mbtcp.trans_id",
		"-e", "mbtcp.unit_id", "-e", "modbus.func_code", "-e", "modbus.exception_code")
	for b.Loop() {
		timeCommand(b, program, "decode", path, "--json")
	}
	ours := b.Elapsed().Seconds() / float64(b.N)
	b.ReportMetric(float64(site.messages)/ours, "messages/s")
	b.ReportMetric(peer.wall.Seconds()/ours, "x-tshark")
}

// BenchmarkScan times the whole command, with a model of other traffic of the
// same site, against Suricata with its Modbus parser and one Modbus rule.
func BenchmarkScan(b *testing.B) {
	program := buildCommand(b)
	for _, c := range []struct {
		name string
		polling
	}{
		{"1M-messages", usualPolling},
		{"10M-messages", usualPolling.of(10_000_000)},
		{"100k-connections", polling{messages: 200_000, devices: 16, registers: 20, reconnects: true}},
		{"100k-points", polling{messages: 400_000, devices: 800, registers: 125}},
	} {
		b.Run(c.name, func(b *testing.B) {
			model, path := filepath.Join(b.TempDir(), "site.ckpt"), c.capture(b, 2)
			training := timeCommand(b, program, "train", c.of(min(c.messages, 400_000)).capture(b, 1), "--out", model)
			var scan cost
			for b.Loop() {
				if run := timeCommand(b, program, "scan", path, "--model", model); scan.wall == 0 || run.wall < scan.wall {
					scan = run
				}
			}
			if !strings.Contains(scan.output, fmt.Sprint(c.messages, " messages")) {
				b.Fatal(scan.output)
			}
			b.ReportMetric(float64(c.messages)/scan.wall.Seconds(), "messages/s")
			b.ReportMetric(scan.peakMB, "MB")
			b.ReportMetric(training.wall.Seconds(), "train-s")
			b.ReportMetric(training.peakMB, "train-MB")
			if peer, ok := suricataReading(b, path); ok {
				b.ReportMetric(peer.wall.Seconds()/scan.wall.Seconds(), "x-suricata")
				b.ReportMetric(peer.cpu.Seconds()/scan.cpu.Seconds(), "x-suricata-cpu")
			}
		})
	}
}

// suricataReading returns the cost of Suricata's faster run mode.
func suricataReading(b *testing.B, path string) (best cost, installed bool) {
	suricata, err := exec.LookPath("suricata")
	if err != nil {
		return cost{}, false
	}
	dir := b.TempDir()
	settings, rules := filepath.Join(dir, "suricata.yaml"), filepath.Join(dir, "modbus.rules")
	err = errors.Join(
		os.WriteFile(rules, []byte("alert modbus any any -> any any (modbus: access write holding; sid:1;)\n"), 0o600),
		os.WriteFile(settings, []byte(`%YAML 1.1
---
stream: {midstream: true, checksum-validation: false}
app-layer: {protocols: {modbus: {enabled: true, detection-ports: {dp: 502}, stream-depth: 0}}}
stats: {enabled: true, interval: 3600}
outputs: [{stats: {enabled: true, filename: stats.log}}]
`), 0o600))
	if err != nil {
		b.Fatal(err)
	}
	for _, mode := range []string{"single", "autofp"} {
		if run := timeCommand(b, suricata, "-c", settings, "-S", rules, "-l", dir, "-k", "none", "--runmode", mode, "-r", path); best.wall == 0 || run.wall < best.wall {
			best = run
		}
	}
	if stats, _ := os.ReadFile(filepath.Join(dir, "stats.log")); !strings.Contains(string(stats), "app_layer.tx.modbus") {
		b.Fatalf("Suricata parsed no Modbus:\n%s", stats)
	}
	return best, true
}

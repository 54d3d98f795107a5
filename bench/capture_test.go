package bench

import (
	"bufio"
	"errors"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"icsdqn/internal/capture"
	"icsdqn/internal/input"
	"icsdqn/internal/testenv"
	"icsdqn/modbus"
	"icsdqn/record"
)

const polledMessages = 200_000

// BenchmarkCaptureRecords reads a capture into Records.
func BenchmarkCaptureRecords(b *testing.B) {
	path := pollingCapture(b)
	for b.Loop() {
		f, err := input.Open(path)
		if err != nil {
			b.Fatal(err)
		}
		count := 0
		err = capture.Records(f, func(w string) { b.Fatal(w) }, func(*record.Record) error { count++; return nil })
		if err = errors.Join(err, f.Close()); err != nil || count != polledMessages {
			b.Fatalf("%d messages, %v", count, err)
		}
	}
	b.ReportMetric(polledMessages*float64(b.N)/b.Elapsed().Seconds(), "messages/s")
}

// BenchmarkDecodeJSON times the whole command against TShark printing the
// fields that identify a message, which is the fastest way that it has.
func BenchmarkDecodeJSON(b *testing.B) {
	tshark, path := testenv.Program(b, "tshark"), pollingCapture(b)
	program := filepath.Join(b.TempDir(), "icsdqn")
	run := func(name string, args ...string) time.Duration {
		cmd, start := exec.Command(name, args...), time.Now()
		cmd.Stdout = io.Discard
		if err := cmd.Run(); err != nil {
			b.Fatalf("%s: %v", name, err)
		}
		return time.Since(start)
	}
	run("go", "build", "-o", program, "icsdqn/cmd/icsdqn")
	peer := run(tshark, "-n", "-r", path, "-T", "fields", "-e", "frame.number", "-e", "mbtcp.trans_id",
		"-e", "mbtcp.unit_id", "-e", "modbus.func_code", "-e", "modbus.exception_code")
	for b.Loop() {
		run(program, "decode", path, "--json")
	}
	ours := b.Elapsed().Seconds() / float64(b.N)
	b.ReportMetric(polledMessages/ours, "messages/s")
	b.ReportMetric(peer.Seconds()/ours, "x-tshark")
}

// pollingCapture writes a capture of one master that reads 20 registers from
// each of 16 devices in turn, a message to a packet.
func pollingCapture(b *testing.B) string {
	b.Helper()
	file, err := os.Create(filepath.Join(b.TempDir(), "polling.pcap"))
	if err != nil {
		b.Fatal(err)
	}
	out := bufio.NewWriter(file)
	w, err := capture.NewWriter(out)
	master, reply := netip.MustParseAddrPort("192.0.2.1:40000"), append([]byte{3, 40}, make([]byte, 40)...)
	for i := 0; i < polledMessages/2 && err == nil; i++ {
		at := time.UnixMilli(1_700_000_000_000 + int64(i))
		device := netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(10 + i%16)}), modbus.Port)
		for j := 2; j < len(reply); j++ {
			reply[j] = byte(i * j)
		}
		err = errors.Join(
			w.Write(at, master, device, capture.ToServer, modbus.AppendFrame(nil, uint16(i), 1, []byte{3, 0, 0, 0, 20})),
			w.Write(at, master, device, capture.ToClient, modbus.AppendFrame(nil, uint16(i), 1, reply)))
	}
	if err := errors.Join(err, out.Flush(), file.Close()); err != nil {
		b.Fatal(err)
	}
	return file.Name()
}

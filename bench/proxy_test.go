package bench

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"icsdqn/internal/config"
	"icsdqn/internal/proxy"
	"icsdqn/internal/testenv"
	"icsdqn/modbus"
	"icsdqn/record"
)

// With this variable set to a device's address, the test binary is a proxy
// that passes everything, so that it has a process of its own as haproxy does.
const bareProxyVariable = "ICSDQN_BENCH_PROXY"

func init() {
	if device := os.Getenv(bareProxyVariable); device != "" {
		p := proxy.New(func(*record.Record) bool { return false }, nil)
		c, _ := config.OneDevice(0, "127.0.0.1:0", device)
		if err := p.Apply(c.Modbus); err != nil {
			log.Fatal(err)
		}
		p.Start(context.Background())
		fmt.Println(p.Health().Devices[0].Listen[0])
		select {}
	}
}

var (
	pollRequest = modbus.AppendFrame(nil, 1, 1, []byte{3, 0, 0, 0, 10})
	pollReply   = modbus.AppendFrame(nil, 1, 1, append([]byte{3, 20}, make([]byte, 20)...))
)

// BenchmarkProxyRoundTrip compares the median round trip through the proxy,
// which decodes and pairs every message, with haproxy's in TCP mode. The routes
// take short turns, so that noise falls on all alike.
func BenchmarkProxyRoundTrip(b *testing.B) {
	routes := startRoutes(b)
	var times [len(routes)][]time.Duration
	var conns [len(routes)]net.Conn
	for i, address := range routes {
		conns[i] = dialRoute(b, address)
	}
	reply := make([]byte, len(pollReply))
	for b.Loop() {
		for i, conn := range conns {
			for range 200 {
				start := time.Now()
				if err := pollOnce(conn, reply); err != nil {
					b.Fatal(err)
				}
				times[i] = append(times[i], time.Since(start))
			}
		}
	}
	var medians [len(routes)]float64
	for i, name := range routeNames {
		slices.Sort(times[i])
		medians[i] = float64(times[i][len(times[i])/2]) / float64(time.Microsecond)
		b.ReportMetric(medians[i], name+"-us")
	}
	b.ReportMetric(medians[viaProxy]/medians[viaHAProxy], "of-haproxy")
}

// BenchmarkProxyThroughput compares the round trips a second of 32 clients.
func BenchmarkProxyThroughput(b *testing.B) {
	const clients, polls = 32, 100
	routes := startRoutes(b)
	var spent [len(routes)]time.Duration
	var conns [len(routes)][clients]net.Conn
	for i, address := range routes {
		for j := range clients {
			conns[i][j] = dialRoute(b, address)
		}
	}
	for b.Loop() {
		for i := range routes {
			var group errgroup.Group
			start := time.Now()
			for _, conn := range conns[i] {
				group.Go(func() (err error) {
					reply := make([]byte, len(pollReply))
					for n := 0; n < polls && err == nil; n++ {
						err = pollOnce(conn, reply)
					}
					return err
				})
			}
			if err := group.Wait(); err != nil {
				b.Fatal(err)
			}
			spent[i] += time.Since(start)
		}
	}
	for i, name := range routeNames {
		b.ReportMetric(float64(b.N*clients*polls)/spent[i].Seconds(), name+"-polls/s")
	}
	b.ReportMetric(spent[viaHAProxy].Seconds()/spent[viaProxy].Seconds(), "x-haproxy")
}

const (
	viaNothing = iota
	viaHAProxy
	viaProxy
)

var routeNames = [...]string{viaNothing: "direct", viaHAProxy: "haproxy", viaProxy: "proxy"}

// startRoutes starts a device and the two proxies, and returns their addresses.
func startRoutes(b *testing.B) (addresses [len(routeNames)]string) {
	b.Helper()
	haproxy, device := testenv.Program(b, "haproxy"), listenOnLoopback(b)
	go answerPolls(device)
	addresses[viaNothing] = device.Addr().String()

	config := filepath.Join(b.TempDir(), "haproxy.cfg")
	text := fmt.Sprintf("global\n maxconn 200\nlisten modbus\n mode tcp\n bind fd@3\n timeout connect 1s\n"+
		" timeout client 1m\n timeout server 1m\n server device %s\n", device.Addr())
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		b.Fatal(err)
	}
	addresses[viaHAProxy] = startListening(b, exec.Command(haproxy, "-db", "-f", config))

	ours := exec.Command(os.Args[0])
	ours.Env = append(os.Environ(), bareProxyVariable+"="+device.Addr().String())
	out, _ := ours.StdoutPipe()
	startListening(b, ours)
	_, _ = fmt.Fscanln(out, &addresses[viaProxy])
	return addresses
}

// startListening starts cmd with a listener as file descriptor 3.
func startListening(b *testing.B, cmd *exec.Cmd) (address string) {
	b.Helper()
	l := listenOnLoopback(b)
	file, err := l.File()
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	cmd.ExtraFiles = []*os.File{file}
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return l.Addr().String()
}

func listenOnLoopback(b *testing.B) *net.TCPListener {
	b.Helper()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = l.Close() })
	return l
}

func dialRoute(b *testing.B, address string) net.Conn {
	b.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = conn.Close() })
	return conn
}

func pollOnce(conn net.Conn, reply []byte) error {
	if _, err := conn.Write(pollRequest); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, reply)
	return err
}

func answerPolls(l net.Listener) {
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			for request := make([]byte, len(pollRequest)); ; {
				if _, err := io.ReadFull(conn, request); err != nil {
					return
				}
				_, _ = conn.Write(pollReply) // if this fails, so does the next Read
			}
		}()
	}
}

package bench

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"icsdqn/internal/testenv"
	"icsdqn/modbus"
)

// A course is the machines of the clients, the proxies and the device. They are
// network namespaces, or else nil, and all is on loopback.
type course struct {
	*testing.B
	office, middle, plant *testenv.Network
	client, proxy, device string
}

func onEachCourse(b *testing.B, run func(*testing.B, *course)) {
	b.Run("loopback", func(b *testing.B) { run(b, loopback(b)) })
	b.Run("veth", func(b *testing.B) { run(b, wired(b)) })
}

func loopback(b *testing.B) *course {
	return &course{B: b, client: "127.0.0.1", proxy: "127.0.0.1:0", device: "127.0.0.1:0"}
}

func wired(b *testing.B) *course {
	c := &course{b, testenv.NewNetwork(b), testenv.NewNetwork(b), testenv.NewNetwork(b), "198.51.100.1", "198.51.100.254:0", ":502"}
	c.middle.Connect(c.office, "office")
	c.middle.Connect(c.plant, "plant")
	c.office.Shell("ip address add 198.51.100.1/24 dev office; ip route add default via 198.51.100.254")
	c.middle.Shell("ip address add 198.51.100.254/24 dev office; ip address add 192.0.2.254/24 dev plant; echo 1 > /proc/sys/net/ipv4/ip_forward")
	c.plant.Shell("ip address add 192.0.2.10/24 dev plant; ip route add default via 192.0.2.254")
	return c
}

func (c *course) on(machine *testenv.Network, job func() error) {
	if machine == nil {
		must(c.B, job())
	} else {
		machine.Do(job)
	}
}

func (c *course) listen(machine *testenv.Network, address string) (l net.Listener) {
	c.on(machine, func() (err error) { l, err = net.Listen("tcp4", address); return err })
	c.Cleanup(func() { _ = l.Close() })
	return l
}

func (c *course) start(cmd *exec.Cmd) {
	c.on(c.middle, cmd.Start)
	c.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
}

func (c *course) file(name, text string) string {
	path := filepath.Join(c.TempDir(), name)
	must(c.B, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (c *course) route(name, address string, p *poll) *route {
	return &route{name: name, request: p.request, dial: func() (net.Conn, error) {
		if c.office != nil {
			return c.office.Dial(address, time.Second)
		}
		return net.Dial("tcp", address)
	}}
}

// routes starts the device and all that can stand in front of it.
func (c *course) routes(p *poll) []*route {
	l := c.listen(c.plant, c.device)
	go p.serve(l)
	device := l.Addr().String()
	if c.plant != nil {
		device = "192.0.2.10:502"
	}
	haproxy := c.route("haproxy", c.startHAProxy(device), p)
	routes := []*route{c.startGateway(device, p), haproxy}
	if suricata, err := exec.LookPath("suricata"); err == nil && c.middle != nil {
		routes = append(routes, c.startSuricata(suricata, p))
	}
	return append(routes, c.route("direct", device, p))
}

func (c *course) startHAProxy(device string) (address string) {
	cmd := exec.Command(testenv.Program(c, "haproxy"), "-db", "-f", c.file("haproxy.cfg", `global
	maxconn 200
listen modbus
	mode tcp
	bind fd@3
	timeout connect 1s
	timeout client 10m
	timeout server 10m
	server device `+device+"\n"))
	l := c.listen(c.middle, c.proxy)
	file, err := l.(*net.TCPListener).File()
	must(c.B, err)
	defer file.Close()
	cmd.ExtraFiles = []*os.File{file}
	c.start(cmd)
	return l.Addr().String()
}

func (c *course) startGateway(device string, p *poll) *route {
	program := buildCommand(c.B)
	return c.runGateway("icsdqn", p, exec.Command(program, "run", "--listen", c.proxy, "--device", device, "--mode", "enforce",
		"--data", c.TempDir(), "--model", p.train(c.B, program, netip.MustParseAddr(c.client))))
}

func (c *course) runGateway(name string, p *poll, cmd *exec.Cmd) *route {
	stderr, err := cmd.StderrPipe()
	must(c.B, err)
	c.start(cmd)
	log := bufio.NewScanner(stderr)
	await := func(pattern string) (found []string) {
		for found == nil && log.Scan() {
			found = regexp.MustCompile(pattern).FindStringSubmatch(log.Text())
		}
		if found == nil {
			c.Fatalf("the gateway's log never matched %s", pattern)
		}
		return found
	}
	r := c.route(name, await(`listening address=(\S+)`)[1], p)
	r.finish = func() {
		c.ReportMetric(peakMiB(c.B, cmd), name+"-MiB")
		must(c.B, cmd.Process.Signal(syscall.SIGTERM))
		counts := await(`stopped messages=(\d+) flagged=(\d+)`)
		// A request that is blocked never makes the trip, and so flatters the time.
		if want := fmt.Sprint(2 * r.polls.Load()); counts[1] != want {
			c.Errorf("%s messages were judged, want %s", counts[1], want)
		}
		flagged, _ := strconv.ParseFloat(counts[2], 64)
		c.ReportMetric(50*flagged/float64(r.polls.Load()), "flagged-%")
	}
	return r
}

func peakMiB(b *testing.B, running *exec.Cmd) float64 { return memoryMiB(b, running, "VmHWM") }

// memoryMiB returns one figure of a process's status.
func memoryMiB(b *testing.B, running *exec.Cmd, figure string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", running.Process.Pid))
	must(b, err)
	kib, _ := strconv.ParseFloat(string(regexp.MustCompile(figure + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	return kib / 1024
}

const suricataSettings = `%YAML 1.1
---
runmode: workers
af-packet:
  - {interface: near, copy-iface: far, copy-mode: ips, threads: 1, cluster-id: 1, cluster-type: cluster_flow, use-mmap: yes}
  - {interface: far, copy-iface: near, copy-mode: ips, threads: 1, cluster-id: 2, cluster-type: cluster_flow, use-mmap: yes}
app-layer:
  protocols:
    modbus: {enabled: yes, stream-depth: 0, detection-ports: {dp: 502}}
stream: {inline: yes}
unix-command: {enabled: no}
`

// startSuricata puts it inline on two cables of its own, with one rule.
func (c *course) startSuricata(program string, p *poll) *route {
	testenv.Program(c, "ethtool")
	c.middle.Connect(c.office, "near")
	c.middle.Connect(c.plant, "far")
	// A frame that is copied must have its checksum already.
	c.office.Shell("ip address add 203.0.113.1/24 dev near; ethtool -K near tx off")
	c.plant.Shell("ip address add 203.0.113.10/24 dev far; ethtool -K far tx off")
	c.start(exec.Command(program, "--af-packet", "-c", c.file("suricata.yaml", suricataSettings), "-l", c.TempDir(),
		"-S", c.file("modbus.rules", "drop modbus any any -> any any (modbus: access write; sid: 1;)\n")))

	r := c.route("suricata", "203.0.113.10:502", p)
	for attempt := 0; attempt < 60 && r.pollOnce() != nil; attempt++ {
		time.Sleep(100 * time.Millisecond)
	}
	writer := r.connect(c.B)
	_, err := writer.Write(modbus.AppendFrame(nil, 1, 1, []byte{modbus.WriteRegister, 0, 0, 0, 0}))
	must(c.B, err)
	must(c.B, writer.SetDeadline(time.Now().Add(time.Second)))
	if _, err := io.ReadFull(writer, make([]byte, 1)); err == nil {
		c.Fatal("Suricata let a write through, so it is not inspecting")
	}
	return r
}

package main

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
)

// fromManual returns the first block of a language under a heading of docs/placement.md.
func (s gasSite) fromManual(heading, language string) string {
	s.Helper()
	page, err := os.ReadFile("../../docs/placement.md")
	s.must(err)
	return string(regexp.MustCompile("(?s)# " + heading + "\n.*?```" + language + "\n(.*?)```").FindSubmatch(page)[1])
}

// A plantNetwork is a master and a device, each cabled to the gateway's machine.
type plantNetwork struct {
	gasSite
	office, middle, plant *testenv.Network
}

func newPlantNetwork(t *testing.T) plantNetwork {
	t.Helper()
	n := plantNetwork{office: testenv.NewNetwork(t), middle: testenv.NewNetwork(t), plant: testenv.NewNetwork(t)}
	n.middle.Connect(n.office, "office")
	n.middle.Connect(n.plant, "plant")
	n.gasSite = newGasSite(t)
	return n
}

func (n plantNetwork) startDevice(address string) (device *sim.GasDevice) {
	n.plant.Do(func() (err error) { device, err = sim.StartGasDeviceAt(address, 2); return err })
	n.Cleanup(func() { _ = device.Close() })
	return device
}

func (n plantNetwork) startGateway() *runProcess {
	return n.run(func(cmd *exec.Cmd) error { n.middle.Do(cmd.Start); return nil })
}

func (n plantNetwork) startMaster(address string) (master *sim.GasMaster) {
	n.office.Do(func() (err error) { master, err = sim.DialGas(address, 1); return err })
	n.Cleanup(func() { _ = master.Close() })
	_, err := master.Poll()
	n.must(errors.Join(err, master.Command()))
	return master
}

func (n plantNetwork) wantOneAlert(gateway *runProcess, action, client, device string) {
	n.Helper()
	gateway.stop(n.T, syscall.SIGTERM)
	alerts := gateway.alerts.String()
	for _, part := range []string{"\n", `"action":"` + action, `"src_ip":"` + client + `"`, `"dest_ip":"` + device + `"`, "5000, learned"} {
		if strings.Count(alerts, part) != 1 {
			n.Errorf("want %q once in the alerts:\n%s", part, alerts)
		}
	}
}

func TestInlinePlacements(t *testing.T) {
	testenv.Long(t)
	ipv6 := []string{
		"ip rule", "ip -6 rule", "ip route", "ip -6 route", "ip daddr", "ip6 daddr", "tproxy ip", "tproxy ip6", "127.0.0.1", "[::1]",
		"192.0.2.", "2001:db8:2::", "198.51.100.", "2001:db8:1::", "/24", "/64 nodad", "ipv4/ip_forward", "ipv6/conf/all/forwarding",
	}
	const flat = "In the cable, on a flat network"
	for name, c := range map[string]struct {
		heading, dialled string
		rewrite          []string
	}{
		"explicit":      {"Explicit", "198.51.100.254", nil},
		"redirect":      {"As a router, with REDIRECT", "192.0.2.10", nil},
		"redirect IPv6": {"As a router, with REDIRECT", "192.0.2.10", ipv6},
		"tproxy":        {"As a router, with TPROXY", "192.0.2.10", nil},
		"tproxy IPv6":   {"As a router, with TPROXY", "192.0.2.10", ipv6},
		"bridge":        {flat, "192.0.2.10", []string{"198.51.100.", "192.0.2."}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.Program(t, "nft")
			n, in := newPlantNetwork(t), strings.NewReplacer(c.rewrite...).Replace
			at := func(ip, port string) string { return net.JoinHostPort(in(ip), port) }
			n.office.Shell(in("ip address add 198.51.100.1/24 dev office; ip route add default via 198.51.100.254"))
			n.plant.Shell(in("ip address add 192.0.2.10/24 dev plant; ip route add default via 192.0.2.254"))
			n.middle.Shell(in("echo 1 > /proc/sys/net/ipv4/ip_forward"))
			device := n.startDevice(at("192.0.2.10", "502"))
			n.startDevice(at("192.0.2.10", "80"))
			if c.heading != flat {
				n.middle.Shell(in("ip address add 198.51.100.254/24 dev office; ip address add 192.0.2.254/24 dev plant"))
				n.startMaster(at("192.0.2.10", "80")) // the way is open until the firewall closes it
				n.middle.Shell(n.fromManual("Explicit", "sh"))
			}
			n.middle.Shell(in(n.fromManual(c.heading, "sh")))
			n.configure("enforce", in(n.fromManual(c.heading, "yaml")), in("allow: {client: '198.51.100.1'}"))
			gateway := n.startGateway()

			master := n.startMaster(at(c.dialled, "502"))
			if err, arrived := master.Tamper(sim.GasSetpoint, 5000), device.TakeLog(); err == nil || len(arrived) != 2 {
				t.Errorf("the attack gave %v, and the device got %v", err, arrived)
			}
			n.wantOneAlert(gateway, "blocked", in("198.51.100.1"), in("192.0.2.10"))
			for _, port := range []string{"80", "502"} {
				if _, err := n.office.Dial(at("192.0.2.10", port), 300*time.Millisecond); err == nil {
					t.Errorf("port %s is open without the gateway", port)
				}
			}
		})
	}
}

func TestPassivePlacement(t *testing.T) {
	t.Parallel()
	n := newPlantNetwork(t)
	n.office.IP("address add 192.0.2.1/24 dev office")
	n.plant.IP("address add 192.0.2.10/24 dev plant")
	// A bridge that remembers no address is a hub, so every port mirrors the others.
	n.middle.Shell(`ip link add hub up type bridge ageing_time 0; ip link add tap up type veth peer name mirror; ip link set mirror up
		for port in office plant tap; do ip link set $port master hub; done`)
	device := n.startDevice("192.0.2.10:502")
	n.configure("enforce", n.fromManual("Passive", "yaml"), "allow: {client: 192.0.2.1}")
	gateway := n.run(func(cmd *exec.Cmd) error { cmd.Stdout = cmd.Stderr; n.middle.Do(cmd.Start); return nil })

	n.must(n.startMaster("192.0.2.10:502").Tamper(sim.GasSetpoint, 5000))
	gateway.await(t, `"src_ip":"192.0.2.1".*"action":"allowed".*5000, learned`)
	if log, arrived := gateway.stop(t, syscall.SIGTERM), device.TakeLog(); len(arrived) != 3 || !strings.Contains(log, "blocked=0") {
		t.Errorf("the device got %v, and the log is\n%s", arrived, log)
	}
}

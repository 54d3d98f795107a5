package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/modbus"
)

// A gasSite is a folder with the pipeline's model, settings and rules.
type gasSite struct {
	*testing.T
	dir string
}

func newGasSite(t *testing.T) gasSite {
	t.Helper()
	s := gasSite{t, t.TempDir()}
	model, err := gasCheckpoint()
	s.must(err)
	s.write("gas.ckpt", string(model))
	return s
}

func (s gasSite) must(err error) { s.Helper(); testenv.Must(s, err) }

func (s gasSite) write(name, text string) {
	s.Helper()
	s.must(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s gasSite) configure(mode, settings, rules string) {
	s.Helper()
	s.write("icsdqn.yaml", "mode: "+mode+"\nmodel: gas.ckpt\nrules: rules.yaml\n"+settings)
	s.write("rules.yaml", "# rules\n"+rules)
}

func (s gasSite) run(start func(*exec.Cmd) error) *runProcess {
	s.Helper()
	return launchRun(s.T, start, "--config", filepath.Join(s.dir, "icsdqn.yaml"))
}

func (s gasSite) dial(address string) *sim.GasMaster {
	s.Helper()
	master, err := sim.DialGas(address, 1)
	s.must(err)
	s.Cleanup(func() { _ = master.Close() })
	return master
}

func (s gasSite) dialFrom(ip, address string) net.Conn {
	s.Helper()
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}).Dial("tcp", address)
	s.must(err)
	s.Cleanup(func() { _ = conn.Close() })
	s.must(conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

func oneDevice(address, more string) string {
	return fmt.Sprintf("devices: {listen: '127.0.0.1:0', address: '%s', %s}\n", address, more)
}

func TestHangupReloadsOnTheSameConnection(t *testing.T) {
	t.Parallel()
	s, device, spare := newGasSite(t), startGasDevice(t), startGasDevice(t)
	s.configure("monitor", oneDevice(device.Addr, "name: plc"), "")
	gateway := s.run((*exec.Cmd).Start)
	master := s.dial(gateway.addr) // it never connects again
	reload := func(mode string, device *sim.GasDevice, rules, logged string, ventOpens bool) {
		t.Helper()
		s.configure(mode, oneDevice(device.Addr, "name: plc"), rules)
		gateway.signal(t, syscall.SIGHUP)
		gateway.await(t, logged)
		_, err := master.Poll()
		s.must(err)
		if err := master.WriteCoil(sim.GasVent, false); (err == nil) != ventOpens {
			t.Fatalf("after %s, writing the vent gave %v", logged, err)
		}
	}
	reload("monitor", device, "", "msg=reloaded", true)
	reload("enforce", device, "", "msg=reloaded", false)
	reload("observe", device, "", "old settings stay.*icsdqn.yaml: line 1", false)
	reload("monitor", device, "allow: {write: coils}", "old settings stay.*rules.yaml: line 2", false)
	reload("enforce", spare, "allow: {write: coil 0}", "msg=reloaded", true)
	if arrived := spare.TakeLog(); len(arrived) != 2 {
		t.Errorf("the new device got %v", arrived)
	}
	s.write("gas.ckpt", "damaged")
	reload("enforce", spare, "", "old settings stay.*gas.ckpt", true)
	gateway.stop(t, syscall.SIGTERM)
}

func TestUnlearnedShutdownPassesUnderOverload(t *testing.T) {
	t.Parallel()
	s, device := newGasSite(t), startGasDevice(t)
	s.configure("enforce", oneDevice(device.Addr, "connection: shared, pause: 200ms, timeout: 1m")+"limits: {waiting_requests: 100, connections: 1}",
		"allow: {client: 127.0.0.2}\nalways_pass: {name: stop, client: 127.0.0.1, write: holding 200, value: 0}")
	gateway := s.run((*exec.Cmd).Start)
	greedy := s.dialFrom("127.0.0.2", gateway.addr)
	_, err := greedy.Write(bytes.Repeat(modbus.AppendFrame(nil, 1, sim.GasUnit, []byte{3, 0, 0, 0, 1}), 128))
	s.must(err)
	gateway.await(t, "more are waiting than the device can answer")

	master := s.dial(gateway.addr)
	if err := master.WriteRegister(sim.GasMode, 2); err == nil {
		t.Error("another value passed")
	}
	s.must(master.WriteRegister(sim.GasMode, 0))
	arrived := device.TakeLog()
	if i := slices.IndexFunc(arrived, func(r sim.GasRequest) bool { return slices.Equal(r.Written, []uint16{0}) }); i < 0 || i >= 100 {
		t.Errorf("the shutdown came as request %d of %d", i, len(arrived))
	}
	if gateway.stop(t, syscall.SIGTERM); !strings.Contains(gateway.alerts.String(), `passed by rule \"stop\"`) {
		t.Errorf("no alert tells of the shutdown:\n%s", &gateway.alerts)
	}
}

// The policy package shows that a sweep leaves nothing behind in memory.
func TestSweepGetsNowhereAndBlocksNoOneElse(t *testing.T) {
	t.Parallel()
	s, device := newGasSite(t), startGasDevice(t)
	s.configure("enforce", oneDevice(device.Addr, "connection: shared"), "")
	gateway := s.run(func(cmd *exec.Cmd) error { cmd.Stdout = nil; return cmd.Start() })
	master, sweeper := s.dial(gateway.addr), s.dialFrom("127.0.0.2", gateway.addr)
	const cycles = 64
	for cycle := range cycles {
		var probes, refusals []byte
		for i := range 1 << 16 / cycles {
			address, unit, function := uint16(i*cycles+cycle), uint8(i), []uint8{3, 6, 1, 4}[i>>8]
			probes = modbus.AppendFrame(probes, address, unit, []byte{function, byte(address >> 8), byte(address), 0, 1})
			refusals = modbus.AppendException(refusals, address, unit, function, modbus.IllegalFunction)
		}
		_, errSweep := sweeper.Write(probes)
		_, errPoll := master.Poll()
		s.must(errors.Join(errSweep, errPoll, master.Command()))
		got := make([]byte, len(refusals))
		if _, err := io.ReadFull(sweeper, got); !bytes.Equal(got, refusals) {
			t.Fatalf("not every probe was refused: %v", err)
		}
	}
	if arrived := len(device.TakeLog()); arrived != 2*cycles {
		t.Errorf("the device got %d requests, want the master's %d", arrived, 2*cycles)
	}
	gateway.stop(t, syscall.SIGTERM)
}

func TestReadingsOfNoValueLeaveTheAlertsValid(t *testing.T) {
	t.Parallel()
	s, device := newGasSite(t), startGasDevice(t)
	s.configure("monitor", oneDevice(device.Addr, ""), "limits: {read: holding 100, type: float32, min: 0, max: 1}")
	gateway := s.run((*exec.Cmd).Start)
	master := s.dial(gateway.addr)
	readings := []uint16{0xFFFF, 0x8000, 0x7FC0, 0x7F80}
	for _, want := range readings {
		device.Forge(want)
		if got, err := master.Poll(); got != want {
			t.Errorf("read %#x, %v; want %#x", got, err, want)
		}
	}
	gateway.stop(t, syscall.SIGTERM)
	alerts := slices.Collect(bytes.Lines(gateway.alerts.Bytes()))
	if len(alerts) != len(readings) || !bytes.Contains(alerts[0], []byte("NaN")) || slices.ContainsFunc(alerts, func(line []byte) bool { return !json.Valid(line) }) {
		t.Errorf("the alerts are\n%s", &gateway.alerts)
	}
}

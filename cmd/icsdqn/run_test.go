package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
)

func TestRunRefusals(t *testing.T) {
	device := startGasDevice(t)
	runScripts(t, "run", func(env *testscript.Env) error {
		env.Setenv("DEVICE", device.Addr)
		return setUpGasFiles(env)
	})
}

func startGasDevice(t *testing.T) *sim.GasDevice {
	t.Helper()
	device, err := sim.StartGasDevice(2)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = device.Close() })
	return device
}

// A runProcess is "icsdqn run" in a process of its own.
type runProcess struct {
	cmd    *exec.Cmd
	addr   string
	alerts bytes.Buffer
	log    *bufio.Reader
	logged string // what has been read of the log
}

func startRun(t *testing.T, device *sim.GasDevice, args ...string) *runProcess {
	t.Helper()
	return launchRun(t, (*exec.Cmd).Start, append([]string{"--listen", "127.0.0.1:0", "--device", device.Addr}, args...)...)
}

// launchRun returns once the gateway has opened its listeners and interfaces.
func launchRun(t *testing.T, start func(*exec.Cmd) error, args ...string) *runProcess {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	p := &runProcess{cmd: exec.CommandContext(ctx, "icsdqn", append([]string{"run"}, args...)...)}
	p.cmd.Dir, p.cmd.Stdout = t.TempDir(), &p.alerts
	stderr, err := p.cmd.StderrPipe()
	if err == nil {
		err = start(p.cmd)
	}
	if err != nil {
		t.Fatal(err)
	}
	p.log = bufio.NewReader(stderr)
	p.addr = p.await(t, `listening address=(\S+)|taking diverted|watching`)[1]
	return p
}

// await reads the log up to a line that matches, and returns the submatches.
func (p *runProcess) await(t *testing.T, pattern string) []string {
	t.Helper()
	for wanted := regexp.MustCompile(pattern); ; {
		line, err := p.log.ReadString('\n')
		if p.logged += line; err != nil {
			t.Fatalf("the log never matched %s:\n%s", pattern, p.logged)
		}
		if found := wanted.FindStringSubmatch(line); found != nil {
			return found
		}
	}
}

func (p *runProcess) signal(t *testing.T, signal os.Signal) {
	t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

// stop signals the gateway, checks that it ends well, and returns its log.
func (p *runProcess) stop(t *testing.T, signal os.Signal) string {
	t.Helper()
	p.signal(t, signal)
	rest, _ := io.ReadAll(p.log)
	if err := p.cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s%s", err, p.logged, rest)
	}
	return p.logged + string(rest)
}

// A peerRequest is sent by another implementation of Modbus. It reads three
// registers, writes values to registers, or sets a coil.
type peerRequest struct {
	kind    string
	address int
	values  []string
}

// A peer sends a request, and returns what it prints and whether it succeeded.
type peer func(host, port string, r peerRequest) (output string, ok bool)

func mbpoll(t *testing.T) peer {
	t.Helper()
	program := testenv.Program(t, "mbpoll")
	return func(host, port string, r peerRequest) (string, bool) {
		options := map[string][]string{"read": {"-c", "3"}, "coil": {"-t", "0"}}[r.kind]
		args := slices.Concat([]string{"-1", "-0", "-q", "-o", "10", "-p", port, "-r", fmt.Sprint(r.address)}, options, []string{host}, r.values)
		output, err := exec.Command(program, args...).CombinedOutput()
		return string(output), err == nil
	}
}

const debianPython = "/usr/bin/python3"

var importPymodbus = sync.OnceValue(exec.Command(debianPython, "-c", "import pymodbus.client, serial_asyncio").Run)

func pymodbusPython(t *testing.T) string {
	t.Helper()
	if importPymodbus() != nil {
		testenv.Missing(t, "needs pymodbus and serial_asyncio for %s", debianPython)
	}
	return debianPython
}

func pymodbus(t *testing.T) peer {
	t.Helper()
	python := pymodbusPython(t)
	const script = `
import sys
from pymodbus.client import ModbusTcpClient
host, port, kind, address, *values = sys.argv[1:]
client = ModbusTcpClient(host, port=int(port), timeout=10)
client.connect()
reply = {
    "read": lambda: client.read_holding_registers(int(address), count=3, slave=1),
    "write": lambda: client.write_registers(int(address), [int(v) for v in values], slave=1),
    "coil": lambda: client.write_coil(int(address), True, slave=1),
}[kind]()
print(reply, getattr(reply, "registers", ""))
sys.exit(reply.isError())
`
	return func(host, port string, r peerRequest) (string, bool) {
		args := append([]string{"-c", script, host, port, r.kind, fmt.Sprint(r.address)}, r.values...)
		output, err := exec.Command(python, args...).CombinedOutput()
		return string(output), err == nil
	}
}

// TestEnforceWithPeers trains on a capture, enforces, and asks the device what arrived.
func TestEnforceWithPeers(t *testing.T) {
	for name, find := range map[string]func(*testing.T) peer{"mbpoll": mbpoll, "pymodbus": pymodbus} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			send, dir, device, twin := find(t), t.TempDir(), startGasDevice(t), startGasDevice(t)
			if err := writeGasFiles(dir); err != nil {
				t.Fatal(err)
			}
			gateway := startRun(t, device, "--mode", "enforce", "--model", filepath.Join(dir, "gas.ckpt"))
			host, port, _ := net.SplitHostPort(gateway.addr)
			_, twinPort, _ := net.SplitHostPort(twin.Addr)

			// The twin has no gateway, so it shows what unchanged means.
			passes := func(r peerRequest) {
				t.Helper()
				got, ok := send(host, port, r)
				want, _ := send(host, twinPort, r)
				if !ok || got != want {
					t.Errorf("%v printed %q through the gateway, and %q directly", r, got, want)
				}
				if got, want := fmt.Sprint(device.TakeLog()), fmt.Sprint(twin.TakeLog()); got != want || got == "[]" {
					t.Errorf("%v arrived as %s through the gateway, and as %s directly", r, got, want)
				}
			}
			isRefused := func(r peerRequest) {
				t.Helper()
				output, ok := send(host, port, r)
				if ok || !regexp.MustCompile(`(?i)illegal|exception|failure`).MatchString(output) {
					t.Errorf("%v printed %q, want an exception", r, output)
				}
				if arrived := device.TakeLog(); len(arrived) > 0 {
					t.Errorf("%v reached the device as %v", r, arrived)
				}
			}
			settings := func(setpoint string) peerRequest {
				return peerRequest{"write", sim.GasMode, []string{"1", setpoint, "3", "20", "1"}}
			}
			read := peerRequest{"read", sim.GasPressure, nil}

			passes(read)
			passes(settings("500"))
			isRefused(settings("5000"))
			isRefused(peerRequest{"coil", sim.GasVent, []string{"1"}})
			passes(settings("525"))
			passes(read)

			gateway.stop(t, syscall.SIGTERM)
			if alerts := gateway.alerts.String(); strings.Count(alerts, `"action":"blocked"`) != 2 || strings.Count(alerts, "\n") != 2 {
				t.Errorf("want two alerts, both blocked:\n%s", alerts)
			}
		})
	}
}

func TestLearnThenEnforce(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	device, data := startGasDevice(t), filepath.Join(t.TempDir(), "data")
	cycles := func(gateway *runProcess, n int) *sim.GasMaster {
		t.Helper()
		master, err := sim.DialGas(gateway.addr, 1)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = master.Close() })
		for cycle := range n {
			_, err := master.Poll()
			if err = errors.Join(err, master.Command()); err != nil {
				t.Fatalf("cycle %d: %v\n%s%s", cycle, err, gateway.stop(t, os.Interrupt), &gateway.alerts)
			}
		}
		return master
	}

	learning := startRun(t, device, "--mode", "learn", "--data", data)
	cycles(learning, 1500)
	second, _ := exec.Command("icsdqn", "run", "--listen", "127.0.0.1:0", "--device", device.Addr, "--mode", "learn", "--data", data).CombinedOutput()
	if !strings.Contains(string(second), "in use by another gateway") {
		t.Errorf("a second gateway on the folder said %q", second)
	}
	learning.stop(t, os.Interrupt)
	checkpoint := filepath.Join(data, "learned.ckpt")
	for _, path := range []string{data, checkpoint} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Fatalf("%s is missing or not private: %v, %v", path, info, err)
		}
	}

	enforcing := startRun(t, device, "--mode", "enforce", "--data", data)
	master := cycles(enforcing, 100)
	device.TakeLog()
	if err := master.Tamper(sim.GasSetpoint, 5000); err == nil || len(device.TakeLog()) > 0 {
		t.Errorf("a setpoint of 5000 was not stopped: %v", err)
	}
	if log := enforcing.stop(t, syscall.SIGTERM); !strings.Contains(log, "path="+checkpoint) {
		t.Errorf("the log does not name the model:\n%s", log)
	}
}

package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/simonvetter/modbus"

	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
)

// A foreignClient writes the pipeline's settings or, given none, reads them. It
// returns what it prints. Its port is a number on loopback, or a serial port.
type foreignClient func(t *testing.T, port string, settings ...uint16) string

func isSerial(port string) bool { return strings.HasPrefix(port, "/") }

func outputOf(program string, args []string, values ...uint16) string {
	for _, v := range values {
		args = append(args, strconv.Itoa(int(v)))
	}
	output, err := exec.Command(program, args...).CombinedOutput()
	return fmt.Sprintf("%s %v", output, err)
}

func viaMbpoll(t *testing.T, port string, settings ...uint16) string {
	args := []string{"-p", port, "127.0.0.1"}
	if isSerial(port) {
		args = []string{"-m", "rtu", "-P", "none", port}
	}
	if settings == nil {
		args = slices.Insert(args, 0, "-c", "5")
	}
	return outputOf(testenv.Program(t, "mbpoll"), append(strings.Fields("-1 -0 -q -o 10 -r 200"), args...), settings...)
}

func viaPymodbus(t *testing.T, port string, settings ...uint16) string {
	job, framing := "write", map[bool]string{false: "tcp", true: "rtu"}[isSerial(port)]
	if settings == nil {
		job, settings = "read", []uint16{5}
	}
	return outputOf(pymodbusPython(t), []string{"testdata/peer.py", job, framing, port, "200"}, settings...)
}

func viaSimonvetter(t *testing.T, port string, settings ...uint16) string {
	url := map[bool]string{false: "tcp://127.0.0.1:", true: "rtu://"}[isSerial(port)] + port
	client, err := modbus.NewClient(&modbus.ClientConfiguration{URL: url, Timeout: 10 * time.Second})
	if err != nil || client.Open() != nil {
		t.Fatalf("cannot open %s", url)
	}
	defer client.Close()
	if settings == nil {
		return fmt.Sprintln(client.ReadRegisters(sim.GasMode, 5, modbus.HOLDING_REGISTER))
	}
	return fmt.Sprint(client.WriteRegisters(sim.GasMode, settings))
}

// pymodbusDevice starts a server, and returns the settings that reach it.
func pymodbusDevice(t *testing.T, framing, medium string) string {
	t.Helper()
	near, far := "", "0"
	if medium == "serial" {
		near, far = testenv.NullModem(t)
	}
	server := exec.Command(pymodbusPython(t), "testdata/peer.py", "serve", framing, far)
	out, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	var address string
	if _, err := fmt.Fscanln(out, &address); err != nil {
		t.Fatalf("the server did not start: %v", err)
	}
	return fmt.Sprintf("framing: %s, %s: '%s'", framing, medium, cmp.Or(near, address))
}

// TestForeignClientsAndDevices joins each client, on TCP and on RTU, to each device.
func TestForeignClientsAndDevices(t *testing.T) {
	testenv.Long(t)
	for _, kind := range []string{"simonvetter tcp address", "pymodbus tcp address", "pymodbus rtu address", "pymodbus rtu serial", "pymodbus ascii serial"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s, device := newGasSite(t), fmt.Sprintf("address: '%s'", startGasDevice(t).Addr)
			if words := strings.Fields(kind); words[0] == "pymodbus" {
				device = pymodbusDevice(t, words[1], words[2])
			}
			near, far := testenv.NullModem(t)
			// An exemption leaves every decision to the limit, whatever the model makes of this odd master.
			s.configure("enforce", fmt.Sprintf("devices: {listen: '127.0.0.1:0', serial_master: {serial: %s}, timeout: 10s, %s}", near, device),
				"limits: {write: holding 201, max: 600}\nexempt: {client: 127.0.0.1, until: 2999-01-01}")
			gateway := s.run((*exec.Cmd).Start)
			port, _, _ := strings.Cut(strings.TrimPrefix(gateway.addr, "127.0.0.1:"), ",")

			setpoint := uint16(400)
			for _, port := range []string{port, far} {
				for name, send := range map[string]foreignClient{"mbpoll": viaMbpoll, "pymodbus": viaPymodbus, "simonvetter": viaSimonvetter} {
					setpoint += 25
					transcript := send(t, port, 1, setpoint, 3, 20, 1) + send(t, port, 1, 5000, 3, 20, 1) + send(t, port)
					if !regexp.MustCompile(fmt.Sprintf(`(?is)<nil>.*illegal ?function.*\b%d\b.*<nil>`, setpoint)).MatchString(transcript) {
						t.Errorf("%s on %s should write %d, be refused, and read it back:\n%s", name, port, setpoint, transcript)
					}
				}
			}
			if log := gateway.stop(t, syscall.SIGTERM); !strings.Contains(log, "messages=30 ") || !strings.Contains(log, "blocked=6") {
				t.Errorf("the log is\n%s", log)
			}
		})
	}
}

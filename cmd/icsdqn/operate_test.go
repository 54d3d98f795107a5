package main

import (
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
)

// TestOperate gives each script a gateway that enforces from its folder, and
// the command "setpoint VALUE", which fails if that does not reach the device.
func TestOperate(t *testing.T) {
	testenv.Long(t)
	type masterKey struct{}
	device := startGasDevice(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/operate",
		Setup: func(env *testscript.Env) error {
			if err := writeGasFiles(env.WorkDir); err != nil {
				return err
			}
			gateway := startRun(t, device, "--mode", "enforce", "--model", env.WorkDir+"/gas.ckpt", "--data", env.WorkDir+"/icsdqn-data")
			master, err := sim.DialGas(gateway.addr, 1)
			env.Values[masterKey{}] = master
			env.Defer(func() { _, _, _ = master.Close(), gateway.cmd.Process.Signal(os.Interrupt), gateway.cmd.Wait() })
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits,
			"setpoint": func(ts *testscript.TestScript, refused bool, args []string) {
				value, err := strconv.ParseUint(args[0], 10, 16)
				ts.Check(err)
				if err := ts.Value(masterKey{}).(*sim.GasMaster).Tamper(sim.GasSetpoint, uint16(value)); refused != (err != nil) {
					ts.Fatalf("the master was told %v", err)
				}
			},
		},
	})
}

func TestParseTime(t *testing.T) {
	now := time.Date(2025, 3, 1, 14, 30, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"10m":                             "2025-03-01T13:20:00Z",
		"-1h":                             "2025-03-01T12:30:00Z",
		"90s ago":                         "2025-03-01T13:28:30Z",
		"14:05":                           "2025-03-01T13:05:00Z",
		"9:05:30":                         "2025-03-01T08:05:30Z",
		"23:50":                           "2025-02-28T22:50:00Z",
		"2025-02-27":                      "2025-02-26T23:00:00Z",
		"2025-02-27 08:00:04":             "2025-02-27T07:00:04Z",
		"2025-02-27T08:00:04Z":            "2025-02-27T08:00:04Z",
		"2025-03-01T08:00:04.954312+0000": "2025-03-01T08:00:04.954312Z", // as in the event log
	} {
		if got, err := parseTime(text, now); err != nil || got.UTC().Format(time.RFC3339Nano) != want {
			t.Errorf("%q is %v, %v; want %s", text, got.UTC(), err, want)
		}
	}
	for _, text := range []string{"", "10", "yesterday", "25:00", "01/03/2025"} {
		if got, err := parseTime(text, now); err == nil {
			t.Errorf("%q was taken as %v", text, got)
		}
	}
}

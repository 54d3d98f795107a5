package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"icsdqn/internal/capture"
	"icsdqn/internal/sim"
	"icsdqn/modbus"
)

// gasCapture returns a capture of the simulated pipeline. In the cycles named
// by attacked, the setpoint that is written is 5000.
func gasCapture(seed uint64, cycles int, attacked ...int) ([]byte, error) {
	traffic := sim.GasTraffic{
		Seed: seed, Cycles: cycles, Period: 50 * time.Millisecond,
		Start:  time.Date(2025, 3, 1, 8, 0, 0, 0, time.UTC),
		Master: netip.MustParseAddrPort("127.0.0.1:40000"),
		Device: netip.MustParseAddrPort("192.0.2.10:502"),
	}
	var file bytes.Buffer
	w, err := capture.NewWriter(&file)
	if err != nil {
		return nil, err
	}
	cycle := 0
	for m := range traffic.Messages() {
		direction := capture.ToServer
		if m.Reply {
			direction = capture.ToClient
		} else if m.Frame.Function() == modbus.WriteRegisters {
			if cycle++; slices.Contains(attacked, cycle) {
				const firstValue = 6 // after the function, start, count and byte count
				binary.BigEndian.PutUint16(m.Frame.PDU()[firstValue+2*(sim.GasSetpoint-sim.GasMode):], 5000)
			}
		}
		if err := w.Write(m.Time, traffic.Master, traffic.Device, direction, m.Frame); err != nil {
			return nil, err
		}
	}
	return file.Bytes(), nil
}

// gasCheckpoint is what the train command makes of a normal capture.
var gasCheckpoint = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "icsdqn-test-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	normal, err := gasCapture(1, 2000)
	if err != nil {
		return nil, err
	}
	train := exec.Command("icsdqn", "train", "-", "--out", filepath.Join(dir, "gas.ckpt"))
	train.Stdin = bytes.NewReader(normal)
	if output, err := train.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("train: %w: %s", err, output)
	}
	return os.ReadFile(filepath.Join(dir, "gas.ckpt"))
})

func writeGasFiles(dir string) error {
	model, errModel := gasCheckpoint()
	normal, errNormal := gasCapture(2, 250)
	attacked, errAttacked := gasCapture(2, 250, 100, 200)
	if err := errors.Join(errModel, errNormal, errAttacked); err != nil {
		return err
	}
	for name, data := range map[string][]byte{
		"gas.ckpt":      model,
		"cut.ckpt":      model[:len(model)/2],
		"normal.pcap":   normal,
		"attacked.pcap": attacked,
		"cut.pcap":      attacked[:len(attacked)-5],
		"empty":         nil,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func setUpGasFiles(env *testscript.Env) error { return writeGasFiles(env.WorkDir) }

func TestScan(t *testing.T) { runScripts(t, "scan", setUpGasFiles) }

func TestScanAlertsWhileItsPipeIsOpen(t *testing.T) {
	dir := t.TempDir()
	attacked, err := gasCapture(2, 3, 3)
	if err = errors.Join(err, writeGasFiles(dir)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	scan := exec.CommandContext(ctx, "icsdqn", "scan", "-", "--json", "--model", filepath.Join(dir, "gas.ckpt"))
	in, errIn := scan.StdinPipe()
	out, errOut := scan.StdoutPipe()
	if err := errors.Join(errIn, errOut, scan.Start()); err != nil {
		t.Fatal(err)
	}
	_, err = in.Write(attacked)
	if alert, _ := bufio.NewReader(out).ReadString('\n'); !strings.Contains(alert, "5000") {
		t.Errorf("the first line is %q", alert)
	}
	if err := errors.Join(err, in.Close(), scan.Wait()); err != nil {
		t.Error(err)
	}
}

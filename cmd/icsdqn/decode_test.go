package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"icsdqn/internal/capture"
	"icsdqn/internal/input"
	"icsdqn/internal/testenv"
	"icsdqn/modbus"
)

func TestDecode(t *testing.T) {
	runScripts(t, "decode", func(env *testscript.Env) error {
		var file bytes.Buffer
		w, err := capture.NewWriter(&file)
		if err != nil {
			return err
		}
		files := map[string][]byte{"idle.pcap": bytes.Clone(file.Bytes())}
		client, device := netip.MustParseAddrPort("192.0.2.1:40000"), netip.MustParseAddrPort("192.0.2.2:5020")
		start := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
		for i, pdu := range [][]byte{
			{3, 0, 10, 0, 2}, {3, 4, 0, 7, 255, 255},
			{6, 0, 20, 0, 49}, {6, 0, 20, 0, 49},
			{8, 0, 1, 0, 0}, {0x88, 1},
			{3, 0, 10, 0, 2}, {3, 2, 0, 7},
		} {
			at, frame := start.Add(time.Duration(i)*time.Millisecond), modbus.AppendFrame(nil, uint16(i/2), 4, pdu)
			if err := w.Write(at, client, device, capture.Direction(i%2), frame); err != nil {
				return err
			}
		}
		files["plant.pcap"], files["cut.pcap"] = file.Bytes(), file.Bytes()[:file.Len()-5]
		for name, data := range files {
			if err := os.WriteFile(filepath.Join(env.WorkDir, name), data, 0o600); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestDecodeAgreesWithTShark(t *testing.T) {
	testenv.Long(t)
	const suffix = ".expected.tsv.gz"
	tables, _ := filepath.Glob(filepath.Join(testenv.Data(t, "modbus"), "*"+suffix))
	if len(tables) == 0 {
		t.Fatal("no expected files")
	}
	for _, table := range tables {
		t.Run(filepath.Base(table), func(t *testing.T) {
			captures, _ := filepath.Glob(strings.TrimSuffix(table, suffix) + ".pcap*")
			got, want := decodedRows(t, captures[0]), expectedRows(t, table)
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("message %d is %q, want %q", i+1, got[i], want[i])
				}
			}
			if len(got) != len(want) {
				t.Fatalf("got %d messages, want %d", len(got), len(want))
			}
		})
	}
}

func decodedRows(t *testing.T, path string) []string {
	t.Helper()
	var out bytes.Buffer
	cmd := decodeCommand()
	cmd.SetArgs([]string{path, "--json"})
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	if err := cmd.Execute(); err != nil {
		t.Fatal(err)
	}
	var rows []string
	for line := range bytes.Lines(out.Bytes()) {
		var m struct {
			Frame     int
			Direction string
			Modbus    struct {
				Transaction         int `json:"transaction_id"`
				Unit                int `json:"unit_id"`
				Function, Exception int
			}
		}
		if err := json.Unmarshal(line, &m); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		direction := map[string]string{"request": "req", "response": "rsp"}[m.Direction]
		row := fmt.Sprintf("%d\t%d\t%d\t%d\t%s\t", m.Frame, m.Modbus.Transaction, m.Modbus.Unit, m.Modbus.Function, direction)
		if m.Modbus.Exception != 0 {
			row += fmt.Sprint(m.Modbus.Exception)
		}
		rows = append(rows, row)
	}
	return rows
}

func expectedRows(t *testing.T, path string) []string {
	t.Helper()
	f, err := input.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	var rows []string
	for lines := bufio.NewScanner(f); lines.Scan(); {
		rows = append(rows, lines.Text())
	}
	return rows[1:]
}

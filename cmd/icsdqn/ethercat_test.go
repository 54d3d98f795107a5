package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
	"github.com/rogpeppe/go-internal/testscript"

	"icsdqn/ethercat"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/statemonitor"
)

// cellCapture records both directions of what a simulated cell does once it
// has been prepared.
func cellCapture(seed uint64, prepare, work func(*sim.Cell) error) ([]byte, error) {
	var file bytes.Buffer
	c, w := sim.NewCell(seed, 20*time.Millisecond), pcapgo.NewWriter(&file)
	c.Exchange = func(at time.Time, frame []byte) error { c.Process(at, frame); return nil }
	if err := errors.Join(w.WriteFileHeader(1<<16, layers.LinkTypeEthernet), prepare(c)); err != nil {
		return nil, err
	}
	c.Exchange = func(at time.Time, frame []byte) error {
		info := gopacket.CaptureInfo{Timestamp: at, CaptureLength: len(frame), Length: len(frame)}
		err := w.WritePacket(info, frame)
		c.Process(at, frame)
		return errors.Join(err, w.WritePacket(info, frame))
	}
	err := work(c)
	return file.Bytes(), err
}

var cellFiles = sync.OnceValues(func() (files map[string][]byte, err error) {
	files = map[string][]byte{}
	add := func(name string, prepare, work func(*sim.Cell) error) {
		if err == nil {
			files[name], err = cellCapture(uint64(len(files)), prepare, work)
		}
	}
	cycles := func(c *sim.Cell, n int) error { return c.Play(c.Arm.Cycles(n).Samples) }
	off, on := func(*sim.Cell) error { return nil }, (*sim.Cell).PowerUp
	add("normal.pcap", off, func(c *sim.Cell) error { return errors.Join(on(c), cycles(c, 12)) })
	add("restart.pcap", on, func(c *sim.Cell) error { return errors.Join(cycles(c, 1), on(c), cycles(c, 1)) })
	add("midway.pcap", on, func(c *sim.Cell) error { return cycles(c, 2) })
	add("swapped.pcap", func(c *sim.Cell) error { c.Slaves[3].Product++; return nil }, on)
	add("attack.pcap", on, func(c *sim.Cell) error {
		return errors.Join(cycles(c, 1), c.Download(2, ethercat.NewObject(0x6072, 0), 3000, 2),
			c.Play(c.Arm.Perform(statemonitor.Approach, statemonitor.Carry, statemonitor.Place).Samples))
	})
	if err == nil {
		files["cell.xml"], err = os.ReadFile("../../ethercat/testdata/cell.xml")
	}
	return files, err
})

func TestEtherCATScripts(t *testing.T) {
	testenv.Long(t)
	runScripts(t, "ethercat", func(env *testscript.Env) error {
		files, err := cellFiles()
		for name, data := range files {
			err = errors.Join(err, os.WriteFile(filepath.Join(env.WorkDir, name), data, 0o600))
		}
		return err
	})
}

// decodeBus returns decode's JSON lines for the capture that a table belongs to.
func decodeBus[Line any](t *testing.T, table, suffix string, flags ...string) (lines []Line) {
	t.Helper()
	captures, _ := filepath.Glob(strings.TrimSuffix(table, suffix) + ".pcap*")
	var out bytes.Buffer
	cmd := decodeCommand()
	cmd.SetArgs(append(flags, "--json", captures[0]))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	if err := cmd.Execute(); err != nil {
		t.Fatal(err)
	}
	for text := range bytes.Lines(out.Bytes()) {
		lines = append(lines, *new(Line))
		if err := json.Unmarshal(text, &lines[len(lines)-1]); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	return lines
}

func eachTable(t *testing.T, folder, suffix string, rows func(table string) (got, want []string)) {
	t.Helper()
	tables, _ := filepath.Glob(filepath.Join(testenv.Data(t, folder), "*"+suffix))
	if len(tables) == 0 {
		t.Fatal("no expected files")
	}
	for _, table := range tables {
		if got, want := rows(table); !slices.Equal(got, want) {
			i := 0
			for i < min(len(got), len(want))-1 && got[i] == want[i] {
				i++
			}
			t.Errorf("%s: %d rows of %d; row %d is %q, want %q", table, len(got), len(want), i+1, got[i], want[i])
		}
	}
}

func TestDatagramsAgreeWithTShark(t *testing.T) {
	testenv.Long(t)
	const suffix = ".expected.tsv.gz"
	type line struct {
		Frame    int
		EtherCAT struct{ Command, Index, Address, Length, WKC uint32 }
	}
	eachTable(t, "ethercat", suffix, func(table string) (got, want []string) {
		for _, l := range decodeBus[line](t, table, suffix) {
			d := l.EtherCAT
			got = append(got, fmt.Sprintf("%d\t%d\t%d\t0x%08x\t%d\t%d", l.Frame, d.Command, d.Index, d.Address, d.Length, d.WKC))
		}
		return got, expectedRows(t, table)
	})
}

func TestDriveCommandsAgreeWithTheMastersLog(t *testing.T) {
	testenv.Long(t)
	const suffix = ".truth.csv.gz"
	type line struct {
		Frame, Drive, Controlword, Mode int
		Target                          int `json:"target_position"`
	}
	eachTable(t, "cia402", suffix, func(table string) (got, want []string) {
		logged := map[string]bool{} // a master's first and last frames may be outside its log
		for _, row := range expectedRows(t, table) {
			cells := strings.Split(row, ",")
			frame := cells[len(cells)-2]
			want, logged[frame] = append(want, frame+","+strings.Join(cells[1:5], ",")), true
		}
		for _, l := range decodeBus[line](t, table, suffix, "--drives") {
			if logged[fmt.Sprint(l.Frame)] {
				got = append(got, fmt.Sprintf("%d,%d,%d,%d,%d", l.Frame, l.Drive, l.Controlword, l.Mode, l.Target))
			}
		}
		return got, want
	})
}

package main

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"icsdqn/internal/testenv"
)

// gasDataset returns made-up rows in the layout of the gas pipeline dataset,
// four to a cycle, from the given second on. Of every 50 cycles, one has a
// forged reading (one row) and one a forged setpoint (two rows).
func gasDataset(cycles, start int, labelled bool) []byte {
	var file bytes.Buffer
	row := func(label, format string, args ...any) {
		if fmt.Fprintf(&file, format, args...); labelled {
			file.WriteString("," + label)
		}
		file.WriteByte('\n')
	}
	row("binary result,categorized result,specific result", "address,function,setpoint,gain,reset rate,deadband,cycle time,rate,"+
		"system mode,control scheme,pump,solenoid,pressure measurement,crc rate,command response,time")
	const normal = "0,0,0"
	for cycle := range cycles {
		pressure, setpoint, reading, write := 10+math.Sin(float64(cycle)/9), 10+cycle/20%3, normal, normal
		switch cycle % 50 {
		case 17:
			pressure, reading = 9000, "1,1,29"
		case 33:
			setpoint, write = 500, "1,4,1"
		}
		second := 1_700_000_000 + start + cycle
		row(normal, "4,3,?,?,?,?,?,?,?,?,?,?,?,16705,1,%d.0", second)
		row(reading, "4,3,?,?,?,?,?,?,?,?,?,?,%.4f,16705,0,%d.25", pressure, second)
		row(write, "4,16,%d,100,0.25,0.5,1,0,2,1,0,0,?,16705,1,%d.5", setpoint, second)
		row(write, "4,16,?,?,?,?,?,?,?,?,?,?,?,16705,0,%d.75", second)
	}
	return file.Bytes()
}

func TestEval(t *testing.T) {
	testenv.Long(t)
	runScripts(t, "eval", func(env *testscript.Env) error {
		capture, err := gasCapture(1, 10)
		if err != nil {
			return err
		}
		return writeInputs(env, map[string][]byte{
			"gas.csv":      gasDataset(500, 0, true),
			"later.csv":    gasDataset(500, 1_234_567, true),
			"long.csv":     gasDataset(2000, 0, true),
			"cut.csv":      gasDataset(10, 0, true)[:500],
			"nolabels.csv": gasDataset(10, 0, false),
			"normal.pcap":  capture,
			"empty":        nil,
		})
	})
}

package main

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"icsdqn/internal/testenv"
)

// flowTable is sorted by class. Only if told does anything but the order show it.
func flowTable(told bool) []byte {
	random, file := rand.New(rand.NewPCG(1, 1)), bytes.NewBufferString("id,src ip,proto,bytes,rate,kind\n")
	for i := range 1320 {
		class, size := i/440, 100*random.Float64()
		if told {
			size += 200 * float64(class)
		}
		rate := []string{"Infinity", "", "1.5", "2.5", "7"}[random.IntN(5)]
		fmt.Fprintf(file, "%d,192.0.2.%d,%s,%.1f,%s,%s\n", i, class, []string{"tcp", "udp"}[random.IntN(2)], size, rate, []string{"Benign", "Scan", "Flood"}[class])
	}
	return file.Bytes()
}

// processTable has hourly readings. From hour 2500 to 2549 the pressure is
// forged, within its range and its usual steps.
func processTable(from, to int) []byte {
	random, file := rand.New(rand.NewPCG(2, uint64(from))), bytes.NewBufferString("when,level,flow,pressure\n")
	for hour := from; hour < to; hour++ {
		level, flow := 5+2*math.Sin(float64(hour)/4), 40+10*math.Sin(float64(hour)/2.7)
		pressure := 30 + 3*level - flow/4 + 0.1*random.NormFloat64()
		if hour >= 2500 && hour < 2550 {
			pressure += (35 - pressure) / 3
		}
		fmt.Fprintf(file, "%s,%.2f,%.2f,%.2f\n", time.Date(2024, 1, 1, hour, 0, 0, 0, time.UTC).Format(time.DateTime), level, flow, pressure)
	}
	return file.Bytes()
}

func TestTables(t *testing.T) {
	testenv.Long(t)
	runScripts(t, "tables", func(env *testscript.Env) error {
		capture, err := gasCapture(1, 10)
		if err != nil {
			return err
		}
		return writeInputs(env, map[string][]byte{
			"flows.csv": flowTable(true), "sorted.csv": flowTable(false),
			"before.csv": processTable(0, 2000), "after.csv": processTable(2000, 3000),
			"normal.pcap": capture,
		})
	})
}

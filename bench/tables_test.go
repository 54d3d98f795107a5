package bench

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"icsdqn/internal/eval"
	"icsdqn/internal/testenv"
)

var networks = []string{"mlp", "arn", "gru", "mha-sconv"}

// evaluate runs eval, and reports its figures and what it took.
func evaluate(b *testing.B, program string, args ...string) {
	var r struct {
		eval.Metrics
		Episodes eval.Episodes
	}
	var took cost
	for b.Loop() {
		out := filepath.Join(b.TempDir(), "result.json")
		took = timeCommand(b, "sh", append([]string{"-c", `exec "$@" > "$0"`, out, program, "eval", "--json"}, args...)...)
		result, err := os.ReadFile(out)
		must(b, err)
		must(b, json.Unmarshal(result, &r))
	}
	b.ReportMetric(0, "ns/op") // hides it
	for unit, v := range map[string]float64{
		"accuracy": r.Accuracy, "F1": r.F1, "%FP": 100 * r.FPR, "rows-tested": float64(r.TP + r.FP + r.FN + r.TN),
		"cpu-s": took.cpu.Seconds(), "peak-MB": took.peakMB,
	} {
		b.ReportMetric(v, unit)
	}
	if r.Episodes.Total > 0 {
		b.ReportMetric(float64(r.Episodes.Found), fmt.Sprintf("of-%d-episodes", r.Episodes.Total))
	}
}

// BenchmarkNetworks gives the figures of every network on the public datasets.
func BenchmarkNetworks(b *testing.B) {
	program := buildCommand(b)
	for _, net := range networks {
		b.Run("gas/"+net, func(b *testing.B) {
			evaluate(b, program, testenv.Data(b, "gas/IanArffDataset.csv.gz"), "--net", net)
		})
		b.Run("unsw/"+net, func(b *testing.B) {
			evaluate(b, program, testenv.Data(b, "tables/UNSW_NB15_testing-set.csv.gz"), "--split", "shuffle", "--net", net)
		})
		b.Run("batadal/"+net, func(b *testing.B) {
			evaluate(b, program, testenv.Data(b, "tables/BATADAL_dataset03.csv.gz"), "--normal-only", "--net", net,
				"--test", testenv.Data(b, "tables/BATADAL_dataset04.csv.gz"), "--attacks", testenv.Data(b, "tables/BATADAL_dataset04.attacks.csv"))
		})
	}
}

// BenchmarkFullSizeTables runs eval on made-up files with the header, the
// spellings and the length of SWaT and ROSIDS23. Only the cost means anything.
func BenchmarkFullSizeTables(b *testing.B) {
	program := buildCommand(b)
	for name, write := range map[string]func(*testing.B, string){"swat.xlsx": writeSWaT, "rosids23.csv": writeROSIDS} {
		b.Run(name, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), name)
			write(b, path)
			evaluate(b, program, path)
		})
	}
}

func publishedHeader(b *testing.B, name string) []string {
	header, err := os.ReadFile(testenv.Data(b, "tables/"+name))
	must(b, err)
	return strings.Split(strings.TrimRight(string(header), "\r\n"), ",")
}

func writeSWaT(b *testing.B, path string) {
	const rows = 449_919
	names, book, random := publishedHeader(b, "swat-header.txt"), excelize.NewFile(), rand.New(rand.NewPCG(1, 1))
	defer book.Close()
	sheet, err := book.NewStreamWriter("Sheet1")
	must(b, err)
	cells := make([]any, len(names))
	for i, name := range names {
		cells[i] = name
	}
	must(b, sheet.SetRow("A1", []any{nil, "P1"}))
	must(b, sheet.SetRow("A2", cells))
	for row := range rows {
		cells[0], cells[len(cells)-1] = time.Date(2015, 12, 28, 10, 0, row, 0, time.UTC).Format(" 2/1/2006 3:04:05 PM"), "Normal"
		for i := 1; i < len(cells)-1; i++ {
			wave := math.Sin(float64(row)/float64(200+40*(i/8)) + float64(i))
			if cells[i] = math.Round(1e4*(100+20*wave+random.NormFloat64()/10)) / 1e4; !strings.Contains(names[i], "IT") {
				cells[i] = math.Round(1.5 + wave/2) // a pump or a valve
			}
		}
		if row%12_000 > 10_500 {
			cells[2], cells[len(cells)-1] = 700, []string{"Attack", "A ttack"}[row/12_000%2]
		}
		must(b, sheet.SetRow(fmt.Sprint("A", row+3), cells))
	}
	must(b, sheet.Flush())
	must(b, book.SaveAs(path))
}

func writeROSIDS(b *testing.B, path string) {
	names, random := publishedHeader(b, "rosids23-header.txt"), rand.New(rand.NewPCG(1, 1))
	file, err := os.Create(path)
	must(b, err)
	out := bufio.NewWriter(file)
	fmt.Fprintln(out, strings.Join(names, ","))
	for class, rows := range []int{62_511, 31_000, 30_064, 7817, 5289} {
		for row := range rows {
			when := time.Date(2023, 7, 3+class, 9, 0, row/10, 0, time.UTC).Format("02/01/2006 03:04:05 PM")
			fmt.Fprintf(out, "flow-%d,192.0.2.%d,%d,192.0.2.99,11311,6,%s", row, class, 32768+random.IntN(9999), when)
			for i, name := range names[7 : len(names)-1] {
				if strings.HasSuffix(name, "/s") && random.IntN(100) == 0 {
					fmt.Fprint(out, []string{",", ",Infinity", ",NaN"}[random.IntN(3)])
				} else {
					fmt.Fprintf(out, ",%.6g", math.Exp(random.NormFloat64()+float64(class*i%5)/2))
				}
			}
			fmt.Fprintln(out, ","+[]string{"Benign", "DoS", "Subflood", "UnauthPub", "UnauthSub"}[class])
		}
	}
	must(b, out.Flush())
	must(b, file.Close())
}

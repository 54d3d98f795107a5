package table

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"icsdqn/internal/input"
	"icsdqn/internal/testenv"
)

func hasTime(names []string) bool { return slices.Contains(names, "time") }

// read returns the time and the flow rate of each row in turn.
func read(dir, content string) ([]float64, error) {
	path := filepath.Join(dir, "t.csv")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		return nil, err
	}
	f, err := input.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	r, err := Open(f, hasTime)
	if err != nil {
		return nil, err
	}
	timeCol, _ := r.Column("time")
	flowCol, hasFlow := r.Column("flow", "Flow_Rate")
	var values []float64
	for r.Next() {
		t, err := r.Time(timeCol)
		if err != nil {
			return nil, err
		}
		if values = append(values, t); hasFlow {
			flow, err := r.Number(flowCol)
			if err != nil {
				return nil, err
			}
			values = append(values, flow)
		}
	}
	return values, r.Err()
}

func TestSpellings(t *testing.T) {
	const clean = "time,flow rate\n1.5,-0\n2,?\n3,1234.5\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, content := range map[string]string{
		"clean":          clean,
		"bom":            "\ufeff" + clean,
		"utf-16":         utf16,
		"crlf":           strings.ReplaceAll(clean, "\n", "\r\n"),
		"cr":             strings.ReplaceAll(clean, "\n", "\r"),
		"titles":         "Flow over time\nExported,today\n\n" + clean,
		"decimal comma":  "sep=;\nTime;Flow-Rate;\n1,5;-0;\n;;\n2;;\n3;1.234,5;",
		"half converted": "time;flow\n1,500;-0.0\n2.0;\n3;1234,5\n",
		"tabs":           "note\ttime\tflow\n\t1.5\t−0\n\t2\t\n \n\t3\t1,234.5\n",
		"spaces":         "  time   flow_rate\n 1.5  -0 \n2 n/a\n3 1234.5\n",
		"quotes":         "\" TIME\", \"Flow  Rate\"\n\"1,5\", \"-0\"\n2, NaN\n3,\"1 234,5\"\n",
		"arff":           "% gas\n@RELATION g\n@attribute 'time' real\n@attribute 'flow rate' real\n\n@data\n1.5,'-0'\n% note\n2,?\n3,1234.5\n",
	} {
		got, err := read(t.TempDir(), content)
		if want := "[1.5 -0 2 NaN 3 1234.5]"; err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v; want %s", name, got, err, want)
		}
	}
}

func TestTimes(t *testing.T) {
	const want = 1735689599.5
	for _, cell := range []string{
		"1735689599.5", "1735689599500", "1735689599500000000", "2024-12-31 23:59:59.5", "2025-01-01T05:29:59.5+05:30",
		"31/12/2024 11:59:59.5 pm", "12/31/24 23:59:59.5", "31.12.2024 23:59:59,5", "31 Dec 2024 23:59:59.5 UTC",
	} {
		got, err := read(t.TempDir(), "time;x\n"+cell+";0.5\n")
		if err != nil || math.Abs(got[0]-want) > 1e-6 {
			t.Errorf("%s: got %v, %v", cell, got, err)
		}
	}
	got, err := read(t.TempDir(), "time\n02/01/70 00\n13/01/70 01\n00:01:00.25\n")
	if want := []float64{86400, 12*86400 + 3600, 60.25}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestErrors(t *testing.T) {
	for content, want := range map[string]string{
		"a,b\n1,2\n":                      "t.csv: no header row",
		"title\r\ntime,flow\r\n1,2\r\n3":  "line 4: the row has 1 of the header's 2 columns",
		"time,flow\n1,2,5\n":              "line 2: the row has 3 columns",
		"time,Flow\n\n1,2 bar\n":          `line 3: "2 bar" in column "Flow" is not a number`,
		"time;flow\n1;1,234\n":            "could be a fraction or thousands",
		"time,flow\n1,\"2\n3,4\n":         "line 2: a quotation mark",
		"time,flow\n01/02/2024 10:00,1\n": "the day or the month first",
		"time,flow\n,1\n":                 "is not a time",
		"PK\x03\x04":                      "save the table as CSV",

		"time" + strings.Repeat(",x", MaxColumns):         "the limit is 10000",
		strings.Repeat("x", 2*MaxRowBytes):                "longer than 1 MB",
		"time\n\"" + strings.Repeat("1\n", 2*MaxRowBytes): "longer than 1 MB",
	} {
		if _, err := read(t.TempDir(), content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", content, err, want)
		}
	}
}

func TestNumbersSurviveAnyDialect(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		separator := rapid.SampledFrom([]string{",", ";", "\t", " ", "|"}).Draw(t, "separator")
		end := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "end")
		content, want := "time"+separator+"flow"+end, []float64(nil)
		for _, x := range rapid.SliceOf(rapid.Float64()).Draw(t, "values") {
			content += "0.5" + separator + strconv.FormatFloat(x, 'g', -1, 64) + end
			want = append(want, 0.5, x)
		}
		if separator != "," && rapid.Bool().Draw(t, "decimal comma") {
			content = strings.ReplaceAll(content, ".", ",")
		}
		if got, err := read(dir, content); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add("time;flow\n1,5;2\n")
	f.Add("@attribute time real\n@data\n'13/01/14 00'\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		if _, err := read(dir, content); err != nil && (!strings.Contains(err.Error(), "t.csv") || strings.Contains(err.Error(), "\n")) {
			t.Errorf("%q is not one line that names the file", err)
		}
	})
}

func BenchmarkGasPipeline(b *testing.B) {
	path := testenv.Data(b, "gas/IanArffDataset.csv.gz")
	for b.Loop() {
		f, err := input.Open(path)
		if err != nil {
			b.Fatal(err)
		}
		r, err := Open(f, hasTime)
		for err == nil && r.Next() {
			for col := 0; err == nil && col < len(r.Names()); col++ {
				_, err = r.Number(col)
			}
		}
		if err != nil || r.Err() != nil {
			b.Fatal(err, r.Err())
		}
		f.Close()
	}
}

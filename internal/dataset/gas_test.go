package dataset

import (
	"bufio"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"icsdqn/internal/input"
	"icsdqn/internal/testenv"
	"icsdqn/record"
)

// Made-up rows in the dataset's layout: a cycle, an attack, and a reply alone.
const (
	header = "address,function,length,setpoint,gain,reset rate,deadband,cycle time,rate,system mode,control scheme,pump,solenoid," +
		"pressure measurement,crc rate,command response,time,binary result,categorized result,specific result\n"
	rows = `9,3,16,?,?,?,?,?,?,?,?,?,?,?,16705,1,1700000000.25,0,0,0
9,3,46,?,?,?,?,?,?,?,?,?,?,2.5,16705,0,1700000000.5,0,0,0
9,16,90,12,100,0.25,0.5,1,0,2,1,0,1,?,16705,1,1700000001,0,0,0
9,16,16,?,?,?,?,?,?,?,?,?,?,?,16705,0,1700000001.25,0,0,0
9,43,12,?,?,?,?,?,?,?,?,?,?,?,16705,1,1700000002,1,7,23
9,171,10,?,?,?,?,?,?,?,?,?,?,?,16705,0,1700000002.25,1,7,23
9,3,46,?,?,?,?,?,?,?,?,?,?,-0,16705,0,1700000003,1,1,29
`
)

func load(text string) (*Dataset, error) {
	return Load(&input.File{Reader: bufio.NewReader(strings.NewReader(text)), Name: "gas"}, nil, TableOptions{}, func(string) {}, nil)
}

func mustLoad(t *testing.T, text string) *Dataset {
	t.Helper()
	d, err := load(text)
	if err != nil {
		t.Fatal(err)
	}
	// Exchanges are numbered across the process; count from this file's first.
	first := d.Records[0].Exchange
	for i := range d.Records {
		if r := &d.Records[i]; r.Exchange != 0 {
			r.Exchange -= first - 1
		}
	}
	return d
}

func arff() string {
	text := "% made up\n@relation gas\n\n"
	for name := range strings.SplitSeq(strings.TrimSpace(header), ",") {
		text += "@attribute '" + name + "' real\n"
	}
	return text + "\n@data\n" + rows
}

func TestRowsBecomeWireRecords(t *testing.T) {
	d := mustLoad(t, header+rows)
	r := d.Records
	for what, holds := range map[string]bool{
		"the time and unit": r[0].Time.Equal(time.Unix(1700000000, 25e7)) && r[0].Device.Unit == 9,
		"the reading":       r[1].Span().String() == "holding registers 2999-3007" && slices.Equal(r[1].Values[7:], []float64{0x4020, 0}),
		"the write": r[2].Span().Start == 3049 &&
			slices.Equal(r[2].Values, []float64{1, 2, 0, 1, 0, 0, 0x4140, 0, 100 << 8, 0, 0x3e80, 0, 0, 0, 0x3f00, 0, 0x3f80, 0}),
		"the pairing":      r[1].Reply && r[1].Exchange == r[0].Exchange && r[3].Exchange == r[2].Exchange && r[2].Exchange != r[0].Exchange,
		"the exception":    r[5].Op.Function == 43 && r[5].Exception != 0 && r[5].Faults == 0,
		"the lone reply":   r[6].Faults == record.Unpaired && r[6].Origin.Frame == 7,
		"the normal label": d.Labelled && d.Labels[3] == record.Normal && d.Attacks[3] == Attack{},
		"the attack label": d.Labels[4] == record.Attack && d.Attacks[4] == Attack{"Recon", 23},
	} {
		if !holds {
			t.Errorf("%s is wrong in %+v", what, d)
		}
	}
}

func TestEveryFormGivesTheSameDataset(t *testing.T) {
	want := mustLoad(t, header+rows)
	for form, text := range map[string]string{
		"ARFF":            arff(),
		"decimal commas":  strings.NewReplacer(",", ";", ".", ",").Replace(header + rows),
		"empty cells":     "Gas pipeline\n\n" + strings.ToUpper(header) + strings.NewReplacer("?", "", "\n", "\r\n").Replace(rows),
		"other checksums": header + strings.ReplaceAll(rows, "16705", "12345"),
	} {
		if got := mustLoad(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", form, got)
		}
	}
}

func TestChecksumCountsOnlyWhenIllFormed(t *testing.T) {
	for _, r := range mustLoad(t, header+strings.ReplaceAll(rows, "16705", "65535")).Records {
		if r.Faults&record.BadChecksum == 0 {
			t.Errorf("row %d has a good checksum", r.Origin.Frame)
		}
	}
}

func TestLabelsDoNotReachRecords(t *testing.T) {
	var unlabelled string
	for line := range strings.Lines(header + rows) {
		cells := strings.Split(line, ",")
		unlabelled += strings.Join(cells[:len(cells)-3], ",") + "\n"
	}
	got := mustLoad(t, unlabelled)
	if got.Labelled || !reflect.DeepEqual(got.Records, mustLoad(t, header+rows).Records) {
		t.Errorf("got %+v", got)
	}
}

func TestTimeReachesOnlyTheTimestamp(t *testing.T) {
	later := mustLoad(t, header+strings.ReplaceAll(rows, ",1700000", ",1700001"))
	for i := range later.Records {
		later.Records[i].Time = later.Records[i].Time.Add(-1000 * time.Second)
	}
	if !reflect.DeepEqual(later, mustLoad(t, header+rows)) {
		t.Errorf("got %+v", later)
	}
}

func TestBadFiles(t *testing.T) {
	changed := func(from, to string) string { return strings.Replace(header+rows, from, to, 1) }
	for want, text := range map[string]string{
		"neither a capture nor a known dataset":       "hello\n",
		"no rows":                                     header,
		"no column named gain":                        changed("gain", "boost"),
		`line 2: "256" in column "address"`:           changed("9,3", "256,3"),
		`line 2: "3.5" in column "function"`:          changed("9,3", "9,3.5"),
		`line 3: "high" in column "pressure`:          changed("2.5", "high"),
		`line 4: "?" in column "setpoint" is missing`: changed("90,12", "90,?"),
		`line 6: "8" in column "categorized`:          changed("1,7,23", "1,8,23"),
		`line 2: "soon" in column "time"`:             changed("1700000000.25", "soon"),
		`line 2: "1e300" in column "time"`:            changed("1700000000.25", "1e300"),
		"line 8: the row has":                         header + rows[:len(rows)-20],
	} {
		if _, err := load(text); err == nil || !strings.HasPrefix(err.Error(), "gas: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRoundedTimesAreToldOf(t *testing.T) {
	rounded := regexp.MustCompile(`(17\d{8})\.\d+`).ReplaceAllString(rows, "$1")
	for text, want := range map[string]int{rows: 0, rounded: 1} {
		if _, warnings, err := loadTable(header+text, TableOptions{}); err != nil || len(warnings) != want {
			t.Errorf("got %q, %v", warnings, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	testenv.AddMutants(f, header+rows)
	testenv.AddMutants(f, arff())
	f.Fuzz(func(t *testing.T, text string) {
		d, err := load(text)
		if err != nil {
			return
		}
		if len(d.Labels) != len(d.Records) || len(d.Attacks) != len(d.Records) {
			t.Fatalf("%d records, %d labels, %d attacks", len(d.Records), len(d.Labels), len(d.Attacks))
		}
		notAWord := func(v float64) bool { return v != math.Trunc(v) || v < 0 || v > math.MaxUint16 }
		for _, r := range d.Records {
			if len(r.Values) != 0 && len(r.Values) != int(r.Span().Count) || slices.ContainsFunc(r.Values, notAWord) {
				t.Fatalf("no wire carries %+v", r)
			}
		}
	})
}

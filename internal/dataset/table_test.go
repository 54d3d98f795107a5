package dataset

import (
	"bufio"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"icsdqn/internal/input"
	"icsdqn/internal/testenv"
	"icsdqn/record"
)

func loadTable(text string, o TableOptions) (d *Dataset, warnings []string, err error) {
	f := &input.File{Reader: bufio.NewReader(strings.NewReader(text)), Name: "t.csv"}
	d, err = Load(f, nil, o, func(w string) { warnings = append(warnings, w) }, nil)
	return d, warnings, err
}

func loaded(t *testing.T, text string, o TableOptions) *Dataset {
	t.Helper()
	d, _, err := loadTable(text, o)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func classes(d *Dataset) (names []string) {
	for row, label := range d.Labels {
		names = append(names, [...]string{record.Unlabelled: "?", record.Normal: "-", record.Attack: d.Class(row)}[label])
	}
	return names
}

func TestKnownTables(t *testing.T) {
	for _, c := range []struct {
		format, text    string
		series          bool
		inputs, classes string
		first           string
	}{
		{
			"UNSW-NB15", "\ufeffid,proto,sbytes,dbytes,sttl,dttl,stcpb,attack_cat,label\r\n1,udp,1,2,3,4,5,Normal,0\r\n2,tcp,1,2,3,4,5,DoS,1\r\n",
			false, "proto sbytes dbytes sttl dttl", "- Attack", "1970-01-01 00:00:01",
		}, {
			"CICFlowMeter flows", "Flow ID, Source IP, Src Port, Dst Port, Timestamp, Flow Duration, Flow IAT Mean, Flow Duration, Label\n" +
				"a,10.0.0.1,1,2,02/03/2023 01:00:00 PM,5,Infinity,5,BENIGN\nb,10.0.0.1,1,2,02/03/2023 01:00:01 PM,6,,6,UnauthPub\nb,10.0.0.1,1,2,02/03/2023 01:00:01 PM,6,,6,No Label\n",
			false, "Flow Duration Flow IAT Mean", "- UnauthPub ?", "2023-03-02 13:00:00",
		}, {
			"SWaT", ";P1\n Timestamp;FIT101;LIT101; MV101;Normal/Attack\n 2/1/2016 4:00:00 PM;2,5;500;2;Normal\n 2/1/2016 4:00:01 PM;2,5;500;2;A ttack\n 2/1/2016 4:00:02 PM;2,5;500;2;Attack\n",
			true, "FIT101 LIT101 MV101", "- Attack Attack", "2016-01-02 16:00:00",
		}, {
			"BATADAL", "DATETIME, L_T1, F_PU1, S_PU1, ATT_FLAG\n04/07/16 00, 1, 2, 1, -999\n04/07/16 01, 1, 2, 1, 1.00\n04/07/16 02, 1, 2, 1, 0\n",
			true, "L_T1 F_PU1 S_PU1", "? Attack -", "2016-07-04 00:00:00",
		}, {
			"Mississippi 2014", "@relation gas\n@attribute 'command_address' real\n@attribute 'response_address' real\n@attribute 'time' real\n@attribute 'result' {'0','1'}\n@data\n4,4,1.1,0\n4,4,1.2,1\n4,4,1.2,7\n",
			false, "command_address response_address time", "- NMRI Recon", "1970-01-01 00:00:01",
		},
	} {
		d := loaded(t, c.text, TableOptions{})
		got := fmt.Sprint(d.Table.Format, d.Table.Schema.Series, d.Table.Inputs, classes(d), d.Records[0].Time.Format(time.DateTime))
		if want := fmt.Sprint(c.format, c.series, []string{c.inputs}, []string{c.classes}, c.first); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestColumnsThatGiveTheLabelAwayAreLeftOut(t *testing.T) {
	text := "n,peer,seen,token,verdict,attack type,size,kind,note,y\n"
	for i := range 40 {
		text += fmt.Sprintf("%d,10.0.0.%d,2024-05-01 10:00:%02d,x%d,%s,a,%d,%s,1,%d\n", 100+i, i%2, i, i, []string{"benign", "worm"}[i%2], i*i%7, []string{"tcp", "udp"}[i/3%2], i%2)
	}
	table := loaded(t, text, TableOptions{Label: "Y", Ignore: []string{"note"}}).Table
	want := []Omission{
		{"n", anIdentifier}, {"peer", anAddress}, {"seen", aTimestamp}, {"token", anIdentifier},
		{"verdict", anotherLabel}, {"attack type", anotherLabel}, {"note", "as asked"},
	}
	if !slices.Equal(table.LeftOut, want) || !slices.Equal(table.Inputs, []string{"size", "kind"}) {
		t.Errorf("inputs %v, and left out %v", table.Inputs, table.LeftOut)
	}
}

func TestLabels(t *testing.T) {
	for _, c := range []struct{ labels, normal, want string }{
		{"0 1 2 ?", "", "- 1 2 ?"},
		{"False TRUE", "", "- Attack"},
		{"normal. Smurf smurf. unknown", "", "- Smurf Smurf ?"},
		{"1 -1", "1", "- Attack"},
		{"1 -1", "-1", "Attack -"},
		{"Fine leak", "fine", "- leak"},
	} {
		text := "x,y\n3," + strings.ReplaceAll(c.labels, " ", "\n3,") + "\n"
		if got := strings.Join(classes(loaded(t, text, TableOptions{Label: "y", Normal: c.normal})), " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.labels, got, c.want)
		}
	}
}

func TestALaterTableIsReadAsTheFirst(t *testing.T) {
	first := loaded(t, "at,level,mode\n1,5,auto\n2,,Hand\n", TableOptions{Time: "at"})
	later := loaded(t, "MODE,extra,Level,at\nｈand.,9,6,3\nMODE,extra,Level,at\noff,9,7,4\n", TableOptions{Schema: first.Table.Schema})
	var got [][]float64
	for _, r := range slices.Concat(first.Records, later.Records) {
		got = append(got, r.Values)
	}
	if want := [][]float64{{5, 0}, {5, 1}, {6, 1}, {7, 2}}; !reflect.DeepEqual(got, want) || first.Labelled || first.Labels[0] != record.Normal {
		t.Errorf("got %v, labelled %v", got, first.Labels)
	}
	if flows := loaded(t, "a,y\n5,0\n,1\n", TableOptions{Label: "y"}); !math.IsNaN(flows.Records[1].Values[0]) {
		t.Error("a flow took a value from the row above")
	}
}

func TestIntervalsLabelRows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "attacks.csv")
	text := "file,start,end_inclusive\nt.csv,05/07/16 01,05/07/16 02\nother.csv,05/07/16 00,13/07/16 00\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	intervals, err := ReadIntervals(path)
	if err != nil {
		t.Fatal(err)
	}
	const rows = "DATETIME,L_T1,F_PU1,S_PU1,ATT_FLAG\n05/07/16 00,1,2,1,-999\n05/07/16 01,1,2,1,-999\n05/07/16 02,1,2,1,1\n05/07/16 03,1,2,1,-999\n"
	if got := classes(loaded(t, rows, TableOptions{Attacks: intervals})); !slices.Equal(got, []string{"-", "Attack", "Attack", "-"}) {
		t.Errorf("got %v", got)
	}
	d, warnings, err := loadTable(strings.ReplaceAll(rows, "/16", "/17"), TableOptions{Attacks: intervals})
	if err != nil || slices.Contains(d.Labels, record.Normal) || len(warnings) != 2 {
		t.Errorf("the intervals of another year gave %v, %q, %v", classes(d), warnings, err)
	}
}

func TestTableRefusals(t *testing.T) {
	for _, c := range []struct {
		text string
		o    TableOptions
		want string
	}{
		{"a,b\n1,2\n", TableOptions{}, "--label and --time"},
		{"a,b\n1,2\n", TableOptions{Label: "c"}, `no header has a column named "c"`},
		{"a,b\n1,2\n", TableOptions{Label: "b", Time: "c"}, `no column is named "c"; choose from "a, b"`},
		{"a,b\n", TableOptions{Label: "b"}, "no rows"},
		{"id,b\n1,2\n", TableOptions{Label: "b"}, "add some measurements"},
		{"a,b\n1,0\n2,0\n3,0\n4,0\n5,0\nfive,0\n", TableOptions{Label: "b"}, `line 7: "five" in column "a" is not a number`},
		{"id,a,b\n1,2,0\nTotal,2,\n", TableOptions{Label: "b"}, "line 3: this row sums up"},
		{"sbytes,dbytes,sttl,dttl\n1,2,3,4\n", TableOptions{Use: AsSeries}, "stand alone"},
		{"a;b\n1.234;0\n", TableOptions{Label: "b"}, "could be a fraction or thousands"},
		{"t,a\n2,1\n1,1\n", TableOptions{Time: "t"}, "oldest first"},
		{"t,a\n01/02/2024,1\n", TableOptions{Time: "t"}, "the day or the month first"},
		{"a,b\n1,0\n", TableOptions{Label: "b", Attacks: []Interval{{}}}, "name one with --time"},
		{"a,c\n1,0\n", TableOptions{Schema: &record.Schema{Columns: []record.Column{{Name: "a"}, {Name: "b"}}}}, `missing: "b"`},
	} {
		if _, _, err := loadTable(c.text, c.o); err == nil || !strings.HasPrefix(err.Error(), "t.csv: ") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestPublicTables(t *testing.T) {
	for name, want := range map[string]string{
		"UNSW_NB15_testing-set.csv.gz": "82332 rows, 40 inputs, 37000 normal",
		"BATADAL_dataset03.csv.gz":     "8761 rows, 43 inputs, 8761 normal",
		"BATADAL_dataset04.csv.gz":     "4177 rows, 43 inputs, 0 normal",
	} {
		f, err := input.Open(testenv.Data(t, "tables/"+name))
		if err != nil {
			t.Fatal(err)
		}
		d, err := Load(f, nil, TableOptions{}, func(string) {}, nil)
		if f.Close(); err != nil {
			t.Fatal(err)
		}
		normal := d.Filter(func(row int) bool { return d.Labels[row] == record.Normal })
		if got := fmt.Sprintf("%d rows, %d inputs, %d normal", len(d.Records), len(d.Table.Inputs), len(normal.Records)); got != want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add("t,a,b,y\n1,2,x,0\n2,,y,DoS\n", true)
	f.Add("DATETIME;L_T1;F_PU1;S_PU1;y\n04/07/16 00;1,5;2;1;-999\n", false)
	f.Fuzz(func(t *testing.T, text string, series bool) {
		o := TableOptions{Label: "y", Use: map[bool]Use{true: AsSeries}[series]}
		d, _, err := loadTable(text, o)
		if err == nil && (len(d.Records[0].Values) != len(d.Table.Inputs) || slices.Contains(d.Table.Inputs, d.Table.Label)) {
			t.Errorf("inputs %q, label %q and values %v", d.Table.Inputs, d.Table.Label, d.Records[0].Values)
		}
	})
}

func FuzzIntervals(f *testing.F) {
	testenv.AddMutants(f, "start,end,type\n13/09/2016 23:00,16/09/2016 00:00,DoS\n1700000000,1700000001.5,\n")
	path := filepath.Join(f.TempDir(), "attacks.csv")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		intervals, err := ReadIntervals(path)
		if err == nil && (len(intervals) == 0 || slices.ContainsFunc(intervals, func(v Interval) bool { return v.To.Before(v.From) })) {
			t.Errorf("accepted %v", intervals)
		}
	})
}

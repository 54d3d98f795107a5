package pointmap

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"icsdqn/features"
	"icsdqn/record"
)

func read(t *testing.T, text string) ([]features.Declaration, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "map")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func show(points []features.Declaration) string {
	text, _ := json.Marshal(points)
	return string(text)
}

func number(v float64) *float64 { return &v }

func documented(tb testing.TB) (examples []string) {
	tb.Helper()
	page, err := os.ReadFile("../../docs/point-map.md")
	if err != nil {
		tb.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?s)```(?:csv|yaml)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		examples = append(examples, match[1])
	}
	if len(examples) != 2 {
		tb.Fatalf("found %d examples, want 2", len(examples))
	}
	return examples
}

func TestDocumentedMapHoweverSaved(t *testing.T) {
	one := record.Device{Unit: 1}
	want := []features.Declaration{
		{Device: one, Table: record.HoldingRegisters, Encoding: features.Encoding{Address: 100, Type: features.Uint16}, Name: "Pressure", Unit: "bar", Scale: 0.01, Min: number(0), Max: number(8)},
		{Device: one, Table: record.HoldingRegisters, Encoding: features.Encoding{Address: 201, Type: features.Uint16}, Name: "Setpoint", Unit: "bar", Scale: 0.01, Min: number(3.5), Max: number(6.5)},
		{Device: one, Table: record.InputRegisters, Encoding: features.Encoding{Address: 10, Type: features.Float32, Swapped: true}, Name: "Gas temperature", Unit: "°C", Min: number(-20), Max: number(60)},
		{Device: one, Table: record.Coils, Encoding: features.Encoding{Type: features.Bit}, Name: "Vent"},
	}
	examples := documented(t)
	forms := map[string]string{
		"csv":            examples[0],
		"yaml":           examples[1],
		"decimal commas": strings.NewReplacer(",", ";", ".", ",").Replace(examples[0]),
		"title":          "Plant: north\nAddress list, revision 2\n\n" + examples[0] + ",,,,,,,,\n",
		"other titles":   strings.Replace(examples[0], "name,reference,unit_id,type", "Tag Name,REFERENCE,Slave ID,DataType", 1),
		"thousands":      strings.Replace(examples[0], "40101", `"40,101"`, 1),
		"comments":       "# name, address\n---\n" + examples[1] + "---\n",
	}
	for form, text := range forms {
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		for _, saved := range []string{text, "\ufeff" + windows, wide, strings.ReplaceAll(text, "\n", "\r")} {
			if got, err := read(t, saved); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %s, %v", form, show(got), err)
			}
		}
	}
}

func TestPlaces(t *testing.T) {
	for keys, want := range map[string]string{
		"reference: 40001":                  "holding register 0",
		"reference: 400001":                 "holding register 0",
		"reference: 465536":                 "holding register 65535",
		"reference: 440001":                 "holding register 40000",
		"reference: 10001":                  "discrete input 0",
		"reference: 010001":                 "coil 10000",
		"reference: 00017":                  "coil 16",
		"reference: 17, table: coil":        "coil 16",
		"reference: 30011, address: 10":     "input register 10",
		"address: 010, table: 4x":           "holding register 10",
		"address: 0x9C40, table: holding":   "holding register 40000",
		"address: 30775, table: holding":    "holding register 30775",
		"address: 0, table: Input_Register": "input register 0",
	} {
		points, err := parse("map", []byte("- {"+keys+"}"))
		if err != nil {
			t.Errorf("%s: %v", keys, err)
		} else if got := (record.Span{Table: points[0].Table, Start: points[0].Address}).String(); got != want {
			t.Errorf("%s is %s, want %s", keys, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	const first = "points:\n- {reference: 40011, type: real, unit_id: 1}\n"
	refusals := map[string]string{
		"hello":                                    "not a point map",
		"PK\x03\x04":                               "save the table as CSV",
		"points:\n":                                "no points",
		"name,reference\n":                         "no points",
		"points: [\n":                              "line 1",
		first + "---\n" + first:                    "a second document",
		first + "points: []":                       `line 3: key "points"`,
		first + "scale: 2":                         `line 3: key "scale"`,
		first + "- level":                          "line 3: a point is a set of keys",
		first + "- name: a\n  maxx: 1":             `line 4: unknown key "maxx"`,
		"name,register\na,1":                       `column "register" does not say how it counts`,
		"name,reference,offset\na,40001,1":         `unknown column "offset"`,
		"name,tag,reference\na,b,40001":            "a second time",
		"name,reference\n\n\"a\nb\",40001":         "line 3: name",
		"name,reference,unit\na,40001,\xb0C":       "CSV UTF-8",
		"name;reference;max\na;40001;1.500":        `line 2: max "1.500"`,
		"name,table,address\na,holding,\"40,001\"": "looks like a manual's reference",
		strings.Repeat("\n", MaxBytes+1):           "4 MB",
		"points: " + strings.Repeat("[", 100_000):  "depth",
	}
	for keys, want := range map[string]string{
		"name: a":                           "has no place",
		"address: 40001":                    "looks like a manual's reference",
		"address: 40001, table: holding":    "0x9C41",
		"address: 00017, table: coil":       "looks like a manual's reference",
		"address: 5":                        "needs a table",
		"address: 65536, table: coil":       "0 to 65535",
		"address: -1, table: coil":          "whole number",
		"address: 1, table: memory":         "is not known",
		"address: 1, reference: 40001":      "is address 0, not 1",
		"reference: 40000":                  "counts from 0",
		"reference: 17":                     "does not name its table",
		"reference: 20001":                  "is not a reference",
		"reference: 465537":                 "is not a reference",
		"reference: 0x0001":                 "whole number",
		"reference: 40001.3":                "not their bits",
		"reference: 30001, table: holding":  "among the input registers",
		"reference: 40011":                  "register 10 is already taken by the point on line 2",
		"reference: 40012, unit_id: 1":      "register 11 is already taken",
		"reference: 40010, type: dint":      "register 10 is already taken",
		"reference: 40011, device: '::1'":   "already taken",
		"reference: 465536, type: real":     "two registers",
		"reference: 00001, type: int":       "one bit",
		"reference: 40001, type: lreal":     "is not known",
		"reference: 40001, word_order: big": "is not known",
		"reference: 40001, unit: 4":         "unit_id",
		"reference: 40001, unit_id: 256":    "0 to 255",
		"reference: 40001, device: plc1":    "IP address",
		"reference: 40001, scale: 0":        "zero",
		"reference: 40001, max: 5 bar":      "not a number",
		"reference: 40001, max: inf":        "too large",
		"reference: 40001, min: 2, max: 1":  "above max",
		"reference: 40001, min: -40":        "needs a type",
		"reference: 40001, min: 1, min: 2":  "a second time",
		"reference: 40001, unit: [bar]":     "single value",
		`reference: 40001, name: "\e[2J"`:   "control character",
		`reference: 40001, name: "a\u202e"`: "control character",
		"reference: 40001, name: " + strings.Repeat("a", MaxTextLength+1): "longer than",
	} {
		refusals[first+"- {"+keys+"}"] = "line 3: .*" + want
	}
	var many strings.Builder
	for i := range MaxPoints + 1 {
		fmt.Fprintf(&many, "a,%d\n", 400001+i)
	}
	refusals["name,reference\n"+many.String()] = "more than 50000 points"

	for text, want := range refusals {
		if _, err := parse("map", []byte(text)); err == nil || !regexp.MustCompile(`^map: .*`+want+`.*$`).MatchString(err.Error()) {
			t.Errorf("%.100q: got %v, want %q", text, err, want)
		}
	}
}

func overlap(a, b features.Declaration) bool {
	return a.Table == b.Table && a.Address < b.Address+b.Type.Words() && b.Address < a.Address+a.Type.Words() &&
		(a.AnyUnit || b.AnyUnit || a.Device.Unit == b.Device.Unit) &&
		(!a.Device.Addr.IsValid() || !b.Device.Addr.IsValid() || a.Device.Addr == b.Device.Addr)
}

func anyOverlap(points []features.Declaration) bool {
	for i, a := range points {
		for _, b := range points[:i] {
			if overlap(a, b) {
				return true
			}
		}
	}
	return false
}

// A map is read back as it was meant, in either format, unless it overlaps.
func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want []features.Declaration
		csv, yaml := "name,reference,device,unit_id,type,max\n", "points:\n"
		base := rapid.Uint32Range(0, 65520).Draw(t, "base")
		for range rapid.IntRange(1, 5).Draw(t, "points") {
			device := rapid.SampledFrom([]string{"", "192.0.2.1", "192.0.2.2"}).Draw(t, "device")
			id := rapid.SampledFrom([]string{"", "0", "7"}).Draw(t, "unit")
			d := features.Declaration{
				Table: record.HoldingRegisters, AnyUnit: id == "",
				Name: rapid.StringMatching(`[a-zé][a-z ,;:#-]{0,8}[a-z]`).Draw(t, "name"),
				Max:  number(rapid.Float64Range(-1e9, 1e9).Draw(t, "max")),
			}
			d.Address = base + rapid.Uint32Range(0, 8).Draw(t, "offset")
			d.Type = features.Type(rapid.IntRange(int(features.Uint16), int(features.Float32)).Draw(t, "type"))
			d.Device.Addr, _ = netip.ParseAddr(device)
			if id == "7" {
				d.Device.Unit = 7
			}
			want = append(want, d)
			csv += fmt.Sprintf("%q,4%05d,%s,%s,%s,%v\n", d.Name, d.Address+1, device, id, d.Type, *d.Max)
			yaml += fmt.Sprintf("- {name: %q, table: holding, address: %#x, device: %q, unit_id: %q, type: %s, max: %v}\n", d.Name, d.Address, device, id, d.Type, *d.Max)
		}
		for _, text := range []string{csv, yaml} {
			got, err := parse("map", []byte(text))
			if overlaps := anyOverlap(want); overlaps != (err != nil) || !overlaps && !reflect.DeepEqual(got, want) {
				t.Fatalf("%s\ngot %s, %v", text, show(got), err)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, example := range documented(f) {
		f.Add(example)
	}
	f.Add("- &a {reference: &b 40001, max: *b}\n- *a\n")
	f.Fuzz(func(t *testing.T, text string) {
		points, err := parse("map", []byte(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "map: ") || strings.Contains(err.Error(), "\n") {
				t.Fatalf("not one line that names the file: %q", err)
			}
			return
		}
		if _, err := json.Marshal(points); err != nil || anyOverlap(points) {
			t.Fatalf("accepted %v: %v", points, err)
		}
		for _, d := range points {
			if d.Table == record.NoTable || d.Address+d.Type.Words() > addressCount || d.Min != nil && d.Max != nil && *d.Min > *d.Max {
				t.Fatalf("accepted %s", show(points))
			}
		}
	})
}

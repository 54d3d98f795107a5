package ethercat

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"icsdqn/internal/testenv"
)

func sampleENI(tb testing.TB) string {
	tb.Helper()
	text, err := os.ReadFile("testdata/cell.xml")
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

func listing(layout *Layout) (lines []string) {
	for _, p := range NewImage(layout, layout).Points {
		bit, _ := p.Logical()
		lines = append(lines, fmt.Sprintf("%s: %d at %X.%d", &p, p.Bits, bit/8, bit%8))
	}
	return lines
}

var samplePoints = []string{
	"drive 0 controlword: 16 at 10000.0", "slave 0 output 0x2000:01: 4 at 10002.4", "drive 0 target position: 32 at 10003.0",
	"drive 0 statusword: 16 at 10000.0", "drive 0 actual position: 32 at 10002.0", "slave 1 input 0x6040:01: 1 at 10007.2",
}

func TestENIAsToolsSaveIt(t *testing.T) {
	text := sampleENI(t)
	latin, _ := charmap.ISO8859_1.NewEncoder().String(strings.Replace(text, "UTF-8", "ISO-8859-1", 1))
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.Replace(text, "UTF-8", "UTF-16", 1))
	for name, text := range map[string]string{
		"plain": text, "ISO-8859-1": latin, "UTF-16": wide,
		"Windows":   "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"namespace": strings.Replace(text, "Version=", `xmlns="urn:example" Version=`, 1),
		"0x":        strings.ReplaceAll(text, "#x", " 0X"),
	} {
		layout, err := ReadENI(strings.NewReader(text))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got, drives := listing(layout), NewImage(layout, layout).Drives; !slices.Equal(got, samplePoints) || len(drives) != 1 || drives[0].StartMode != PositionMode {
			t.Errorf("%s gave %q and %+v", name, got, drives)
		}
	}
}

func TestENIsOfRealMasters(t *testing.T) {
	for name, want := range map[string]int{"kpierczy-test_eni.xml": 4, "cherryecat-ECAT_CIA402_ENI.xml": 1, "rocos-eni7.xml": 7, "jn-mega_master_eni.xml": 0} {
		text, err := os.ReadFile(testenv.Data(t, "eni/"+name))
		if err != nil {
			t.Fatal(err)
		}
		layout, err := ReadENI(strings.NewReader(string(text)))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		image := NewImage(layout, layout)
		if _, unknown := image.Unknown(); len(image.Drives) != want || unknown {
			t.Errorf("%s has %d drives, want %d; unknown outputs: %v", name, len(image.Drives), want, unknown)
		}
		checkENI(t, string(text))
	}
}

// endless repeats some text.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e))), nil
}

func TestENIRefusals(t *testing.T) {
	text := sampleENI(t)
	changed := func(from, to string) io.Reader { return strings.NewReader(strings.Replace(text, from, to, 1)) }
	forever := func(unit string) io.Reader {
		return io.MultiReader(strings.NewReader("<EtherCATConfig><Config>"), endless(unit))
	}
	for want, r := range map[string]io.Reader{
		"holds no XML":               strings.NewReader("slave,pdo\n"),
		"holds <EtherCATInfo>":       strings.NewReader("<EtherCATInfo/>"),
		"it has 0 slaves":            strings.NewReader("<EtherCATConfig/>"),
		"unexpected EOF":             strings.NewReader(text[:len(text)/2]),
		`"1,001" is not a number`:    changed("1001", "1,001"),
		`"8" is not hexadecimal`:     changed(">08<", ">8<"),
		"invalid character entity":   changed("Terminal", "&secret;"),
		"more than 255 PDOs":         changed("<Sm2>", "<Sm2>"+strings.Repeat("<Pdo>1</Pdo>", 256)),
		"more than 64 levels":        forever("<a>"),
		"more than 4 MB in one tag":  forever("text"),
		"more than 4096 slaves":      forever("<Slave/>"),
		"more than 64 MB":            &limitedText{Reader: forever("<a/>"), read: maxENISize - 1000},
		"not a readable ENI file (x": changed("UTF-8", "Klingon"),
	} {
		if _, err := ReadENI(r); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// checkENI demands that a layout which is accepted can be used and stored.
func checkENI(t rapid.TB, text string) {
	layout, err := ReadENI(strings.NewReader(text))
	if err != nil {
		return
	}
	NewDecoder(layout)
	stored, err := layout.MarshalBinary()
	var again Layout
	if err != nil || again.UnmarshalBinary(stored) != nil || !reflect.DeepEqual(&again, layout) {
		t.Fatalf("%+v became %+v, %v", layout, again, err)
	}
}

func TestDamagedENIs(t *testing.T) {
	parts := strings.Split(sampleENI(t), ">")
	values := []string{"", "0", "-1", "255", "256", "#x6040", "#xFFFFFFFFFF", "1536", "2064", "ffffffffffffffffffffffffffffffff"}
	rapid.Check(t, func(t *rapid.T) {
		damaged := slices.Clone(parts)
		for range 10 {
			i := rapid.IntRange(1, len(parts)-2).Draw(t, "place")
			_, tag, _ := strings.Cut(parts[i], "<")
			damaged[i] = rapid.SampledFrom(values).Draw(t, "value") + "<" + tag
		}
		checkENI(t, strings.Join(damaged, ">"))
	})
}

func FuzzENI(f *testing.F) {
	f.Add(sampleENI(f))
	f.Fuzz(func(t *testing.T, text string) { checkENI(t, text) })
}

func TestDeclare(t *testing.T) {
	layout, err := Declare([]Declared{{
		Outputs: DeclaredData{Address: 0x10000, Entries: []string{"0x6040:00/16", "pad/4", "2000:1 / 4", "607A/32", "FSoE/48"}},
		Inputs:  DeclaredData{Address: 0x10000, Entries: []string{"6041/16", "6064/32"}},
	}, {Inputs: DeclaredData{Address: 0x10007, Bit: 2, Entries: []string{"6040:01/1"}}}})
	if err != nil || !slices.Equal(listing(layout), samplePoints) {
		t.Errorf("got %q, %v", listing(layout), err)
	}
	for _, entry := range []string{"6040", "6040/0", "6040/256", "controlword/16"} {
		if _, err := Declare([]Declared{{Outputs: DeclaredData{Entries: []string{entry}}}}); err == nil {
			t.Errorf("%q was taken", entry)
		}
	}
}

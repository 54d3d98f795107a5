package config

import (
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"icsdqn/internal/proxy"
	"icsdqn/policy"
)

func save(tb testing.TB, dir, text string) string {
	tb.Helper()
	path := filepath.Join(dir, "file.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

func mustLoad(t *testing.T, dir, text string) Config {
	t.Helper()
	c, err := Load(save(t, dir, text))
	if err != nil {
		t.Fatalf("%v, in\n%s", err, text)
	}
	return c
}

func projectFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../..", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// firstExample returns the first YAML block of a page of the manual.
func firstExample(t *testing.T, page string) string {
	t.Helper()
	return regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(projectFile(t, "docs/"+page))[1]
}

func TestExamples(t *testing.T) {
	mustLoad(t, t.TempDir(), firstExample(t, "configuration.md"))
	example := projectFile(t, "deploy/icsdqn.yaml")
	if s := mustLoad(t, t.TempDir(), example).Modbus; s.Limits != proxy.DefaultLimits || s.Actions != (proxy.Actions{}) {
		t.Errorf("the example's defaults are %+v and %+v", s.Limits, s.Actions)
	}
	uncommented := regexp.MustCompile(`(?m)^  # (- name|  \w+):`).ReplaceAllString(example, "  $1:")
	if devices := mustLoad(t, t.TempDir(), uncommented).Modbus.Devices; len(devices) != 3 {
		t.Errorf("the example has the devices %+v", devices)
	}
}

const plant = `mode: monitor
model: models/plant.ckpt
transparent:
  tproxy: 127.0.0.1:1502
passive: [eth2, eth1, eth2]
devices:
  - address: 192.0.2.10
  - name: inverter
    listen: [":5021", "[::1]:5022"]
    address: 192.0.2.11:1502
    connection: shared
    in_flight: 8
    timeout: 1500ms
    connect_delay: 2s
    pause: 50ms
  - listen: :5023
    serial: /dev/ttyS0
    framing: ascii
  - listen: :5024
    address: 192.0.2.11:4001
    known_as: 198.51.100.1
    framing: rtu
    quiet: 1s
    tolerate: unit
actions: {blocked: reset, overload: drop, malformed: block, unpaired_reply: reconnect}
limits: {connections: 10, idle: 1m}
`

func TestEveryModbusKey(t *testing.T) {
	dir, ip, address := t.TempDir(), netip.MustParseAddr, netip.MustParseAddrPort
	want := proxy.Settings{
		TProxy:  "127.0.0.1:1502",
		Actions: proxy.Actions{Blocked: proxy.Reset, Overload: proxy.Drop, BlockMalformed: true, ReconnectOnUnpaired: true},
		Limits:  proxy.DefaultLimits,
		Devices: []proxy.Device{{
			Name: "192.0.2.10:502", KnownAs: ip("192.0.2.10"), InFlight: 128, Timeout: 3 * time.Second,
			Endpoint: proxy.Endpoint{Address: address("192.0.2.10:502"), Framing: proxy.TCP},
		}, {
			Name: "inverter", Listen: []string{":5021", "[::1]:5022"}, KnownAs: ip("192.0.2.11"), Shared: true, InFlight: 8,
			Timeout: 1500 * time.Millisecond, ConnectDelay: 2 * time.Second, Pause: 50 * time.Millisecond,
			Endpoint: proxy.Endpoint{Address: address("192.0.2.11:1502"), Framing: proxy.TCP},
		}, {
			Name: "/dev/ttyS0", Listen: []string{":5023"}, Shared: true, InFlight: 1, Timeout: 3 * time.Second, Quiet: 3 * time.Second,
			Endpoint: proxy.Endpoint{Serial: proxy.Serial{Port: "/dev/ttyS0", Baud: 19200, Format: "7E1"}, Framing: proxy.ASCII},
		}, {
			Name: "192.0.2.11:4001", Listen: []string{":5024"}, KnownAs: ip("198.51.100.1"), Shared: true, InFlight: 1,
			Timeout: 3 * time.Second, Quiet: time.Second,
			Endpoint: proxy.Endpoint{Address: address("192.0.2.11:4001"), Framing: proxy.RTU, AnyUnit: true},
		}},
	}
	want.Limits.Connections, want.Limits.Idle = 10, time.Minute
	c := mustLoad(t, dir, plant)
	if !reflect.DeepEqual(c.Modbus, want) {
		t.Errorf("got  %+v\nwant %+v", c.Modbus, want)
	}
	if c.Mode != policy.Monitor || c.Model != filepath.Join(dir, "models/plant.ckpt") || c.Data != filepath.Join(dir, DefaultData) ||
		!slices.Equal(c.Passive, []string{"eth1", "eth2"}) {
		t.Errorf("got %+v", c)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(plant)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	dir := t.TempDir()
	want := mustLoad(t, dir, plant).Modbus
	for name, text := range map[string]string{
		"Notepad":   "\uFEFF" + strings.ReplaceAll(plant, "\n", "\r\n"),
		"UTF-16":    string(wide),
		"markers":   "---\n" + plant + "---\n",
		"spaces":    strings.ReplaceAll(plant, "\n", "  \n\n"),
		"spellings": strings.NewReplacer("in_flight: 8", "In-Flight: 0x08", "1500ms", "1.5 S", "rtu", "RTU", ": 10,", ": '010',").Replace(plant),
	} {
		if got := mustLoad(t, dir, text).Modbus; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

// wantRefusals checks each file's error, in which * stands for anything.
func wantRefusals(t *testing.T, load func(path string) error, cases map[string]string) {
	t.Helper()
	dir := t.TempDir()
	for text, want := range cases {
		path := save(t, dir, text)
		pattern := regexp.MustCompile(`\A` + strings.ReplaceAll(regexp.QuoteMeta(path+": "+want), `\*`, ".*") + `.*\z`)
		if err := load(path); err == nil || !pattern.MatchString(err.Error()) {
			t.Errorf("%.200q\ngave %v\nwant %s", text, err, want)
		}
	}
}

func loadSettings(path string) error { _, err := Load(path); return err }

func TestMistakesAreRefusedWithTheirLine(t *testing.T) {
	const start = "mode: learn\ndevices:\n  - listen: :5020\n"
	const tcp, serial = start + "    address: 192.0.2.10\n", start + "    serial: /dev/ttyS0\n"
	wantRefusals(t, loadSettings, map[string]string{
		"":                                                         "the file is empty",
		"# nothing\n":                                              "there is no mode",
		"mode: learn\n":                                            "there is nothing to guard",
		"- mode\n":                                                 "line 1: expected lines of key: value",
		"mode: guard\n":                                            "line 1: *learn*monitor*enforce",
		"mode:\n":                                                  "line 1: the value is missing",
		"mode: [learn]\n":                                          "line 1: expected one value",
		"mode: learn\nMode: learn\n":                               "line 2: mode is given twice",
		"mode: learn\npassive: []\n":                               "line 2: the list is empty",
		"mode: learn\ndevices:\n\t- a\n":                           "line 3: *indented with spaces",
		tcp + "---\nmode: enforce\n":                               "line 5: a second document",
		tcp + "    timout: 1s\n":                                   `line 5: unknown key "timout"; choose from *timeout`,
		tcp + "    timeout: 500\n":                                 `line 5: "500" is not a time*with its unit`,
		tcp + "    timeout: 1,5s\n":                                `line 5: "1,5s" is not a time`,
		tcp + "    in_flight: 129\n":                               `line 5: "129" is not a whole number from 1 to 128`,
		tcp + "    framing: udp\n":                                 `line 5: "udp" is not a choice here; choose from ascii, rtu, tcp`,
		tcp + "    known_as: plc\n":                                `line 5: "plc" is not an IP address`,
		tcp + "    baud: 9600\n":                                   "line 3: baud and format belong to a serial port",
		tcp + "    serial: /dev/ttyS0\n":                           "line 3: a device needs either",
		tcp + "actions: {blocked: 6}\n":                            `line 5: "6" is not a choice`,
		tcp + "limits:\n  idle: 0s\n":                              `line 6: "0s" is not a time from 1s`,
		start:                                                      "line 3: a device needs either",
		start + "    address: 0.0.0.0\n":                           "line 4: 0.0.0.0:502 names no device",
		start + "    address: tcp://a\n":                           `line 4: "tcp://a" is not an address`,
		serial + "    format: 9X1\n":                               `line 5: "9X1" is not a serial format`,
		serial + "    format: 7E1\n":                               "line 3: rtu framing needs 8 data bits",
		serial + "    framing: tcp\n":                              "line 3: a serial port cannot have tcp framing",
		serial + "    in_flight: 2\n":                              "line 3: *only one request can be in flight",
		start + "    address: 127.0.0.1:5020\n":                    "line 3: the device 127.0.0.1:5020 is the gateway itself",
		serial + "    connection: per-client\n":                    "line 3: a serial port cannot be opened once for each client",
		serial + "    serial_master: {baud: 9600}\n":               "line 5: the port is missing",
		serial + "    serial_master: {serial: /dev/ttyS0}\n":       `line 3: "/dev/ttyS0" is used twice`,
		tcp + "  - address: 192.0.2.11\n":                          "line 5: no client can reach 192.0.2.11:502",
		tcp + "  - {listen: ':5020', address: 192.0.2.11}\n":       "line 5: :5020 is listened on twice",
		tcp + "  - {listen: ':5021', address: 192.0.2.10}\n":       "line 5: this is the device of line 3 again",
		tcp + "  - {listen: ':5021', address: '192.0.2.10:503'}\n": "line 5: *known_as",
		tcp + "    name: a\n  - {listen: ':1', address: 192.0.2.9, name: a}": "line 6: the device of line 3 is named a too",
	})
}

func TestLimitsAndSlipsOfTyping(t *testing.T) {
	wantRefusals(t, loadSettings, map[string]string{
		"devices: &self [*self]":    "*nested too deeply",
		strings.Repeat("#", 17<<20): "the file is larger than 16 MiB",
		"data: “/plant”":            "line 1: *word processor's quotes",
		"limits: {idle: 1 5s}":      "line 1: *is not a time",
		"data: ~/plant":             "line 1: *write the path in full",
	})
}

// checkOneLine holds for any text: it is taken, or refused in one line.
func checkOneLine(t *testing.T, dir, text string) {
	t.Helper()
	path := save(t, dir, text)
	_, errFolder := DataFolder(path)
	_, errRules := LoadRules(path)
	for _, err := range []error{loadSettings(path), errFolder, errRules} {
		if err != nil && strings.ContainsAny(err.Error(), "\r\n") {
			t.Fatalf("%q gave %q", text, err)
		}
	}
}

func TestMutatedFiles(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	const syntax = " \n\t:-[]{},&*!#'\"0.x"
	for _, seed := range []string{plant, firstExample(t, "rules.md")} {
		for range 1000 {
			i := random.IntN(len(seed) - 3)
			checkOneLine(t, dir, seed[:i]+string(syntax[random.IntN(len(syntax))])+seed[i+random.IntN(4):])
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(plant)
	f.Add("limits: [{write: holding 10-13, type: float32, min: -1}]\nexempt: {client: '::1', until: 2030-01-31}")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) { checkOneLine(t, dir, text) })
}

package policy_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"icsdqn/internal/config"
	"icsdqn/internal/learner"
	"icsdqn/internal/sim"
	"icsdqn/modbus"
	"icsdqn/policy"
	"icsdqn/record"
)

const master, laptop = "192.0.2.1", "192.0.2.2"

var (
	noon    = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)
	traffic = sim.GasTraffic{
		Seed: 1, Cycles: 1500, Start: noon.Add(-time.Hour), Period: 50 * time.Millisecond,
		Master: netip.MustParseAddrPort(master + ":40000"), Device: netip.MustParseAddrPort("192.0.2.10:502"),
	}
)

// pipeline knows a master that reads registers 100-102, and writes 200-204 with
// function 16: mode 1, a setpoint of 400 to 600, and 3, 20, 1.
var pipeline = sync.OnceValue(func() *policy.Model {
	var w record.Window
	for r := range traffic.Records() {
		w.Append(r, record.Normal)
	}
	result, err := learner.Train(context.Background(), []record.Window{w}, learner.DefaultSettings(), func(string, int, int) {})
	if err != nil {
		panic(err)
	}
	return result.Model
})

func parse(t *testing.T, text string) *policy.Rules {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	rules, err := config.LoadRules(path)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func enforcing(rules *policy.Rules) *policy.Engine {
	e := policy.NewEngine(pipeline(), policy.Enforce)
	e.Update(pipeline(), policy.Enforce, rules)
	return e
}

// exchange judges a request and, unless it is blocked, the reply after ">" if
// there is one. It returns the outcome and its reason.
func exchange(e *policy.Engine, client string, unit uint8, messages string) string {
	var pdus [][]byte
	for text := range strings.SplitSeq(strings.ReplaceAll(messages, " ", ""), ">") {
		pdu, _ := hex.DecodeString(text)
		pdus = append(pdus, pdu)
	}
	r := record.Record{Time: noon, Client: netip.MustParseAddr(client), Device: record.Device{Addr: traffic.Device.Addr()}}
	asked := modbus.Begin(&r, unit, pdus[0])
	v := e.Judge(&r)
	if len(pdus) > 1 && !v.Block {
		asked.Finish(&r, pdus[1])
		v = e.Judge(&r)
	}
	switch {
	case v.Block:
		return "block: " + v.Reason(&r)
	case v.Alert:
		return "alert: " + v.Reason(&r)
	}
	return "pass"
}

func settings(mode, setpoint int) string {
	return fmt.Sprintf("10 00C8 0005 0A %04X %04X 0003 0014 0001", mode, setpoint)
}

func TestRules(t *testing.T) {
	type attempt struct {
		client        string
		unit          uint8
		message, want string
	}
	const anything = "allow: {client: 192.0.2.0/24}\n"
	const stop = "always_pass: {name: stop, client: 192.0.2.1, write: [holding 200], value: 0}\n"
	for rules, attempts := range map[string][]attempt{
		"# none": {
			{master, 1, settings(1, 500), "pass"},
			{master, 1, settings(0, 500), "block"},
			{master, 1, "06 00C9 01F4", "block"},
		},
		"allow: {client: 192.0.2.2, unit: 1, function: [3, 6], read: holding 0-199, write: holding 201}": {
			{laptop, 1, "03 0005 0001 > 03 02 0001", "pass"},
			{laptop, 1, "06 00C9 01F4 > 06 00C9 01F4", "pass"},
			{laptop, 1, "06 00C9 1388", "block: write to 201: 5000, learned range"},
			{laptop, 1, "03 00C7 0002", "block"},
			{laptop, 1, "04 0005 0001", "block"},
			{laptop, 1, "10 00C9 0001 02 01F4", "block"},
			{laptop, 0, "06 00C9 01F4", "block"},
			{laptop, 1, "06 00C9 01F4 00", "block: write holding register 201 (function 6): the message is malformed"},
			{"192.0.2.3", 1, "03 0005 0001", "block"},
		},
		anything: { // the learned limits hold by every route
			{laptop, 1, "17 0064 0001 00C9 0001 02 1388", "block: write to 201: 5000"},
			{laptop, 1, "16 00C9 0000 1388", "block: write to 201: 5000"},
			{laptop, 1, "16 00C9 FFFF 0000", "block: mask write"},
			{laptop, 0, "06 00C9 1388", "block: write to 201: 5000"},
			{laptop, 9, "06 00C9 1388", "block: write to 201: 5000"},
			{laptop, 9, "06 00C9 01F4", "pass"},
		},
		anything + "limits: {name: relief, unit: 1, write: holding 300, min: 600, max: 700}": {
			{laptop, 1, "06 012C 02BC", "pass"},
			{laptop, 1, "06 012C 02BD", `block: write to holding register 300: 701, and rule "relief" (line 2) allows 600 to 700`},
			{laptop, 1, "10 012B 0003 06 0000 02BD 0000", "block"},
			{laptop, 1, "10 012B 0003 06 0000 02BC 0000", "pass"},
			{laptop, 1, "17 0064 0001 012C 0001 02 02BD", "block"},
			{laptop, 1, "16 012C 0000 02BD", "block"},
			{laptop, 1, "16 012C 0000 02BC", "pass"},
			{laptop, 1, "16 012C FF00 00BC", "block"},
			{laptop, 0, "06 012C 02BD", "block"},
			{laptop, 255, "06 012C 02BD", "block"},
			{laptop, 2, "06 012C 02BD", "pass"},
		},
		anything + "limits: [{write: holding 10-13, type: float32, min: -1, max: 0.1}, {write: holding 20, type: int32, word_order: low_first, min: -5}]": {
			{laptop, 1, "10 000C 0002 04 3DCC CCCD", "pass"},
			{laptop, 1, "10 000A 0004 08 0000 0000 3DCC CCCE", "block: write to holding registers 12-13: 0.10000001"},
			{laptop, 1, "10 000A 0002 04 7FC0 0000", "block: write to holding registers 10-11: NaN"},
			{laptop, 1, "06 000A 0000", "block: write holding register 10 (function 6): sets only part of holding registers 10-11"},
			{laptop, 1, "10 000B 0002 04 0000 0000", "block"},
			{laptop, 1, "10 0014 0002 04 FFFB FFFF", "pass"},
			{laptop, 1, "10 0014 0002 04 FFFA FFFF", "block"},
		},
		anything + "limits: [{write: holding 201, min: 450, max: 5000}, {read: holding 5, max: 9}, {write: coil 3, value: 0}]": {
			{laptop, 1, "06 00C9 1388", "pass"},
			{master, 1, settings(1, 425), "block: write to holding register 201: 425"},
			{laptop, 1, "03 0005 0001 > 03 02 000A", "block: reading of holding register 5: 10"},
			{laptop, 1, "0F 0000 0004 01 08", "block"},
			{laptop, 1, "0F 0000 0004 01 07", "pass"},
		},
		anything + "read_only: {client: 192.0.2.1}\ndeny: [{read: holding 50-59}, {write: coil 1}, {function: 90, sub_code: 0x41}]": {
			{master, 1, settings(1, 500), "block: write holding registers 200-204 (function 16): client 192.0.2.1 may only read"},
			{master, 1, "08 0001 0000", "block"},
			{master, 1, "41 00", "block"},
			{master, 1, "03 0064 0003", "pass"},
			{laptop, 1, "17 003B 0002 0000 0001 02 0000", "block"},
			{laptop, 1, "18 0030", "block"},
			{laptop, 1, "0F 0000 0002 01 00", "block"},
			{laptop, 1, "5A 00 41", "block: Schneider UMAS request (function 90, sub-code 0x41): denied by the rule of line 3"},
			{laptop, 1, "5A 00 04", "pass"},
		},
		"unlisted: deny\nallow: [{function: 3}, {function: 90, sub_code: [1-4], until: 2030-01-31T12:01Z}, {function: 65, until: 2030-01-31 12:00Z}]": {
			{master, 1, settings(1, 500), "block: write holding registers 200-204 (function 16): no rule allows it"},
			{master, 1, "5A 00 04", "pass"},
			{master, 1, "5A 00 41", "block"},
			{master, 1, "41 00", "block"},
		},
		"exempt: [{client: 192.0.2.2, until: 2030-02-01}, {client: 192.0.2.1, until: 2030-01-29}]\nlimits: {write: holding 300, max: 9}": {
			{laptop, 1, "03 0005 0001 > 03 02 0001", "alert"},
			{laptop, 1, "06 00C9 1388", "alert"},
			{laptop, 1, "06 012C 000A", "block"},
			{master, 1, settings(1, 5000), "block"},
		},
		stop + "unlisted: deny\nlimits: {write: holding 200, value: 1}": {
			{master, 1, "06 00C8 0000", `alert: write to holding register 200: 0, and the rule of line 3 allows 1; passed by rule "stop" (line 1)`},
			{master, 1, settings(0, 500), "alert"},
			{master, 1, "16 00C8 0000 0000", "alert"},
			{master, 1, "06 00C8 0002", "block"},
			{laptop, 1, "06 00C8 0000", "block"},
			// Nothing rides along.
			{master, 1, settings(0, 5000), "block"},
			{master, 1, "10 00C7 0002 04 0001 0000", "block"},
			{master, 1, "17 0000 0010 00C8 0001 02 0000", "block"},
		},
		"always_pass: [{client: 192.0.2.1, write: holding 200-201, value: 0}, {client: 192.0.2.1, read: holding 100}, {client: 192.0.2.1, function: 90, sub_code: 0x41}]": {
			{master, 1, settings(0, 0), "alert"},
			{master, 1, "03 0064 0003 > 03 06 2328 0032 0000", "alert: reading of 100: 9000"},
			{master, 1, "03 0000 007D", "block"},
			{master, 1, "5A 00 41", "alert"},
			{master, 1, "5A 00 40", "block"},
		},
	} {
		parsed := parse(t, rules)
		for _, a := range attempts {
			if got := exchange(enforcing(parsed), a.client, a.unit, a.message); !strings.HasPrefix(got, a.want) {
				t.Errorf("with %s\n%v gave %s", rules, a, got)
			}
		}
	}
}

func TestProposedRulesChangeNoVerdictOnNormalTraffic(t *testing.T) {
	path, err := config.SaveProposal(filepath.Join(t.TempDir(), "gas.ckpt"), pipeline().Profile)
	if err != nil {
		t.Fatal(err)
	}
	rules, err := config.LoadRules(path)
	if err != nil {
		t.Fatal(err)
	}
	with, without := enforcing(rules), enforcing(nil)
	for r := range traffic.Records() {
		if got, want := with.Judge(r), without.Judge(r); got.Alert != want.Alert || got.Score != want.Score {
			t.Fatalf("%s: %+v, and without rules %+v", got.Reason(r), got, want)
		}
	}
	if got := exchange(with, master, 1, settings(1, 5000)); !strings.Contains(got, "5000, and the rule of line") {
		t.Errorf("a wild setpoint gave %s", got)
	}
}

func TestUpdateKeepsTheHistory(t *testing.T) {
	updated, steady, rules := enforcing(nil), enforcing(nil), parse(t, "deny: {function: 8}")
	for r := range traffic.Records() {
		if r.Exchange%100 == 0 {
			model, profile := *pipeline(), *pipeline().Profile
			model.Profile = &profile // as if read from its file again
			updated.Update(&model, policy.Monitor, rules)
		}
		if got, want := updated.Judge(r).Score, steady.Judge(r).Score; got != want {
			t.Fatalf("score %v, want %v", got, want)
		}
	}
}

func TestSweepGrowsNothingAndHurtsNoOne(t *testing.T) {
	swept, calm := enforcing(parse(t, "deny: {function: 8}")), enforcing(nil)
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, n := heap(), 0
	var probe record.Record
	for r := range traffic.Records() {
		for range 40 {
			n++
			probe.Time, probe.Device.Addr, probe.Client = r.Time, r.Device.Addr, netip.AddrFrom4([4]byte{198, 51, 100, byte(n >> 8)})
			modbus.Begin(&probe, uint8(n), []byte{[]byte{3, 6}[n>>16&1], byte(n >> 8), byte(n), 0, 1})
			if !swept.Judge(&probe).Block {
				t.Fatalf("%+v passed", probe)
			}
		}
		if got, want := swept.Judge(r), calm.Judge(r); got.Block != want.Block || got.Score != want.Score {
			t.Fatalf("the master got %+v, and without the sweep %+v", got, want)
		}
	}
	if grown := heap() - before; grown > 1<<20 {
		t.Errorf("%d probes grew the heap by %d bytes", n, grown)
	}
	runtime.KeepAlive(swept)
}

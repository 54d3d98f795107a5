package config

import (
	"flag"
	"fmt"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"icsdqn/features"
	"icsdqn/policy"
	"icsdqn/record"
)

func TestRulesOfTheManual(t *testing.T) {
	rs, err := LoadRules(save(t, t.TempDir(), firstExample(t, "rules.md")))
	if err != nil {
		t.Fatal(err)
	}
	flow := &policy.Clause{
		Name: "flow", Line: 6, Write: []record.Span{{Table: record.HoldingRegisters, Start: 10, Count: 4}},
		Values: policy.Values{Type: features.Float32, Swapped: true, Min: math.Inf(-1), Max: 12.5},
	}
	if !reflect.DeepEqual(rs.Limits[1], flow) || len(rs.Clauses()) != 10 || !rs.DenyUnlisted ||
		!rs.Exempt[0].Until.Equal(time.Date(2030, 1, 31, 18, 0, 0, 0, time.Local)) {
		t.Errorf("got %+v, with the limit %+v", rs, *rs.Limits[1])
	}
}

func TestMistakesInRules(t *testing.T) {
	cases := map[string]string{"allow:\n" + strings.Repeat("- unit: 1\n", maxRules+1): "line 50002: there are more than 50000 rules"}
	for rule, want := range map[string]string{
		"block: {unit: 1}":                                          `unknown key "block"`,
		"allow: {name: all}":                                        "the rule would apply to all traffic",
		"allow: {write: holding 1, max: 5}":                         `unknown key "max"`,
		"allow: {client: 192.0.2.1/24}":                             "*write 192.0.2.1 or 192.0.2.0/24",
		"allow: {client: '192.0.2.1:502'}":                          "*without a port",
		"allow: {unit: 256}":                                        "*from 0 to 255",
		"allow: {read: 40001}":                                      "*names no points*addresses from 0",
		"deny: {write: holding 40201}":                              "*if so write holding 200, *on the wire, holding 0x9D09",
		"deny: {write: coil 00017}":                                 "*if so write coil 16, *on the wire, coil 17",
		"deny: {write: holding 10 11}":                              "*put several in a list",
		"limits: {write: holding 1, max: 2.000}":                    "*write 2 or 2000",
		"deny: {unit: 1 2}":                                         "*put several in a list",
		"allow: {read: holding 9-5}":                                "*a rising range",
		"allow: {write: input 5}":                                   "*cannot be written",
		"allow: {function: 3, sub_code: 1}":                         "sub_code goes with one function",
		"deny: {function: 6, write: holding 1}":                     "another function could reach the same points",
		"exempt: {client: 192.0.2.1}":                               "an exemption must expire",
		"exempt: {unit: 1, until: 01/02/2030}":                      "*write year-month-day",
		"always_pass: {write: coil 1}":                              "*add client",
		"always_pass: {client: 192.0.2.1}":                          "*add write, read or function",
		"limits: {write: holding 1}":                                "a limit needs points and their values",
		"limits: {write: holding 1, min: 5, max: 4}":                "min is above max",
		"limits: {write: holding 1, min: 1, value: 4}":              "give either value, or min and max",
		"limits: {write: holding 1, max: 12.5}":                     "12.5 is not a value of type uint16",
		"limits: {write: holding 1, min: -1}":                       "-1 is not a value of type uint16",
		"limits: {write: holding 1, max: '1,000'}":                  `"1,000" is not a number`,
		"limits: {write: holding 1, max: 1,000}":                    `unknown key "000"`,
		"limits: {write: coil 1, value: 2}":                         "2 is not a value",
		"limits: {write: holding 1-3, type: int32, max: 1}":         "*does not hold whole values",
		"limits: {write: [coil 1, holding 1], max: 1}":              "*give it a rule of its own",
		"limits: {write: holding 1, max: 1, word_order: low_first}": "word_order belongs to a 32-bit type",
	} {
		cases["# rules\n"+rule] = "line 2: " + want
	}
	wantRefusals(t, func(path string) error { _, err := LoadRules(path); return err }, cases)
}

func TestRuleForAnotherDeviceIsRefused(t *testing.T) {
	c, _ := OneDevice(policy.Enforce, ":5020", "192.0.2.10:502")
	wantRefusals(t, c.LoadRules, map[string]string{"deny:\n- device: 192.0.2.11": "line 2: the gateway has no device at 192.0.2.11"})
}

func TestWrittenRulesReadBackTheSame(t *testing.T) {
	dir := t.TempDir()
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(r *rapid.T) {
		kind := rapid.SampledFrom([]features.Type{features.Uint16, features.Int16, features.Uint32, features.Int32, features.Float32}).Draw(r, "type")
		least, most := policy.Bounds(kind)
		bound := func() float64 {
			if kind == features.Float32 {
				return float64(rapid.Float32Range(-math.MaxFloat32, math.MaxFloat32).Draw(r, "bound"))
			}
			return float64(rapid.Int64Range(int64(least), int64(most)).Draw(r, "bound"))
		}
		a, b := bound(), bound()
		client := netip.MustParseAddr(rapid.SampledFrom([]string{"192.0.2.1", "2001:db8::", "::1"}).Draw(r, "client"))
		want := policy.Clause{
			Name:    strings.TrimSpace(rapid.String().Draw(r, "name")),
			Clients: []netip.Prefix{netip.PrefixFrom(client, client.BitLen())},
			Write:   []record.Span{{Table: record.HoldingRegisters, Start: rapid.OneOf(rapid.Uint32Max(65534), rapid.Uint32Range(40000, 50000)).Draw(r, "start"), Count: kind.Words()}},
			Values:  policy.Values{Type: kind, Swapped: kind.Words() == 2 && rapid.Bool().Draw(r, "swapped"), Min: min(a, b), Max: max(a, b)},
		}
		text := string(formatProposal(&policy.Rules{Limits: []*policy.Clause{&want}}))
		got, err := LoadRules(save(t, dir, text))
		if want.Line = strings.Count(text, "\n"); err != nil || !reflect.DeepEqual(*got.Limits[0], want) {
			r.Fatalf("%s gave %+v, %v", text, got, err)
		}
	})
}

func TestEditedProposalIsKept(t *testing.T) {
	checkpoint := filepath.Join(t.TempDir(), "plant.ckpt")
	var path string
	for range 2 {
		var err error
		if path, err = SaveProposal(checkpoint, &features.Profile{}); err != nil {
			t.Fatal(err)
		}
	}
	proposed, _ := os.ReadFile(path)
	edited := fmt.Sprintf("%sdeny: {function: 8}\n", proposed)
	if err := os.WriteFile(path, []byte(edited), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := SaveProposal(checkpoint, &features.Profile{})
	if kept, _ := os.ReadFile(path); err == nil || string(kept) != edited {
		t.Errorf("got %v, and the file holds\n%s", err, kept)
	}
}

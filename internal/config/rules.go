package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"icsdqn/features"
	"icsdqn/modbus"
	"icsdqn/policy"
	"icsdqn/record"
)

const maxRules = 50_000

// A section is one list of the rules file.
type section struct {
	name    string
	clauses *[]*policy.Clause
	keys    []string // that its rules may have, beside name, client, device and unit
	check   func(*policy.Clause) error
}

func sectionsOf(rs *policy.Rules) []section {
	operation := []string{"function", "sub_code", "read", "write"}
	values := []string{"read", "write", "type", "word_order", "min", "max", "value"}
	require := func(holds bool, otherwise string) error {
		if holds {
			return nil
		}
		return errors.New(otherwise)
	}
	namesPoints := func(c *policy.Clause) bool { return len(c.Read)+len(c.Write) > 0 }
	return []section{
		{"always_pass", &rs.AlwaysPass, slices.Concat(operation, values), func(c *policy.Clause) error {
			return cmp.Or(require(len(c.Clients) > 0, "an always-pass rule needs the client that it trusts; add client"),
				require(namesPoints(c) || len(c.Functions) > 0, "an always-pass rule needs what it passes; add write, read or function"))
		}},
		{"limits", &rs.Limits, values, func(c *policy.Clause) error {
			return require(c.Values.Type != features.Plain, "a limit needs points and their values; add write or read, and min, max or value")
		}},
		{"exempt", &rs.Exempt, slices.Concat(operation, []string{"until"}), func(c *policy.Clause) error {
			return require(!c.Until.IsZero(), "an exemption must expire; add until, such as 2030-01-31 18:00")
		}},
		{"deny", &rs.Deny, operation, func(c *policy.Clause) error {
			return require(len(c.Functions) == 0 || !namesPoints(c), "another function could reach the same points; deny either the function or the points")
		}},
		{"read_only", &rs.ReadOnly, nil, func(*policy.Clause) error { return nil }},
		{"allow", &rs.Allow, slices.Concat(operation, []string{"until"}), func(*policy.Clause) error { return nil }},
	}
}

// LoadRules reads a rules file.
func LoadRules(path string) (*policy.Rules, error) {
	rs, count := &policy.Rules{}, 0
	file := keys{"unlisted": value(&rs.DenyUnlisted, oneOf(map[string]bool{"judge": false, "deny": true}))}
	for _, s := range sectionsOf(rs) {
		file[s.name] = each(func(n *yaml.Node) error {
			if count++; count > maxRules {
				return errorAt(n, "there are more than %d rules; join some by ranges and lists", maxRules)
			}
			return s.add(n)
		})
	}
	if err := readFile(path, file.set); err != nil {
		return nil, err
	}
	return rs, nil
}

func (s *section) add(n *yaml.Node) error {
	c := &policy.Clause{Line: n.Line, Values: policy.Values{Min: math.Inf(-1), Max: math.Inf(+1)}}
	allowed := keys{
		"name":       value(&c.Name, text),
		"client":     values(&c.Clients, network),
		"device":     values(&c.Devices, network),
		"unit":       values(&c.Units, numbers(0, math.MaxUint8)),
		"function":   values(&c.Functions, numbers(1, math.MaxInt8)),
		"sub_code":   values(&c.SubCodes, numbers(0, math.MaxUint32)),
		"read":       values(&c.Read, points),
		"write":      values(&c.Write, points),
		"type":       value(&c.Values.Type, oneOf(types)),
		"word_order": value(&c.Values.Swapped, oneOf(map[string]bool{"high_first": false, "low_first": true})),
		"min":        value(&c.Values.Min, number),
		"max":        value(&c.Values.Max, number),
		"value":      values(&c.Values.OneOf, number),
		"until":      value(&c.Until, moment),
	}
	maps.DeleteFunc(allowed, func(key string, _ setter) bool {
		return !slices.Contains(s.keys, key) && !slices.Contains([]string{"name", "client", "device", "unit"}, key)
	})
	if err := allowed.set(n); err != nil {
		return err
	}
	if err := cmp.Or(checkOperation(c), settleValues(c), s.check(c)); err != nil {
		return lineError{n.Line, err}
	}
	c.Read, c.Write = policy.Joined(c.Read), policy.Joined(c.Write)
	*s.clauses = append(*s.clauses, c)
	return nil
}

func checkOperation(c *policy.Clause) error {
	if len(c.Clients)+len(c.Devices)+len(c.Units)+len(c.Functions)+len(c.Read)+len(c.Write) == 0 {
		return errors.New("the rule would apply to all traffic; name a client, device, unit, function or points")
	}
	for _, s := range c.Write {
		if s.Table == record.InputRegisters || s.Table == record.DiscreteInputs {
			return fmt.Errorf("%s cannot be written; use read, or name holding registers or coils", s)
		}
	}
	hasSubCode := func(f policy.Range) bool { return f.First == f.Last && modbus.HasSubCode(uint8(f.First)) }
	if len(c.SubCodes) > 0 && (len(c.Functions) != 1 || !hasSubCode(c.Functions[0])) {
		return errors.New("sub_code goes with one function that has sub-codes, such as 8, 43 or 90")
	}
	return nil
}

// settleValues fills in the type, and checks the values against it.
func settleValues(c *policy.Clause) error {
	v, spans := &c.Values, slices.Concat(c.Read, c.Write)
	bounded := !math.IsInf(v.Min, 0) || !math.IsInf(v.Max, 0)
	switch {
	case !bounded && len(v.OneOf) == 0 && v.Type == features.Plain && !v.Swapped:
		return nil
	case !bounded && len(v.OneOf) == 0:
		return errors.New("a type needs values; add min, max or value")
	case len(spans) == 0:
		return errors.New("values need their points; add write or read, such as holding 201")
	case bounded && len(v.OneOf) > 0:
		return errors.New("give either value, or min and max")
	case v.Min > v.Max:
		return errors.New("min is above max; swap them")
	}
	if spans[0].Table.HoldsBits() {
		v.Type = cmp.Or(v.Type, features.Bit)
	}
	if v.Type = cmp.Or(v.Type, features.Uint16); v.Swapped && v.Type.Words() == 1 {
		return errors.New("word_order belongs to a 32-bit type; add type, or remove it")
	}
	if err := cmp.Or(settleSpans(c.Read, v.Type), settleSpans(c.Write, v.Type)); err != nil {
		return err
	}
	numbers := []*float64{&v.Min, &v.Max}
	for i := range v.OneOf {
		numbers = append(numbers, &v.OneOf[i])
	}
	least, most := policy.Bounds(v.Type)
	for _, n := range numbers {
		if v.Type == features.Float32 && math.Abs(*n) < 1.0000001*most {
			*n = float64(float32(min(max(*n, least), most))) // a limit itself is allowed, however it rounds
		} else if !math.IsInf(*n, 0) && (*n < least || *n > most || *n != math.Trunc(*n)) {
			return fmt.Errorf("%v is not a value of type %s; write it as on the wire, before any scale, or give the right type", *n, v.Type)
		}
	}
	return nil
}

// settleSpans lets one address stand for both registers of a 32-bit value.
func settleSpans(spans []record.Span, t features.Type) error {
	for i := range spans {
		s := &spans[i]
		s.Count = max(s.Count, t.Words())
		halfWayInto := func(other record.Span) bool {
			return other.Table == s.Table && other.Start < s.End() && s.Start < other.End() && (other.Start^s.Start)%t.Words() != 0
		}
		switch {
		case s.Table == record.NoTable || s.Table.HoldsBits() != (t == features.Bit):
			return fmt.Errorf("%s cannot hold type %s; give it a rule of its own", s, t)
		case s.Count%t.Words() != 0 || slices.ContainsFunc(spans[:i], halfWayInto):
			return fmt.Errorf("%s does not hold whole values of type %s; each takes two registers", s, t)
		}
	}
	return nil
}

var types = map[string]features.Type{
	"uint16": features.Uint16, "int16": features.Int16, "uint32": features.Uint32, "int32": features.Int32, "float32": features.Float32,
}

// tables has the word for each table. NoTable holds the records of files.
var tables = map[string]record.Table{
	"holding": record.HoldingRegisters, "input": record.InputRegisters,
	"coil": record.Coils, "discrete": record.DiscreteInputs, "record": record.NoTable,
}

var pointsPattern = regexp.MustCompile(`^(holding|input|coil|discrete|record)s?(?:[ _-]?(?:register|input)s?)? *(\d.*)$`)

func points(s string) (record.Span, error) {
	match := pointsPattern.FindStringSubmatch(strings.ToLower(s))
	if match == nil {
		return record.Span{}, fmt.Errorf("%.40q names no points; write holding, input, coil or discrete and then addresses from 0, such as holding 200-204", s)
	}
	r, err := numbers(0, math.MaxUint16)(match[2])
	span := record.Span{Table: tables[match[1]], Start: r.First, Count: r.Last - r.First + 1}
	// A rule at the wrong address would never apply, and nobody would know.
	if base, ok := asInManuals(span); ok && !strings.HasPrefix(match[2], "0x") {
		err = fmt.Errorf("%s %d may count from %d, as manuals do; if so write %[1]s %[4]d, and if it is the address on the wire, %[1]s 0x%[2]X",
			match[1], r.First, base, r.First-base)
	}
	if span.Table == record.Coils && r.First > 0 && coilInManuals.MatchString(match[2]) {
		err = fmt.Errorf("coil %05d may count from 00001, as manuals do; if so write coil %d, and if it is the address on the wire, coil %[1]d", r.First, r.First-1)
	}
	return span, err
}

var coilInManuals = regexp.MustCompile(`^0\d{4}`)

// asInManuals reports whether a span starts at what looks like a manual's
// number for it, and where those numbers begin.
func asInManuals(s record.Span) (base uint32, ok bool) {
	base, ok = map[record.Table]uint32{record.DiscreteInputs: 10001, record.InputRegisters: 30001, record.HoldingRegisters: 40001}[s.Table]
	return base, ok && s.Start >= base && s.Start < base+9999
}

// numbers takes one number, or a range such as 3-5.
func numbers(low, high int) func(string) (policy.Range, error) {
	return func(s string) (policy.Range, error) {
		from, to, isRange := strings.Cut(strings.Replace(s, "–", "-", 1), "-") // word processors lengthen the dash
		if !isRange {
			to = from
		}
		first, badFirst := integer(low, high)(strings.TrimSpace(from))
		last, badLast := integer(low, high)(strings.TrimSpace(to))
		if badFirst != nil || badLast != nil || first > last {
			return policy.Range{}, fmt.Errorf("%.40q is not a number from %d to %d, or a rising range of them; put several in a list, such as [1, 3-5]", s, low, high)
		}
		return policy.Range{First: uint32(first), Last: uint32(last)}, nil
	}
}

var pointedThousands = regexp.MustCompile(`^-?[1-9]\d{0,2}\.000$`)

func number(s string) (float64, error) {
	if n, err := integer(math.MinInt32, math.MaxUint32)(s); err == nil {
		return float64(n), nil
	}
	if pointedThousands.MatchString(s) {
		return 0, fmt.Errorf("%s may mean thousands; write %s or %s", s, strings.TrimSuffix(s, ".000"), strings.Replace(s, ".", "", 1))
	}
	n, err := strconv.ParseFloat(s, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%.40q is not a number; write one such as 600 or -1.5, and 0 or 1 for a coil", s)
	}
	return n, nil
}

func network(s string) (netip.Prefix, error) {
	if ip, err := ipAddress(s); err == nil {
		return netip.PrefixFrom(ip, ip.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(s)
	if err != nil || prefix.Addr().Is4In6() {
		return prefix, fmt.Errorf("%.60q is not an IP address or a network; write one without a port, such as 192.0.2.10 or 192.0.2.0/24", s)
	}
	if prefix != prefix.Masked() {
		return prefix, fmt.Errorf("%s may mean one host or its network; write %s or %s", s, prefix.Addr(), prefix.Masked())
	}
	return prefix, nil
}

// moment takes this machine's time zone unless one is given. A date alone
// lasts to its end.
func moment(s string) (time.Time, error) {
	if day, err := time.ParseInLocation(time.DateOnly, s, time.Local); err == nil {
		return day.AddDate(0, 0, 1), nil
	}
	for _, layout := range []string{"2006-01-02 15:04", time.DateTime, "2006-01-02 15:04Z07:00", time.DateTime + "Z07:00"} {
		if t, err := time.ParseInLocation(layout, strings.Replace(strings.ToUpper(s), "T", " ", 1), time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time; write year-month-day, such as 2030-01-31 18:00", s)
}

// checkRuleDevices refuses a rule that could never apply, since someone is
// relying on it.
func checkRuleDevices(c *Config) error {
	if c.Rules == nil || len(c.Passive) > 0 {
		return nil
	}
	for _, clause := range c.Rules.Clauses() {
		for _, named := range clause.Devices {
			if !slices.ContainsFunc(c.DeviceAddresses(), named.Contains) {
				return fmt.Errorf("line %d: the gateway has no device at %s; name one by its IP address, or by its known_as", clause.Line, formatNetwork(named))
			}
		}
	}
	return nil
}

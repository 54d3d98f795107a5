package config

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"icsdqn/features"
	"icsdqn/internal/disk"
	"icsdqn/internal/input"
	"icsdqn/policy"
	"icsdqn/record"
)

const proposalPreface = `# These rules are what the learned traffic kept to. They do nothing until they are
# named, by "rules:" in the settings or by --rules. From then on they are yours, and
# no learning widens them. Addresses count from 0, and values are as on the wire.

# Which commands shut the plant down, and which readings warn of danger? They are
# rare, so they look like attacks. List them here, and they are never withheld.
always_pass:
#  - {name: stop, client: 192.0.2.1, write: coil 7, value: 0}
#  - {name: pressure, client: 192.0.2.1, read: holding 100}

# What no "allow" rule covers: deny it, or let the model judge it.
`

// SaveProposal writes the rules that a profile suggests beside its checkpoint,
// and returns the file's name. It replaces only a proposal that is unedited.
func SaveProposal(checkpoint string, profile *features.Profile) (path string, err error) {
	path = strings.TrimSuffix(checkpoint, filepath.Ext(checkpoint)) + ".rules.yaml"
	switch old, err := os.ReadFile(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return path, input.Explain(path, err)
	default:
		if _, body, _ := bytes.Cut(old, []byte("\n")); !bytes.Equal(old, sealed(body)) {
			return path, fmt.Errorf("%s has been edited, so no new rules were proposed; rename it to get them", path)
		}
	}
	if err := disk.Write(path, sealed(Proposal(profile))); err != nil {
		return path, input.Explain("cannot write "+path, err)
	}
	return path, nil
}

// Proposal returns the text of the rules that a profile suggests.
func Proposal(profile *features.Profile) []byte { return formatProposal(policy.Propose(profile)) }

// sealed puts a line before body by which an edit shows.
func sealed(body []byte) []byte {
	return fmt.Appendf(nil, "# Proposed by icsdqn (%08x). Once edited, this file is never overwritten.\n%s", crc32.ChecksumIEEE(body), body)
}

func formatProposal(rs *policy.Rules) []byte {
	text := fmt.Appendf(nil, "%sunlisted: %s\n", proposalPreface, map[bool]string{false: "judge", true: "deny"}[rs.DenyUnlisted])
	for _, s := range sectionsOf(rs) {
		if len(*s.clauses) > 0 {
			text = fmt.Appendf(text, "\n%s:\n", s.name)
		}
		for _, c := range *s.clauses {
			text = fmt.Appendf(text, "  - {%s}\n", formatClause(c))
		}
	}
	return text
}

func formatClause(c *policy.Clause) string {
	var pairs []string
	add := func(key string, values ...string) {
		if len(values) == 1 {
			pairs = append(pairs, key+": "+values[0])
		} else if len(values) > 1 {
			pairs = append(pairs, key+": ["+strings.Join(values, ", ")+"]")
		}
	}
	if c.Name != "" {
		add("name", strconv.Quote(c.Name))
	}
	add("client", formatAll(c.Clients, formatNetwork)...)
	add("device", formatAll(c.Devices, formatNetwork)...)
	add("unit", formatAll(c.Units, formatRange)...)
	add("function", formatAll(c.Functions, formatRange)...)
	add("sub_code", formatAll(c.SubCodes, func(r policy.Range) string { return fmt.Sprintf("0x%02X", r.First) })...)
	add("read", formatAll(c.Read, formatPoints)...)
	add("write", formatAll(c.Write, formatPoints)...)
	v := &c.Values
	if v.Type > features.Uint16 {
		add("type", v.Type.String())
	}
	if v.Swapped {
		add("word_order", "low_first")
	}
	if v.Type != features.Plain {
		add("min", v.Format(v.Min))
		add("max", v.Format(v.Max))
	}
	return strings.Join(pairs, ", ")
}

func formatAll[T any](items []T, format func(T) string) (texts []string) {
	for _, item := range items {
		texts = append(texts, format(item))
	}
	return texts
}

func formatNetwork(p netip.Prefix) string {
	text := p.String()
	if p.IsSingleIP() {
		text = p.Addr().String()
	}
	if p.Addr().Is6() {
		return strconv.Quote(text) // colons mean something in YAML
	}
	return text
}

func formatRange(r policy.Range) string {
	if r.First == r.Last {
		return fmt.Sprint(r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

func formatPoints(s record.Span) (text string) {
	for word, table := range tables {
		if table == s.Table {
			text = word
		}
	}
	if _, ambiguous := asInManuals(s); ambiguous {
		return fmt.Sprintf("%s 0x%X-0x%X", text, s.Start, s.End()-1)
	}
	return text + " " + formatRange(policy.Range{First: s.Start, Last: s.End() - 1})
}

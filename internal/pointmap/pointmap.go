// Package pointmap reads what an engineer knows about a site's points: their
// names, types, scales and limits.
package pointmap

import (
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"icsdqn/features"
	"icsdqn/internal/input"
	"icsdqn/internal/table"
	"icsdqn/record"
)

// Limits on a point map.
const (
	MaxBytes      = 4 << 20
	MaxPoints     = 50_000
	MaxTextLength = 100 // of a name or a unit, in characters
)

// yamlMark matches the key "points" or a list item that opens with a key.
// A title above a CSV header, such as "Plant: north", is neither.
var yamlMark = regexp.MustCompile(`(?im)(^|\r)([ \t{]*"?points"?[ \t]*:[ \t]*([\[#\r]|$)|[ \t]*[-\[][ \t{]*"?\w+"?:)`)

// Read returns the points of a map in YAML or CSV, in the file's order.
func Read(path string) ([]features.Declaration, error) {
	f, err := input.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if err != nil {
		return nil, input.Explain(f.Name, err)
	}
	return parse(f.Name, text)
}

func parse(file string, text []byte) ([]features.Declaration, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("%s: a point map may have %d MB at most; check that this is one", file, MaxBytes>>20)
	}
	read := readCSV
	if yamlMark.Match(text) && !table.IsWorkbook(text) {
		read = readYAML
	}
	m := pointMap{file: file, claims: map[claim]int{}}
	if err := read(&m, text); err != nil {
		return nil, err
	}
	if len(m.points) == 0 {
		return nil, fmt.Errorf("%s: the map has no points; add some, or leave it out", file)
	}
	return m.points, nil
}

// A pointMap is the part of a file that has been read.
type pointMap struct {
	file   string
	points []features.Declaration
	claims map[claim]int // the line that made each
}

func (m *pointMap) errorAt(line int, err error) error {
	return fmt.Errorf("%s: line %d: %w", m.file, line, err)
}

// add takes the entry that starts on the given line.
func (m *pointMap) add(e *entry, line int) error {
	if len(m.points) == MaxPoints {
		return m.errorAt(line, fmt.Errorf("more than %d points; leave out those that are never read or written", MaxPoints))
	}
	d, err := e.declaration()
	if err == nil {
		err = m.claim(&d, line)
	}
	if err != nil {
		return m.errorAt(line, err)
	}
	m.points = append(m.points, d)
	return nil
}

// A claim is one address that a point takes, in some of the site's devices.
type claim struct {
	device, unit string
	place        record.Span
}

// scopes returns the keys to file a device or unit under, and the keys of
// those that it collides with. One that is not given stands for all.
func scopes(value fmt.Stringer, given bool) (own, rivals []string) {
	const all, whichever = "all", "whichever"
	if !given {
		return []string{all, whichever}, []string{whichever}
	}
	return []string{value.String(), whichever}, []string{value.String(), all}
}

func (m *pointMap) claim(d *features.Declaration, line int) error {
	devices, rivalDevices := scopes(d.Device.Addr, d.Device.Addr.IsValid())
	units, rivalUnits := scopes(record.Device{Unit: d.Device.Unit}, !d.AnyUnit)
	for word := range d.Type.Words() {
		place := record.Span{Table: d.Table, Start: d.Address + word}
		for _, device := range rivalDevices {
			for _, unit := range rivalUnits {
				if other, taken := m.claims[claim{device, unit, place}]; taken {
					return fmt.Errorf("%s is already taken by the point on line %d; remove one, or give each its device and unit_id (a 32-bit type takes two registers)", place, other)
				}
			}
		}
		for _, device := range devices {
			for _, unit := range units {
				m.claims[claim{device, unit, place}] = line
			}
		}
	}
	return nil
}

package pointmap

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"icsdqn/internal/yamldoc"
)

// shared are the fields that may stand beside "points", for all of them.
var shared = []field{device, unitID, wordOrder}

// maxValueBytes keeps a value short that every point may share.
const maxValueBytes = utf8.UTFMax * MaxTextLength

func readYAML(m *pointMap, text []byte) error {
	list, err := yamldoc.Parse(text)
	if err != nil {
		return fmt.Errorf("%s: %w", m.file, err)
	}
	var common entry
	if list.Kind == yaml.MappingNode {
		if list, err = m.readTop(list, &common); err != nil {
			return err
		}
	}
	if list.Kind != yaml.SequenceNode && !yamldoc.IsEmpty(list) {
		return m.errorAt(list.Line, errors.New("this is not a list of points; start each with '- ', under 'points:'"))
	}
	for _, item := range list.Content {
		if item.Kind != yaml.MappingNode {
			return m.errorAt(item.Line, errors.New("a point is a set of keys; write it as in '- {name: level, reference: 40001}'"))
		}
		e := common
		e.number = e.yamlNumber
		if err := m.readKeys(item.Content, &e); err != nil {
			return err
		}
		if err := m.add(&e, item.Line); err != nil {
			return err
		}
	}
	return nil
}

// readTop returns the list of points, or top itself if it has none.
func (m *pointMap) readTop(top *yaml.Node, common *entry) (*yaml.Node, error) {
	list := top
	var rest []*yaml.Node
	for pair := range slices.Chunk(top.Content, 2) {
		key := squeeze(pair[0].Value)
		switch f, known := fields[key]; {
		case key == "points" && list == top:
			list = pair[1]
		case known && (f == note || slices.Contains(shared, f)):
			rest = append(rest, pair...)
		default:
			return nil, m.errorAt(pair[0].Line, fmt.Errorf("key %.40q does not belong here; the top level takes points, device, unit_id, word_order and note, once each", pair[0].Value))
		}
	}
	return list, m.readKeys(rest, common)
}

// readKeys takes keys and values in turn. It keeps each value's own spelling,
// where YAML would read reference 00017 as octal.
func (m *pointMap) readKeys(pairs []*yaml.Node, e *entry) error {
	var seen fieldSet
	for pair := range slices.Chunk(pairs, 2) {
		key, value := pair[0], pair[1]
		f, err := seen.add("key", key.Value)
		if err == nil && value.Kind != yaml.ScalarNode {
			err = fmt.Errorf("%s takes a single value; put quotes around text that has brackets", f)
		}
		if err == nil && f != note && len(value.Value) > maxValueBytes {
			err = fmt.Errorf("%s is longer than %d characters; move the rest to a note", f, MaxTextLength)
		}
		if err != nil {
			return m.errorAt(key.Line, err)
		}
		if !yamldoc.IsEmpty(value) {
			e.text[f] = strings.TrimSpace(value.Value)
		}
	}
	return nil
}

func (e *entry) yamlNumber(f field) (float64, error) {
	if e.text[f] == "" {
		return math.NaN(), nil
	}
	v, err := strconv.ParseFloat(e.text[f], 64)
	if err != nil || math.IsNaN(v) {
		return 0, e.refuse(f, "is not a number; write it without a unit or thousands separators, as in 1234.5")
	}
	return v, nil
}

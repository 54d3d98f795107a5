// Package yamldoc parses the YAML files that people write, within limits that
// the YAML library does not set on a tree of nodes.
package yamldoc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a document. An alias counts as all that it stands for.
const (
	MaxBytes = 16 << 20
	maxMarks = 1_000_000
	maxDepth = 16
	// nodeBytes is what a node counts for beside its text.
	nodeBytes = 8
)

var errExpands = errors.New("the file is nested too deeply, or its aliases stand for too much; write the values out")

// Read returns all of r, or enough for Parse to refuse it.
func Read(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, MaxBytes+1)) }

// Parse returns the one document in text, with its aliases replaced. That of a
// file with nothing but comments is an empty mapping. An error is one line.
func Parse(text []byte) (*yaml.Node, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB; check that it is the right one", MaxBytes>>20)
	}
	if marks(text) > maxMarks {
		return nil, fmt.Errorf("the file has more than %d keys, commas and brackets; check that it is the right one", maxMarks)
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return cmp.Or(root, &yaml.Node{Kind: yaml.MappingNode, Line: 1}), nil
		case err != nil:
			return nil, fmt.Errorf("%s; the file must be YAML in UTF-8, with its quotes closed, and indented with spaces, not tabs or no-break spaces", Cause(err))
		case IsEmpty(document.Content[0]):
			continue
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document starts here; remove the ---", document.Line)
		}
		budget := 2 * MaxBytes
		if root = document.Content[0]; !expandAliases(root, 0, &budget) {
			return nil, errExpands
		}
	}
}

// marks counts the signs that can start a node, which takes 200 bytes of memory.
func marks(text []byte) (n int) {
	for i, c := range text {
		switch c {
		case ',', '[', '{':
			n++
		case ':', '-', '?':
			if i+1 < len(text) && (text[i+1] <= ' ' || text[i+1] > '~') {
				n++
			}
		}
	}
	return n
}

func expandAliases(n *yaml.Node, depth int, budget *int) bool {
	if *budget -= nodeBytes + len(n.Value); *budget < 0 || depth > maxDepth {
		return false
	}
	for i, child := range n.Content {
		n.Content[i] = cmp.Or(child.Alias, child)
		if !expandAliases(n.Content[i], depth+1, budget) {
			return false
		}
	}
	return true
}

// IsEmpty reports whether no value was written.
func IsEmpty(n *yaml.Node) bool { return n.Tag == "!!null" }

// Cause returns an error of the YAML library as one short line.
func Cause(err error) string {
	text := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml: "), "unmarshal errors:")
	return fmt.Sprintf("%.200s", strings.Join(strings.Fields(text), " "))
}

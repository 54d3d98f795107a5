package config

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"icsdqn/internal/input"
	"icsdqn/internal/yamldoc"
)

// A setter checks one YAML value and stores it.
type setter func(*yaml.Node) error

// A lineError is a mistake at a known place in the file.
type lineError struct {
	line int
	error
}

func errorAt(n *yaml.Node, format string, args ...any) error {
	return lineError{n.Line, fmt.Errorf(format, args...)}
}

// readFile gives the file's one document to set. Its errors name the file.
func readFile(path string, set setter) error {
	f, err := input.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	text, err := yamldoc.Read(f)
	if err != nil {
		return input.Explain(f.Name, err)
	}
	root, err := yamldoc.Parse(text)
	if err == nil {
		err = set(root)
	}
	if mistake, ok := errors.AsType[lineError](err); ok {
		return fmt.Errorf("%s: line %d: %w", f.Name, mistake.line, mistake.error)
	} else if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}

// canonical makes "Per client", "per-client" and "per_client" one word.
var canonical = func() func(string) string {
	separators := strings.NewReplacer("-", "_", " ", "_")
	return func(word string) string { return separators.Replace(strings.ToLower(word)) }
}()

// keys is a mapping: the keys that it may have, and what becomes of each.
type keys map[string]setter

func (k keys) set(n *yaml.Node) error {
	names := func() string { return strings.Join(slices.Sorted(maps.Keys(k)), ", ") }
	if n.Kind != yaml.MappingNode && !yamldoc.IsEmpty(n) {
		return errorAt(n, "expected lines of key: value, with keys from %s", names())
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, name := pair[0], canonical(pair[0].Value)
		switch {
		case k[name] == nil:
			return errorAt(key, "unknown key %.40q; choose from %s", key.Value, names())
		case seen[name]:
			return errorAt(key, "%s is given twice; keep one", name)
		}
		seen[name] = true
		if err := k[name](pair[1]); err != nil {
			return err
		}
	}
	return nil
}

// each is a list. One item may stand alone, without brackets.
func each(set setter) setter {
	return func(n *yaml.Node) error {
		if n.Kind != yaml.SequenceNode && !yamldoc.IsEmpty(n) {
			return set(n)
		}
		for _, item := range n.Content {
			if err := set(item); err != nil {
				return err
			}
		}
		return nil
	}
}

// value is a single value.
func value[T any](into *T, parse func(string) (T, error)) setter {
	return func(n *yaml.Node) (err error) {
		text := strings.TrimSpace(n.Value)
		if n.Kind != yaml.ScalarNode {
			return errorAt(n, "expected one value here; put it in quotes if it has brackets or ends in a colon")
		}
		if yamldoc.IsEmpty(n) || text == "" {
			return errorAt(n, "the value is missing; give one, or remove the line")
		}
		if *into, err = parse(text); err != nil {
			return lineError{n.Line, err}
		}
		return nil
	}
}

// values is a list of at least one value.
func values[T any](into *[]T, parse func(string) (T, error)) setter {
	return func(n *yaml.Node) error {
		err := each(func(item *yaml.Node) error {
			*into = append(*into, *new(T))
			return value(&(*into)[len(*into)-1], parse)(item)
		})(n)
		if err == nil && len(*into) == 0 {
			return errorAt(n, "the list is empty; give a value, or remove the line")
		}
		return err
	}
}

func text(s string) (string, error) { return s, nil }

// pathFrom takes relative paths from the folder of the file that holds them.
func pathFrom(file string) func(string) (string, error) {
	return func(path string) (string, error) {
		if filepath.IsAbs(path) {
			return path, nil
		}
		if strings.HasPrefix(path, "~/") || strings.HasPrefix(path, "$") {
			return "", fmt.Errorf("%.60q is for a shell to expand; write the path in full", path)
		}
		if strings.IndexAny(path, "“„‘") == 0 {
			return "", fmt.Errorf("%.60q has a word processor's quotes; remove them", path)
		}
		return filepath.Join(filepath.Dir(file), path), nil
	}
}

// integer takes decimal, or hexadecimal after 0x. A leading zero is not octal.
func integer(low, high int) func(string) (int, error) {
	return func(s string) (int, error) {
		n, err := strconv.ParseInt(s, 10, 64)
		if digits, ok := strings.CutPrefix(strings.ToLower(s), "0x"); ok {
			n, err = strconv.ParseInt(digits, 16, 64)
		}
		if err != nil || n < int64(low) || n > int64(high) {
			return 0, fmt.Errorf("%.40q is not a whole number from %d to %d", s, low, high)
		}
		return int(n), nil
	}
}

// besideUnit leaves a space between digits, which is then refused.
var besideUnit = regexp.MustCompile(` *(\pL+) *`)

func duration(low, high time.Duration) func(string) (time.Duration, error) {
	return func(s string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ToLower(besideUnit.ReplaceAllString(s, "$1")))
		if err != nil || d < low || d > high {
			return 0, fmt.Errorf("%.40q is not a time from %v to %v; write it with its unit, such as 500ms or 3s", s, low, high)
		}
		return d, nil
	}
}

func oneOf[T any](choices map[string]T) func(string) (T, error) {
	return func(s string) (choice T, _ error) {
		for name, choice := range choices {
			if canonical(name) == canonical(s) {
				return choice, nil
			}
		}
		return choice, fmt.Errorf("%.40q is not a choice here; choose from %s", s, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
}

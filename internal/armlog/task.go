package armlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"icsdqn/internal/input"
	"icsdqn/internal/yamldoc"
	"icsdqn/statemonitor"
)

// LoadTask reads a task's states, tree and transitions from a YAML file.
func LoadTask(path string) (statemonitor.Task, error) {
	var task statemonitor.Task
	f, err := input.Open(path)
	if err != nil {
		return task, err
	}
	defer f.Close()
	text, err := yamldoc.Read(f)
	if err != nil {
		return task, input.Explain(f.Name, err)
	}
	if _, err := yamldoc.Parse(text); err != nil {
		return task, fmt.Errorf("%s: %w", f.Name, err)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text)) // a Node cannot refuse unknown keys
	decoder.KnownFields(true)
	if err := decoder.Decode(&task); err != nil && !errors.Is(err, io.EOF) {
		return task, fmt.Errorf("%s: %s; a task has states, tree and transitions, as docs/arm.md shows", f.Name, yamldoc.Cause(err))
	}
	if err := task.Check(); err != nil {
		return task, fmt.Errorf("%s: %w", f.Name, err)
	}
	return task, nil
}

package armlog

import (
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"icsdqn/internal/input"
	"icsdqn/statemonitor"
)

// LoadTask reads a task's states, tree and transitions from a YAML file.
func LoadTask(path string) (statemonitor.Task, error) {
	const limit = 1 << 20
	var task statemonitor.Task
	f, err := input.Open(path)
	if err != nil {
		return task, err
	}
	defer f.Close()
	decoder := yaml.NewDecoder(io.LimitReader(f, limit))
	decoder.KnownFields(true)
	if err := decoder.Decode(&task); err != nil {
		return task, fmt.Errorf("%s: %w; a task has states, tree and transitions, as docs/arm.md shows", f.Name, err)
	}
	if err := task.Check(); err != nil {
		return task, fmt.Errorf("%s: %w", f.Name, err)
	}
	return task, nil
}

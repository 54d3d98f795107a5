package armlog

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"

	"icsdqn/statemonitor"
)

func TestManualShowsTheBuiltInTask(t *testing.T) {
	manual, err := os.ReadFile("../../docs/arm.md")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "task.yaml")
	if err := os.WriteFile(path, regexp.MustCompile("(?s)```yaml(.*?)```").FindSubmatch(manual)[1], 0o600); err != nil {
		t.Fatal(err)
	}
	if task, err := LoadTask(path); err != nil || !reflect.DeepEqual(task, statemonitor.PickAndPlace()) {
		t.Errorf("got %+v, %v", task, err)
	}
}

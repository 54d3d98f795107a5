package armlog

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"icsdqn/internal/testenv"
	"icsdqn/statemonitor"
)

func TestManualShowsTheBuiltInTask(t *testing.T) {
	manual, err := os.ReadFile("../../docs/arm.md")
	if err != nil {
		t.Fatal(err)
	}
	text := regexp.MustCompile("(?s)```yaml(.*?)```").FindSubmatch(manual)[1]
	if task, err := loadTask(t, t.TempDir(), string(text)); err != nil || !reflect.DeepEqual(task, statemonitor.PickAndPlace()) {
		t.Errorf("got %+v, %v", task, err)
	}
}

// loadTask checks what holds for any text: it is refused in one line, or is a sound task.
func loadTask(t *testing.T, dir, text string) (statemonitor.Task, error) {
	t.Helper()
	path := filepath.Join(dir, "task.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	task, err := LoadTask(path)
	if err == nil && task.Check() != nil || err != nil && strings.ContainsAny(err.Error(), "\r\n") {
		t.Fatalf("%q gave %+v, %q", text, task, err)
	}
	return task, err
}

const twoStates = "states: [out, back]\ntree:\n  - {left: [1], right: [2]}\ntransitions: [[1, 2], [2, 1]]\n"

func TestTaskRefusals(t *testing.T) {
	for text, want := range map[string]string{
		twoStates + "---\nblurred: [[2, 1]]": "line 5: a second document",
		twoStates + "blured: 1\nother: 2":    "line 5: field blured",
		"# to do":                            "the task has 0 states",
	} {
		if _, err := loadTask(t, t.TempDir(), text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzTask(f *testing.F) {
	testenv.AddMutants(f, twoStates)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) { _, _ = loadTask(t, dir, text) })
}

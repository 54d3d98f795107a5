package disk

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWriteAsOwnerFollowsNoLink(t *testing.T) {
	elsewhere, path := filepath.Join(t.TempDir(), "other"), filepath.Join(t.TempDir(), "roster")
	must(t, os.WriteFile(elsewhere, []byte("old"), 0o644))
	must(t, os.Symlink(elsewhere, path))
	must(t, WriteAsOwner(path, []byte("new")))
	for name, want := range map[string]string{elsewhere: "old", path: "new"} {
		if got, err := os.ReadFile(name); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
}

// Package testenv finds what some tests need and a fresh clone lacks: the
// public datasets, peer programs and root. A test that cannot have its need
// skips with the reason, or fails if ICSDQN_NO_SKIP is set, as it is in CI.
// It also holds the few helpers that many tests share.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Missing skips the test for the given reason, or fails it where skips are
// not allowed.
func Missing(tb testing.TB, format string, args ...any) {
	tb.Helper()
	if os.Getenv("ICSDQN_NO_SKIP") != "" {
		tb.Fatalf(format, args...)
	}
	tb.Skipf(format, args...)
}

// Data returns the path of a file or folder of the public datasets, which are
// looked for in ../shared/data beside the checkout.
func Data(tb testing.TB, name string) string {
	tb.Helper()
	_, here, _, _ := runtime.Caller(0)
	path := filepath.Join(filepath.Dir(here), "../../../shared/data", name)
	if _, err := os.Stat(path); err != nil {
		Missing(tb, "needs the public dataset ../shared/data/%s", name)
	}
	return path
}

// Program returns the path of a peer program.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, "needs the program %s", name)
	}
	return path
}

// Root requires that the test runs as root.
func Root(tb testing.TB) {
	tb.Helper()
	if os.Geteuid() != 0 {
		Missing(tb, "needs root")
	}
}

// Long skips the test under -short, which is how the race detector runs: it
// makes training ten times slower.
func Long(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("too long for -short")
	}
}

package bench

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"testing"
	"time"
)

// A cost is what one run of a program took.
type cost struct {
	wall, cpu time.Duration
	peakMB    float64
	output    string // the end of it
}

// A tail keeps the last write.
type tail struct{ last []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.last = append(t.last[:0], p...)
	return len(p), nil
}

func timeCommand(b *testing.B, name string, args ...string) cost {
	b.Helper()
	var output tail
	var complaints bytes.Buffer
	forgetPeakMemory(b)
	cmd, start := exec.Command(name, args...), time.Now()
	cmd.Stdout, cmd.Stderr = &output, &complaints
	if err := cmd.Run(); err != nil {
		b.Fatalf("%s: %v: %s", name, err, &complaints)
	}
	state := cmd.ProcessState
	return cost{time.Since(start), state.UserTime() + state.SystemTime(), float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024, string(output.last)}
}

// forgetPeakMemory keeps earlier benchmarks out of a child's peak, which Linux
// starts at its parent's.
func forgetPeakMemory(b *testing.B) {
	debug.FreeOSMemory()
	must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
}

// buildCommand returns the path of the program that users run.
func buildCommand(b *testing.B) string {
	b.Helper()
	program := filepath.Join(b.TempDir(), "icsdqn")
	timeCommand(b, "go", "build", "-o", program, "icsdqn/cmd/icsdqn")
	return program
}

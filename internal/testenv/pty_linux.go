package testenv

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// SerialPort returns the path of a pseudo-terminal, and the far end of its cable.
func SerialPort(tb testing.TB) (path string, far *os.File) {
	tb.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		Missing(tb, "needs pseudo-terminals: %v", err)
	}
	far = os.NewFile(uintptr(fd), "/dev/ptmx")
	tb.Cleanup(func() { _ = far.Close() })
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	path = fmt.Sprint("/dev/pts/", number)
	var near *os.File
	if err == nil { // reading the far end fails whenever nothing has the near one open
		near, err = os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = near.Close() })
	return path, far
}

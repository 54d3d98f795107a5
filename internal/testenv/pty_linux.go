package testenv

import (
	"fmt"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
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
	if err == nil { // or it would echo until a program has set it up
		_, err = term.MakeRaw(int(near.Fd()))
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = near.Close() })
	return path, far
}

// NullModem returns the paths of two serial ports that are cabled together.
func NullModem(tb testing.TB) (a, b string) {
	tb.Helper()
	a, farA := SerialPort(tb)
	b, farB := SerialPort(tb)
	go func() { _, _ = io.Copy(farA, farB) }() // until the test closes them
	go func() { _, _ = io.Copy(farB, farA) }()
	return a, b
}

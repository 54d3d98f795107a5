package testenv

import (
	"fmt"
	"net"
	"os"
	"testing"
	"time"
)

// A Failer is a testing.TB, or a property test's.
type Failer interface {
	Helper()
	Fatal(args ...any)
}

// Must ends the test at an error.
func Must(t Failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Await waits for something, for longer than the busiest machine needs.
func Await(t Failer, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > 3*time.Minute {
			t.Fatal("waited in vain for " + what)
		}
	}
}

// FreeAddresses are on a loopback address of this process's own where there
// are many, so that no other test's connection takes a port meanwhile.
func FreeAddresses(tb testing.TB, n int) (addresses []string) {
	tb.Helper()
	for range n {
		l, err := net.Listen("tcp", fmt.Sprintf("127.77.%d.%d:0", os.Getpid()>>7&0xff, 1+os.Getpid()&0x7f))
		if err != nil {
			l, err = net.Listen("tcp", "127.0.0.1:0")
		}
		Must(tb, err)
		defer l.Close()
		addresses = append(addresses, l.Addr().String())
	}
	return addresses
}

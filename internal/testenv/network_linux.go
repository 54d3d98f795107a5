package testenv

import (
	"fmt"
	"os/exec"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// A Network is a network namespace of a test's own. It has no name and no way
// out, and goes when the test ends.
type Network struct {
	tb   testing.TB
	jobs chan func()
}

// NewNetwork makes a namespace with the given pairs of interfaces, each pair
// joined as if by a cable.
func NewNetwork(tb testing.TB, cables ...[2]string) *Network {
	tb.Helper()
	Root(tb)
	Program(tb, "ip")
	n, made := &Network{tb, make(chan func())}, make(chan error)
	go func() {
		runtime.LockOSThread() // for good: the thread ends with the goroutine
		made <- unix.Unshare(unix.CLONE_NEWNET)
		for job := range n.jobs {
			job()
		}
	}()
	tb.Cleanup(func() { close(n.jobs) })
	if err := <-made; err != nil {
		Missing(tb, "needs network namespaces: %v", err)
	}
	for _, ends := range cables {
		n.IP("link add name " + ends[0] + " type veth peer name " + ends[1])
		for _, end := range ends {
			n.IP("link set dev " + end + " addrgenmode none") // or IPv6 would chatter
			n.IP("link set dev " + end + " up")
		}
	}
	return n
}

// Do calls job in the namespace, where the sockets that it opens and the
// processes that it starts then stay. An error fails the test.
func (n *Network) Do(job func() error) {
	n.tb.Helper()
	done := make(chan error)
	n.jobs <- func() { done <- job() }
	if err := <-done; err != nil {
		n.tb.Fatal(err)
	}
}

// IP runs ip(8) in the namespace.
func (n *Network) IP(arguments string) {
	n.tb.Helper()
	n.Shell("ip " + arguments)
}

// Shell runs a script in the namespace, up to the first command that fails.
func (n *Network) Shell(script string) {
	n.tb.Helper()
	n.Do(func() error {
		if output, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", script, err, output)
		}
		return nil
	})
}

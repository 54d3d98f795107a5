package testenv

import (
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// Connect joins two namespaces by a cable whose ends are interfaces of one name.
func (n *Network) Connect(other *Network, name string) {
	n.tb.Helper()
	var thread int
	other.Do(func() error { thread = unix.Gettid(); return nil })
	n.IP(fmt.Sprintf("link add name %s type veth peer name %[1]s netns %d", name, thread))
	for _, end := range []*Network{n, other} {
		end.IP("link set dev lo up")
		end.IP("link set dev " + name + " up")
	}
}

// Dial opens a TCP connection from the namespace, to an IP address and port.
func (n *Network) Dial(address string, timeout time.Duration) (conn net.Conn, err error) {
	n.Do(func() error {
		conn, err = net.DialTimeout("tcp", address, timeout)
		return nil
	})
	if err == nil {
		n.tb.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

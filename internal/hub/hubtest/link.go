package hubtest

import (
	"io"
	"net"
	"sync"
	"testing"

	"icsdqn/internal/testenv"
)

// A LinkState is what a Link does with traffic.
type LinkState int

// The states.
const (
	Up LinkState = iota
	// OneWay loses all that the gateway sends, its acknowledgements included.
	OneWay
	Down
)

// A Link is the network between one gateway and some servers.
type Link struct {
	// Addresses stand for the servers'.
	Addresses []string

	mu    sync.Mutex
	state LinkState
	open  []net.Conn
}

// NewLink returns a Link that is Up.
func NewLink(tb testing.TB, servers ...string) *Link {
	tb.Helper()
	l := new(Link)
	tb.Cleanup(func() { l.Set(Down) })
	for _, server := range servers {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testenv.Must(tb, err)
		tb.Cleanup(func() { _ = listener.Close() })
		l.Addresses = append(l.Addresses, listener.Addr().String())
		go func() {
			for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
				go l.carry(near, server)
			}
		}()
	}
	return l
}

// Set changes the state. Down drops the connections.
func (l *Link) Set(state LinkState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state = state; state == Down {
		for _, c := range l.open {
			_ = c.Close()
		}
		l.open = nil
	}
}

// admit keeps a connection for Set to drop, unless the link is not Up.
func (l *Link) admit(c net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state == Up {
		l.open = append(l.open, c)
	}
	return l.state == Up
}

func (l *Link) carry(near net.Conn, server string) {
	defer near.Close()
	if !l.admit(near) {
		return
	}
	far, err := net.Dial("tcp", server)
	if err != nil {
		return
	}
	go func() {
		defer far.Close()
		_, _ = io.Copy(lossy{l, far}, near)
	}()
	_, _ = io.Copy(near, far)
}

type lossy struct {
	link *Link
	to   io.Writer
}

func (w lossy) Write(p []byte) (int, error) {
	w.link.mu.Lock()
	lost := w.link.state != Up
	w.link.mu.Unlock()
	if lost {
		return len(p), nil
	}
	return w.to.Write(p)
}

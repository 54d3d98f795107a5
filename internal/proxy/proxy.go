// Package proxy relays Modbus/TCP between clients and one device, and lets a
// judge stop any request or reply. It knows nothing of how the judge decides.
//
// Each client has a session (session.go) with its own link to the device
// (link.go), and a queue of the requests that it is owed a reply to (queue.go).
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"icsdqn/record"
)

// Config says where a proxy forwards to, and who decides what passes.
type Config struct {
	// Device is the device's host and port. A name is resolved once, at the start.
	Device string
	// Timeout is how long the device may take to accept a connection or to
	// reply. Zero means DefaultTimeout.
	Timeout time.Duration
	// Judge sees every request and every reply, also the late and unsolicited
	// ones that are dropped whatever it says. Calls for one connection never
	// overlap, but those for different connections do. The Record is reused.
	Judge func(*record.Record) (block bool)
	// Log gets trouble with connections, at a bounded rate. It may be nil.
	Log *slog.Logger
}

// The proxy's defaults and limits.
const (
	DefaultTimeout = 3 * time.Second

	// Connections past these limits are closed at once. The second keeps one
	// address from locking the others out.
	MaxConnections          = 4096
	MaxConnectionsPerClient = 1024
	// MaxInFlight is how many requests of one connection may await their
	// replies. Further ones wait their turn, unread.
	MaxInFlight = 128

	// stopGrace lets a write that the device is executing be acknowledged.
	stopGrace   = 250 * time.Millisecond
	acceptPause = 50 * time.Millisecond
)

type proxy struct {
	device  netip.AddrPort
	timeout time.Duration
	judge   func(*record.Record) bool
	log     *eventLog

	mu        sync.Mutex
	total     int
	perClient map[netip.Addr]int
}

// Serve relays the connections that l accepts until ctx ends, and then returns
// nil. By the time that it returns, l is closed and its goroutines are gone.
func Serve(ctx context.Context, l net.Listener, c Config) error {
	defer l.Close()
	device, err := resolve(c.Device, addrPort(l.Addr()))
	if err != nil {
		return err
	}
	p := &proxy{
		device:    device,
		timeout:   cmp.Or(c.Timeout, DefaultTimeout),
		judge:     c.Judge,
		log:       newEventLog(c.Log),
		perClient: map[netip.Addr]int{},
	}
	defer p.log.close()

	stopping, stop := context.WithCancel(ctx)
	stopped, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	context.AfterFunc(stopping, func() { _ = l.Close() })

	var sessions sync.WaitGroup
	err = p.accept(stopping, l, func(conn net.Conn, client netip.AddrPort) {
		sessions.Go(func() {
			defer p.leave(client.Addr())
			newSession(p, conn, client).run(stopping, stopped)
		})
	})
	stop()
	defer time.AfterFunc(stopGrace, kill).Stop()
	sessions.Wait()
	return err
}

func (p *proxy) accept(ctx context.Context, l net.Listener, serve func(net.Conn, netip.AddrPort)) error {
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			if client := addrPort(conn.RemoteAddr()); p.enter(client.Addr()) {
				serve(conn, client)
			} else {
				p.log.warn("too many connections; refused a new one", "client", client)
				_ = conn.Close()
			}
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accepting clients: %w", err)
		default: // out of file descriptors, most likely, which passes
			p.log.warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
		}
	}
}

func (p *proxy) enter(client netip.Addr) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.total == MaxConnections || p.perClient[client] == MaxConnectionsPerClient {
		return false
	}
	p.total++
	p.perClient[client]++
	return true
}

func (p *proxy) leave(client netip.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total--
	if p.perClient[client]--; p.perClient[client] == 0 {
		delete(p.perClient, client)
	}
}

func resolve(address string, listener netip.AddrPort) (netip.AddrPort, error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("device %q: %w; give a host and a port, such as 192.0.2.10:502", address, err)
	}
	device := addrPort(addr)
	if !device.IsValid() || device.Addr().IsUnspecified() || device.Port() == 0 {
		return device, fmt.Errorf("device %q: give a host and a port, such as 192.0.2.10:502", address)
	}
	everywhere := listener.Addr().IsUnspecified() && listener.Port() == device.Port()
	if device == listener || everywhere && isLocal(device.Addr()) {
		return device, fmt.Errorf("device %q is the gateway's own listening address; give the device's", address)
	}
	return device, nil
}

func isLocal(ip netip.Addr) bool {
	own, _ := net.InterfaceAddrs() // without them, only loopback is known to be local
	for _, addr := range own {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && prefix.Addr() == ip {
			return true
		}
	}
	return ip.IsLoopback()
}

// addrPort returns a TCP address with IPv4 unmapped, and zero for any other.
func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	both := tcp.AddrPort()
	return netip.AddrPortFrom(both.Addr().Unmap(), both.Port())
}

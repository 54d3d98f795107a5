package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"
)

const acceptPause = 50 * time.Millisecond

// A placement is how clients come to a listener.
type placement uint8

const (
	explicit placement = iota // they dial it
	tproxy
	redirect
)

// A listenerKey tells whether new settings can keep a listener.
type listenerKey struct {
	address   string
	placement placement
	owner     string // tells apart those that ask for any free port
}

type listener struct {
	*net.TCPListener
	listenerKey
	// The Proxy's lock guards these.
	device    *device // nil unless the placement is explicit
	accepting bool
}

func (d *Device) listenerKeys() (keys []listenerKey) {
	for _, address := range d.Listen {
		key := listenerKey{address: address}
		if strings.HasSuffix(address, ":0") {
			key.owner = d.Name
		}
		keys = append(keys, key)
	}
	return keys
}

func find(listeners []*listener, key listenerKey) *listener {
	if i := slices.IndexFunc(listeners, func(l *listener) bool { return l.listenerKey == key }); i >= 0 {
		return listeners[i]
	}
	return nil
}

// openListeners returns the listeners that s needs, old and new.
func (p *Proxy) openListeners(s *Settings) (listeners []*listener, err error) {
	keys := []listenerKey{{address: s.TProxy, placement: tproxy}, {address: s.Redirect, placement: redirect}}
	for i := range s.Devices {
		keys = append(keys, s.Devices[i].listenerKeys()...)
	}
	var opened []*listener
	for _, key := range keys {
		if key.address == "" || find(listeners, key) != nil {
			continue
		}
		l := find(p.listeners, key)
		if l == nil {
			if l, err = openListener(key); err != nil {
				for _, l := range opened {
					_ = l.Close()
				}
				return nil, err
			}
			opened = append(opened, l)
		}
		listeners = append(listeners, l)
	}
	return listeners, nil
}

func openListener(key listenerKey) (*listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // its sockets cannot tell where a connection was bound
	if key.placement == tproxy {
		config.Control = acceptForeignAddresses
	}
	l, err := config.Listen(context.Background(), "tcp", key.address)
	switch {
	case err == nil:
		return &listener{TCPListener: l.(*net.TCPListener), listenerKey: key}, nil
	case errors.Is(err, syscall.EADDRINUSE):
		err = errors.New("the port is in use; stop the program that has it, or choose another")
	case errors.Is(err, syscall.EACCES):
		err = errors.New("permission denied; use a port above 1023, or grant CAP_NET_BIND_SERVICE")
	case errors.Is(err, syscall.EPERM):
		err = errors.New("tproxy is not permitted; grant CAP_NET_RAW, or use redirect")
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		err = errors.New("this machine has no such address; give one of its own")
	default:
		err = fmt.Errorf("%w; check the address", err)
	}
	return nil, fmt.Errorf("cannot listen on %s: %w", key.address, err)
}

func (p *Proxy) startListeners() {
	for _, l := range p.listeners {
		if !l.accepting {
			l.accepting = true
			p.running.Go(func() { p.accept(l) })
		}
	}
	for _, d := range p.devices {
		if !d.hasMaster && d.settings.Load().Master.Serial.Port != "" {
			d.hasMaster = true
			p.running.Go(func() { p.serveMaster(d) })
		}
	}
}

func (p *Proxy) accept(l *listener) {
	for {
		switch conn, err := l.AcceptTCP(); {
		case err == nil:
			if !p.admit(l, conn) {
				_ = conn.Close()
			}
		case errors.Is(err, net.ErrClosed):
			return
		default: // out of file descriptors, most likely, which passes
			p.log.warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
		}
	}
}

// admit starts a session, if the connection has a device and there is room.
func (p *Proxy) admit(l *listener, conn *net.TCPConn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	client, d := addrPort(conn.RemoteAddr()), p.route(l, conn)
	if d == nil || d.stopping.Err() != nil {
		return false
	}
	if !p.makeRoom(client.Addr()) {
		d.count(TooManyConnections)
		p.log.warn("too many connections; refused a new one", "client", client)
		return false
	}
	p.startSession(d, conn, client)
	return true
}

// startSession needs p.mu held.
func (p *Proxy) startSession(d *device, conn net.Conn, client netip.AddrPort) {
	s := newSession(p, d, conn, client)
	p.sessions[s] = struct{}{}
	p.perClient[client.Addr()]++
	p.running.Go(func() {
		defer close(s.ended)
		s.run()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.sessions, s)
		if p.perClient[client.Addr()]--; p.perClient[client.Addr()] == 0 {
			delete(p.perClient, client.Addr())
		}
	})
}

// route returns the device that a connection is for, or nil. Only configured
// devices are reached, so the proxy opens no way to anything else.
func (p *Proxy) route(l *listener, conn *net.TCPConn) *device {
	meant := addrPort(conn.LocalAddr())
	switch l.placement {
	case explicit:
		return l.device
	case redirect:
		meant = originalDestination(conn, meant)
	}
	for _, d := range p.devices {
		if d.settings.Load().Address == meant {
			return d
		}
	}
	p.unrouted.Add(1)
	p.log.warn("closed a diverted connection; list its destination under devices", "client", conn.RemoteAddr(), "destination", meant)
	return nil
}

// makeRoom reports whether the client may have another connection. One that
// may bring a shutdown command always may, at the cost of the connection that
// has been silent longest: its own if it is at its limit, or else a client's
// that cannot bring one.
func (p *Proxy) makeRoom(client netip.Addr) bool {
	settings := p.settings.Load()
	atOwnLimit := p.perClient[client] >= settings.Limits.ConnectionsPerClient
	if !atOwnLimit && len(p.sessions) < settings.Limits.Connections {
		return true
	}
	if !settings.mayBeUrgent(client) {
		return false
	}
	var victim *session
	var victimMatters bool
	for s := range p.sessions {
		if s.evicted || atOwnLimit && s.address.Addr() != client {
			continue
		}
		matters := settings.mayBeUrgent(s.address.Addr())
		if victim == nil || victimMatters && !matters || victimMatters == matters && s.heard.Load() < victim.heard.Load() {
			victim, victimMatters = s, matters
		}
	}
	if victim == nil {
		return false
	}
	victim.evicted = true
	victim.fail(TooManyConnections, "too many connections; closed a silent one to admit a client with always-pass rules")
	victim.interrupt()
	return true
}

func (s *Settings) mayBeUrgent(client netip.Addr) bool {
	return s.MayBeUrgent != nil && s.MayBeUrgent(client)
}

// addrPort returns a TCP address as Records have it.
func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	both := tcp.AddrPort()
	return netip.AddrPortFrom(both.Addr().Unmap().WithZone(""), both.Port())
}

package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

const probeTimeout = 3 * time.Second

// resolveDevice looks the device up once, because a model is bound to one
// address.
func resolveDevice(device string) (netip.AddrPort, error) {
	found, err := net.ResolveTCPAddr("tcp", device)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("cannot find the device %s: %w; check the name, or give its IP address", device, err)
	}
	addr := found.AddrPort()
	if len(found.IP) == 0 || found.IP.IsUnspecified() || found.Port == 0 {
		return addr, fmt.Errorf("%s names no device; give its host and port, such as 192.0.2.10:502", device)
	}
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port()), nil
}

func listen(address string, device netip.AddrPort) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("cannot listen on %s: the port is in use; stop the program that has it, or choose another", address)
	case errors.Is(err, syscall.EACCES):
		return nil, fmt.Errorf("cannot listen on %s: permission denied; use a port above 1023, or grant CAP_NET_BIND_SERVICE", address)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, fmt.Errorf("cannot listen on %s: this machine has no such address; give one of its own", address)
	case err != nil:
		return nil, fmt.Errorf("cannot listen on %s: %w; check the address", address, err)
	case reaches(device, listener.Addr().(*net.TCPAddr)):
		err = fmt.Errorf("the device %s is the gateway itself; give the device's own address", device)
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// reaches reports whether a connection to device would arrive at listening,
// where it would be forwarded again without end.
func reaches(device netip.AddrPort, listening *net.TCPAddr) bool {
	ip := net.IP(device.Addr().AsSlice())
	if int(device.Port()) != listening.Port {
		return false
	}
	if !listening.IP.IsUnspecified() {
		return listening.IP.Equal(ip)
	}
	own, _ := net.InterfaceAddrs() // without them, loopback is still caught
	return ip.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

// probeDevice tells of a wrong address at once, and not at the first request.
// It is no reason to stop: after a power cut the gateway may be up first.
func (g *Gateway) probeDevice(ctx context.Context) {
	conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", g.device.String())
	if err == nil {
		_ = conn.Close() // nothing was written
	} else if ctx.Err() == nil {
		g.log.Warn("the device is unreachable; check its address and that it is on", "device", g.device, "error", err)
	}
}

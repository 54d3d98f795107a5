package config

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"icsdqn/modbus"
)

// HostPort checks an address, and adds Modbus's port if it has none.
func HostPort(address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), strconv.Itoa(modbus.Port)
	}
	_, badPort := strconv.ParseUint(port, 10, 16)
	_, notIP := netip.ParseAddr(host)
	_, notNumber := strconv.Atoi(host)
	if address == "" || badPort != nil || notNumber == nil || notIP != nil && strings.ContainsAny(host, ":/ ") {
		return "", fmt.Errorf("%.60q is not an address; write host:port, such as 192.0.2.10:502", address)
	}
	return net.JoinHostPort(host, port), nil
}

func ipAddress(s string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(s)
	if err != nil {
		return ip, fmt.Errorf("%.60q is not an IP address; write one without a port, such as 192.0.2.10", s)
	}
	return ip.Unmap().WithZone(""), nil
}

// resolve looks a device up once, because a model is bound to one address.
func resolve(device string) (netip.AddrPort, error) {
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

// checkNoLoop refuses a device whose traffic would arrive at one of the
// listeners, where it would be forwarded again without end.
func checkNoLoop(device netip.AddrPort, listeners []string) error {
	for _, address := range listeners {
		// An address that does not resolve is refused when it is listened on.
		if listening, err := net.ResolveTCPAddr("tcp", address); err == nil && device.IsValid() && reaches(device, listening) {
			return fmt.Errorf("the device %s is the gateway itself; give the device's own address", device)
		}
	}
	return nil
}

func reaches(device netip.AddrPort, listening *net.TCPAddr) bool {
	ip := net.IP(device.Addr().AsSlice())
	if int(device.Port()) != listening.Port {
		return false
	}
	if listening.IP != nil && !listening.IP.IsUnspecified() {
		return listening.IP.Equal(ip)
	}
	own, _ := net.InterfaceAddrs() // without them, loopback is still caught
	return ip.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

package proxy

import (
	"cmp"
	"encoding/binary"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// acceptForeignAddresses lets a listener take what a TPROXY rule sends it. On
// an IPv6 socket, the option of IPv4 holds for both.
func acceptForeignAddresses(_, _ string, raw syscall.RawConn) (err error) {
	failed := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_TRANSPARENT, 1) })
	return cmp.Or(failed, err)
}

// originalDestination returns where a connection was bound before a REDIRECT
// rule sent it to local, or local if none did.
func originalDestination(conn *net.TCPConn, local netip.AddrPort) netip.AddrPort {
	raw, err := conn.SyscallConn()
	if err != nil {
		return local
	}
	meant := local
	// Package unix has no getter for a socket address, so these borrow the
	// getters of structures that start with room for one.
	_ = raw.Control(func(fd uintptr) {
		if local.Addr().Is4() {
			if room, err := unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST); err == nil {
				address := room.Multiaddr[:]
				meant = netip.AddrPortFrom(netip.AddrFrom4([4]byte(address[4:])), binary.BigEndian.Uint16(address[2:]))
			}
		} else if room, err := unix.GetsockoptIPv6MTUInfo(int(fd), unix.SOL_IPV6, unix.SO_ORIGINAL_DST); err == nil {
			port := binary.NativeEndian.AppendUint16(nil, room.Addr.Port)
			meant = netip.AddrPortFrom(netip.AddrFrom16(room.Addr.Addr), binary.BigEndian.Uint16(port))
		}
	})
	return meant
}

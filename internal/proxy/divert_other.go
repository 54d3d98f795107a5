//go:build !linux

package proxy

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
)

func acceptForeignAddresses(_, _ string, _ syscall.RawConn) error {
	return errors.New("transparent placement needs Linux")
}

func originalDestination(_ *net.TCPConn, local netip.AddrPort) netip.AddrPort { return local }

//go:build !linux || race

package proxy

import "net"

// The race detector has to see system calls to know what they put in order.
func unmonitored(conn net.Conn) net.Conn { return conn }

//go:build !race

package proxy

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// A socket reads and writes a TCP connection with raw system calls. They never
// block, and package net's way of making them wakes the runtime's monitor
// thread for every message, which then competes with it for a core.
type socket struct {
	net.Conn
	raw     syscall.RawConn
	in, out transfer
}

// A transfer is one direction's system call.
type transfer struct {
	trap    uintptr
	data    []byte
	n       int
	errno   syscall.Errno
	attempt func(fd uintptr) (done bool) // try, bound once to spare an allocation
}

// unmonitored returns conn, or a connection that does the same faster.
func unmonitored(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	s := &socket{Conn: conn, raw: raw, in: transfer{trap: syscall.SYS_READ}, out: transfer{trap: syscall.SYS_WRITE}}
	s.in.attempt, s.out.attempt = s.in.try, s.out.try
	return s
}

func (t *transfer) try(fd uintptr) bool {
	for {
		n, _, errno := syscall.RawSyscall(t.trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(t.data))), uintptr(len(t.data)))
		if errno != syscall.EINTR {
			t.n, t.errno = int(n), errno
			return errno != syscall.EAGAIN
		}
	}
}

func (s *socket) Read(p []byte) (int, error) {
	s.in.data = p
	switch err := s.raw.Read(s.in.attempt); {
	case err != nil:
		return 0, err
	case s.in.errno != 0:
		return 0, os.NewSyscallError("read", s.in.errno)
	case s.in.n == 0:
		return 0, io.EOF
	}
	return s.in.n, nil
}

func (s *socket) Write(p []byte) (n int, err error) {
	for ; n < len(p); n += s.out.n {
		s.out.data = p[n:]
		if err := s.raw.Write(s.out.attempt); err != nil {
			return n, err
		}
		if s.out.errno != 0 {
			return n, os.NewSyscallError("write", s.out.errno)
		}
	}
	return n, nil
}

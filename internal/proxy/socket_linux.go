//go:build !race && !386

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
	io.ReadWriteCloser
	raw     syscall.RawConn // nil for a serial port
	in, out transfer
}

// A transfer is one direction's system call.
type transfer struct {
	data    []byte
	n       int
	errno   syscall.Errno
	attempt func(fd uintptr) (done bool) // bound once, to spare an allocation
}

func (s *socket) attach(conn io.ReadWriteCloser) {
	s.ReadWriteCloser = conn
	if tcp, ok := conn.(*net.TCPConn); ok {
		s.raw, _ = tcp.SyscallConn() // without it, the usual calls are made
	}
	// The socket calls skip the checks that read and write make of a file.
	s.in.attempt = func(fd uintptr) bool { return s.in.call(syscall.SYS_RECVFROM, fd) != syscall.EAGAIN }
	s.out.attempt = func(fd uintptr) bool { _ = s.out.call(syscall.SYS_SENDTO, fd); return true }
}

func (t *transfer) call(trap, fd uintptr) syscall.Errno {
	for {
		n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(t.data))), uintptr(len(t.data)), 0, 0, 0)
		if errno != syscall.EINTR {
			t.n, t.errno = int(n), errno
			return errno
		}
	}
}

func (s *socket) Read(p []byte) (int, error) {
	if s.raw == nil {
		return s.ReadWriteCloser.Read(p)
	}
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

// writeNow returns how much of p could be written without waiting.
func (s *socket) writeNow(p []byte) int {
	s.out.data = p
	if s.raw == nil || s.raw.Write(s.out.attempt) != nil || s.out.errno != 0 {
		return 0
	}
	return s.out.n
}

//go:build !race && !386

package proxy

import (
	"cmp"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// provenAfter is how many reads show that the other end keeps its connection.
const provenAfter = 16

// A socket reads and writes a TCP connection with raw system calls. They never
// block, and package net's way of making them wakes the runtime's monitor
// thread for every message, which then competes with it for a core.
type socket struct {
	io.ReadWriteCloser
	raw syscall.RawConn // nil for a serial port or a pipe

	unsent   []byte
	refusal  syscall.Errno
	sendOnce func(fd uintptr) bool // bound once, to spare an allocation
}

func (s *socket) attach(conn io.ReadWriteCloser) {
	s.ReadWriteCloser = conn
	if tcp, ok := conn.(*net.TCPConn); ok {
		s.raw, _ = tcp.SyscallConn() // without it, the usual calls are made
	}
	s.sendOnce = func(fd uintptr) bool {
		n, errno := rawCall(syscall.SYS_SENDTO, fd, unsafe.Pointer(&s.unsent[0]), len(s.unsent))
		s.unsent, s.refusal = s.unsent[n:], errno
		return true
	}
}

func rawCall(trap, fd uintptr, data unsafe.Pointer, size int) (int, syscall.Errno) {
	for {
		switch n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(data), uintptr(size), 0, 0, 0); errno {
		case 0:
			return int(n), 0
		case syscall.EINTR:
		default:
			return 0, errno
		}
	}
}

// writeNow returns how much of p could be written without waiting, and
// whether none could because the other end has reset the connection.
func (s *socket) writeNow(p []byte) (n int, broken bool) {
	if s.unsent, s.refusal = p, 0; s.raw != nil {
		_ = s.raw.Write(s.sendOnce) // the ordinary Write of the rest finds any error
	}
	return len(p) - len(s.unsent), s.refusal == syscall.ECONNRESET || s.refusal == syscall.EPIPE
}

// receive is readEach, with one system call less for each message. A Read tries
// the socket before it waits, which in a dialogue is always in vain. Within one
// RawConn.Read no wake-up is lost, so that try can go when the kernel has said
// that it holds no more.
//
// The kernel counts a close as a byte, but not a reset. One that came with the
// last data shows only at the next write, so the try stays for a peer that still
// owes something, or that may be of the kind that resets after each reply.
func (s *socket) receive(take taker) (failure error) {
	if s.raw == nil {
		return readEach(s, take)
	}
	in, reads := newIntake(), 0
	attempt := func(fd uintptr) (leave bool) {
		if reads == provenAfter {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_INQ, 1) // without it, nothing counts as drained
		}
		var settled bool
		switch data, errno := in.read(fd); {
		case errno == syscall.EAGAIN:
			return false
		case errno != 0:
			failure = os.NewSyscallError("read", errno)
		case len(data) == 0:
			failure = io.EOF
		default:
			reads++
			settled, failure = take(data)
		}
		return failure != nil || !settled || !in.drained()
	}
	for failure == nil {
		err := s.raw.Read(attempt)
		failure = cmp.Or(failure, err)
	}
	return failure
}

// An intake is the arguments of recvmsg.
type intake struct {
	message syscall.Msghdr
	vector  syscall.Iovec
	control struct {
		syscall.Cmsghdr
		remaining int32
	}
	buffer []byte
}

func newIntake() *intake {
	in := &intake{buffer: make([]byte, readBufferSize)}
	in.vector.Base, in.message.Iov, in.message.Iovlen = &in.buffer[0], &in.vector, 1
	in.vector.SetLen(len(in.buffer))
	in.message.Control = (*byte)(unsafe.Pointer(&in.control))
	return in
}

func (in *intake) read(fd uintptr) ([]byte, syscall.Errno) {
	in.message.SetControllen(int(unsafe.Sizeof(in.control)))
	n, errno := rawCall(syscall.SYS_RECVMSG, fd, unsafe.Pointer(&in.message), 0)
	return in.buffer[:n], errno
}

func (in *intake) drained() bool { return in.message.Controllen > 0 && in.control.remaining == 0 }

package bridge

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// Each packet starts with a virtio header, which carries the checksums and
	// segmentation that the kernel has left to the hardware. Without it other
	// protocols would leave with wrong checksums, or be too long to leave.
	virtioSize        = 10
	virtioHeaderLen   = 2
	virtioChecksumAt  = 6
	tagSize, macsSize = 4, 12
	maxPacket         = 1<<16 + 256

	// patience is how long Receive waits, and so how long stopping takes.
	patience = 100 * time.Millisecond
)

// A Port is a packet socket that takes every frame that arrives on one
// interface. One goroutine may receive while another sends.
type Port struct {
	name string
	fd   int

	buffer []byte
	packet []byte // the last one received, in buffer
	vector unix.Iovec
	header unix.Msghdr
	extra  struct {
		unix.Cmsghdr
		unix.TpacketAuxdata
		_ [8]byte // the kernel pads a control message
	}
	outgoing []byte
}

// OpenPort opens the named interface.
func OpenPort(name string) (*Port, error) {
	device, err := net.InterfaceByName(name)
	if err != nil {
		return nil, fmt.Errorf("there is no interface %q; 'ip link' lists them", name)
	}
	if device.Flags&net.FlagUp == 0 {
		return nil, fmt.Errorf("interface %s is down; run 'ip link set %s up'", name, name)
	}
	// Protocol 0 receives nothing until the socket is bound.
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
	if errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("opening %s needs the capability CAP_NET_RAW; run 'setcap cap_net_raw+ep' on icsdqn, or run it as root", name)
	} else if err != nil {
		return nil, fmt.Errorf("cannot open a packet socket on %s: %w", name, err)
	}
	everything := binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})
	timeout := unix.NsecToTimeval(int64(patience))
	if err := errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1),
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_AUXDATA, 1),
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_VNET_HDR, 1),
		unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout),
		unix.SetsockoptPacketMreq(fd, unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, &unix.PacketMreq{Ifindex: int32(device.Index), Type: unix.PACKET_MR_PROMISC}),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: everything, Ifindex: device.Index}),
	); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use %s (%w); the bridge needs an Ethernet interface and Linux 4.20 or later", name, err), unix.Close(fd))
	}
	p := &Port{name: name, fd: fd, buffer: make([]byte, tagSize+maxPacket), outgoing: make([]byte, virtioSize)}
	p.vector.Base = &p.buffer[tagSize]
	p.vector.SetLen(maxPacket)
	p.header.Iov, p.header.Iovlen, p.header.Control = &p.vector, 1, (*byte)(unsafe.Pointer(&p.extra))
	return p, nil
}

// Close closes the socket.
func (p *Port) Close() error { return unix.Close(p.fd) }

// Receive returns the next frame, which is valid until the next call, or nil
// if none comes for a moment. A link that is down is waited for.
func (p *Port) Receive() ([]byte, error) {
	p.header.SetControllen(int(unsafe.Sizeof(p.extra)))
	n, _, errno := unix.Syscall(unix.SYS_RECVMSG, uintptr(p.fd), uintptr(unsafe.Pointer(&p.header)), 0)
	for errno == unix.EINTR {
		n, _, errno = unix.Syscall(unix.SYS_RECVMSG, uintptr(p.fd), uintptr(unsafe.Pointer(&p.header)), 0)
	}
	switch {
	case errno == unix.EAGAIN, errno == unix.ENETDOWN, errno == unix.EINVAL: // the last: an offload that virtio cannot describe
		return nil, nil
	case errno != 0:
		return nil, fmt.Errorf("receiving on %s: %w", p.name, errno)
	case n < virtioSize+macsSize:
		return nil, nil
	}
	p.packet = p.buffer[tagSize:][:n]
	if p.extra.Status&unix.TP_STATUS_VLAN_VALID != 0 {
		p.restoreTag()
	}
	return p.packet[virtioSize:], nil
}

// restoreTag puts back the VLAN tag that the kernel took out.
func (p *Port) restoreTag() {
	const front = virtioSize + macsSize
	p.packet = p.buffer[:tagSize+len(p.packet)]
	copy(p.packet, p.packet[tagSize:][:front])
	binary.BigEndian.PutUint16(p.packet[front:], p.extra.Vlan_tpid)
	binary.BigEndian.PutUint16(p.packet[front+2:], p.extra.Vlan_tci)
	for _, at := range [...]int{virtioHeaderLen, virtioChecksumAt} {
		if offset := binary.NativeEndian.Uint16(p.packet[at:]); offset != 0 {
			binary.NativeEndian.PutUint16(p.packet[at:], offset+tagSize)
		}
	}
}

// Send sends a frame.
func (p *Port) Send(frame []byte) error {
	p.outgoing = append(p.outgoing[:virtioSize], frame...)
	return p.send(p.outgoing)
}

// relay sends what another Port last received.
func (p *Port) relay(from *Port) error { return p.send(from.packet) }

// send never blocks, so the scheduler need not know of it.
func (p *Port) send(packet []byte) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(p.fd), uintptr(unsafe.Pointer(&packet[0])), uintptr(len(packet)), unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

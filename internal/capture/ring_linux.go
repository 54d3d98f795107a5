package capture

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/gopacket/gopacket/afpacket"
	"github.com/gopacket/gopacket/layers"
)

// The kernel buffers 16 MiB of packets, and hands a block over when it is full
// or has waited for ringDelay.
const (
	ringBlockSize = 128 << 10 // above the largest packet that offloading makes
	ringBlocks    = 128
	ringDelay     = 10 * time.Millisecond
)

// A ring is an AF_PACKET socket in promiscuous mode.
type ring struct {
	socket  *afpacket.TPacket
	dropped uint
}

func openRing(name string) (*ring, error) {
	device, err := net.InterfaceByName(name)
	switch {
	case err != nil:
		return nil, fmt.Errorf("there is no network interface %q; 'ip link' lists them", name)
	case device.Flags&net.FlagUp == 0:
		return nil, fmt.Errorf("the interface %s is down; bring it up with 'ip link set %[1]s up'", name)
	}
	socket, err := afpacket.NewTPacket(afpacket.OptInterface(name), afpacket.TPacketVersion3, afpacket.OptBlockSize(ringBlockSize),
		afpacket.OptNumBlocks(ringBlocks), afpacket.OptBlockTimeout(ringDelay), afpacket.OptPollTimeout(tapPatience))
	if errors.Is(err, syscall.EPERM) {
		return nil, fmt.Errorf("cannot listen on %s: not permitted; grant CAP_NET_RAW", name)
	}
	if err == nil {
		if err = socket.SetPromiscuous(true); err == nil {
			return &ring{socket: socket}, nil
		}
		socket.Close()
	}
	return nil, fmt.Errorf("cannot listen on %s: %w; give an Ethernet interface", name, err)
}

// next reads the packet after p into p, or returns errSilence.
func (r *ring) next(p *packet) error {
	data, info, err := r.socket.ZeroCopyReadPacketData()
	if errors.Is(err, afpacket.ErrTimeout) {
		return errSilence
	}
	if err == nil {
		*p = packet{p.frame + 1, info.Timestamp, layers.LinkTypeEthernet, data, info.CaptureLength < info.Length}
	}
	return err
}

// newDrops returns how many packets found no room since the last call.
func (r *ring) newDrops() uint64 {
	_, stats, err := r.socket.SocketStats()
	if err != nil {
		return 0
	}
	fresh := uint32(stats.Drops() - r.dropped)
	r.dropped = stats.Drops()
	return uint64(fresh)
}

func (r *ring) close() { r.socket.Close() }

package capture

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

// A Direction says who sent a payload.
type Direction uint8

// The two directions of a connection.
const (
	ToServer Direction = iota
	ToClient
)

const (
	snapLength = 1 << 18
	maxPayload = 65535 - 20 - 20 // what an IPv4 packet has room for
)

// A Writer makes a pcap file of Ethernet, IP and TCP packets from payloads.
// Each Write is one frame; there are no handshakes. It does not buffer.
type Writer struct {
	file   *pcapgo.Writer
	buffer gopacket.SerializeBuffer
	sent   map[[2]netip.AddrPort]uint32 // bytes so far, by source and destination
}

// NewWriter writes the file's header.
func NewWriter(w io.Writer) (*Writer, error) {
	file := pcapgo.NewWriterNanos(w)
	if err := file.WriteFileHeader(snapLength, layers.LinkTypeEthernet); err != nil {
		return nil, err
	}
	return &Writer{file: file, buffer: gopacket.NewSerializeBuffer(), sent: map[[2]netip.AddrPort]uint32{}}, nil
}

// Write adds the next segment of the connection between client and server.
func (w *Writer) Write(at time.Time, client, server netip.AddrPort, d Direction, payload []byte) error {
	if !client.IsValid() || !server.IsValid() || len(payload) > maxPayload {
		return fmt.Errorf("no packet can carry %d bytes between %s and %s", len(payload), client, server)
	}
	from, to := client, server
	if d == ToClient {
		from, to = server, client
	}
	forth, back := [2]netip.AddrPort{from, to}, [2]netip.AddrPort{to, from}
	tcp := &layers.TCP{
		SrcPort: layers.TCPPort(from.Port()), DstPort: layers.TCPPort(to.Port()),
		Seq: 1 + w.sent[forth], Ack: 1 + w.sent[back], ACK: true, PSH: true, Window: 65535,
	}
	w.sent[forth] += uint32(len(payload))

	ip, etherType := ipLayer(from.Addr().Unmap(), to.Addr().Unmap(), layers.IPProtocolTCP)
	ethernet := &layers.Ethernet{SrcMAC: madeUpMAC(from.Addr()), DstMAC: madeUpMAC(to.Addr()), EthernetType: etherType}
	if err := tcp.SetNetworkLayerForChecksum(ip); err != nil {
		return err
	}
	options := gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}
	if err := gopacket.SerializeLayers(w.buffer, options, ethernet, ip, tcp, gopacket.Payload(payload)); err != nil {
		return err
	}
	data := w.buffer.Bytes()
	return w.file.WritePacket(gopacket.CaptureInfo{Timestamp: at, CaptureLength: len(data), Length: len(data)}, data)
}

type networkLayer interface {
	gopacket.NetworkLayer
	gopacket.SerializableLayer
}

func ipLayer(from, to netip.Addr, protocol layers.IPProtocol) (networkLayer, layers.EthernetType) {
	const hops = 64
	if from.Is4() && to.Is4() {
		return &layers.IPv4{Version: 4, TTL: hops, Protocol: protocol, SrcIP: from.AsSlice(), DstIP: to.AsSlice()},
			layers.EthernetTypeIPv4
	}
	src, dst := from.As16(), to.As16()
	return &layers.IPv6{Version: 6, HopLimit: hops, NextHeader: protocol, SrcIP: src[:], DstIP: dst[:]},
		layers.EthernetTypeIPv6
}

// madeUpMAC returns a locally administered address that ends like ip.
func madeUpMAC(ip netip.Addr) net.HardwareAddr {
	bytes := ip.As16()
	return append(net.HardwareAddr{0x02, 0x00}, bytes[12:]...)
}

package capture

import (
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

// An endpoint is a netip.AddrPort as plain bytes, which hash much faster.
type endpoint struct {
	addr [16]byte
	port uint16
}

func (e *endpoint) setAddr(ip []byte) {
	if len(ip) == 4 {
		e.addr = [16]byte{10: 0xFF, 11: 0xFF, 12: ip[0], 13: ip[1], 14: ip[2], 15: ip[3]}
	} else {
		e.addr = [16]byte(ip)
	}
}

func (e endpoint) ip() netip.Addr { return netip.AddrFrom16(e.addr).Unmap() }

// A flow is one direction of a connection.
type flow struct {
	from, to endpoint
	udp      bool
}

func (f flow) reversed() flow { return flow{f.to, f.from, f.udp} }

// A stamp says where in the capture something happened.
type stamp struct {
	frame uint64
	time  time.Time
}

// A segment is a TCP segment or a UDP datagram.
type segment struct {
	flow
	stamp
	seq, ack            uint32
	syn, hasAck, closes bool
	payload             []byte
}

// A dissector peels packets down to their transport layer.
type dissector struct {
	layers    gopacket.DecodingLayerContainer
	fragments reassembler
	tally     *tally
}

func newDissector(t *tally) *dissector {
	d := &dissector{layers: gopacket.DecodingLayerSparse(nil), fragments: reassembler{map[datagramKey]*datagram{}, t}, tally: t}
	for _, layer := range []gopacket.DecodingLayer{
		new(layers.Ethernet), new(layers.LinuxSLL), new(layers.LinuxSLL2), new(layers.Loopback),
		new(layers.Dot1Q), new(layers.GRE), new(layers.ERSPANII),
		new(layers.IPv4), new(layers.IPv6), new(layers.IPv6ExtensionSkipper),
		new(layers.TCP), new(layers.UDP),
	} {
		d.layers = d.layers.Put(layer)
	}
	return d
}

// maxLayers is more than a tagged packet in a tunnel has.
const maxLayers = 16

// dissect fills s, and reports whether p is TCP or UDP.
func (d *dissector) dissect(p *packet, s *segment) bool {
	if p.snapped {
		d.tally.snapped.add(p.frame)
	}
	next, data := firstLayer(p), p.data
	if next == gopacket.LayerTypeZero {
		d.tally.unknownLink.add(p.frame)
		d.tally.linkType = p.link
	}
	*s = segment{stamp: stamp{p.frame, p.time}}
	for range maxLayers {
		layer, ok := d.layers.Decoder(next)
		if !ok || len(data) == 0 || layer.DecodeFromBytes(data, gopacket.NilDecodeFeedback) != nil {
			return false
		}
		switch l := layer.(type) {
		case *layers.IPv4:
			s.from.setAddr(l.SrcIP)
			s.to.setAddr(l.DstIP)
			next = l.Protocol.LayerType()
			data = d.fragments.add(s, fragment{uint32(l.Id), next, int(l.FragOffset), l.Flags&layers.IPv4MoreFragments != 0, l.Payload})
		case *layers.IPv6:
			s.from.setAddr(l.SrcIP)
			s.to.setAddr(l.DstIP)
			next, data = l.NextLayerType(), l.Payload
		case *layers.IPv6ExtensionSkipper:
			if data = l.Payload; next == layers.LayerTypeIPv6Fragment {
				// Bytes 2 and 3 hold 13 bits of offset, and "more" in the last.
				id, place := binary.BigEndian.Uint32(l.Contents[4:]), binary.BigEndian.Uint16(l.Contents[2:])
				data = d.fragments.add(s, fragment{id, l.NextLayerType(), int(place >> 3), place&1 != 0, data})
			}
			next = l.NextLayerType()
		case *layers.TCP:
			s.from.port, s.to.port, s.payload = uint16(l.SrcPort), uint16(l.DstPort), l.Payload
			s.seq, s.ack, s.syn, s.hasAck, s.closes = l.Seq, l.Ack, l.SYN, l.ACK, l.FIN || l.RST
			if l.RST {
				s.payload = nil // an explanation, not part of the stream
			}
			return true
		case *layers.UDP:
			s.from.port, s.to.port, s.payload, s.udp = uint16(l.SrcPort), uint16(l.DstPort), l.Payload, true
			return true
		default:
			next, data = l.NextLayerType(), l.LayerPayload()
		}
	}
	return false
}

func firstLayer(p *packet) gopacket.LayerType {
	const rawBSD, rawOpenBSD = 12, 14 // older numbers of LinkTypeRaw
	switch p.link {
	case layers.LinkTypeEthernet:
		return layers.LayerTypeEthernet
	case layers.LinkTypeLinuxSLL:
		return layers.LayerTypeLinuxSLL
	case layers.LinkTypeLinuxSLL2:
		return layers.LayerTypeLinuxSLL2
	case layers.LinkTypeNull, layers.LinkTypeLoop:
		return layers.LayerTypeLoopback
	case layers.LinkTypeRaw, rawBSD, rawOpenBSD, layers.LinkTypeIPv4, layers.LinkTypeIPv6:
		if len(p.data) > 0 && p.data[0]>>4 == 6 {
			return layers.LayerTypeIPv6
		}
		return layers.LayerTypeIPv4
	}
	return gopacket.LayerTypeZero
}

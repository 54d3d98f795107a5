package capture

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"icsdqn/ethercat"
	"icsdqn/internal/input"
	"icsdqn/modbus"
	"icsdqn/record"
)

var (
	start  = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	client = netip.MustParseAddrPort("192.0.2.1:40000")
	server = netip.MustParseAddrPort("192.0.2.2:502")
)

// ask reads register n, as transaction n, and tell answers that it holds n.
func ask(n byte) []byte  { return modbus.AppendFrame(nil, uint16(n), 1, []byte{3, 0, n, 0, 1}) }
func tell(n byte) []byte { return modbus.AppendFrame(nil, uint16(n), 1, []byte{3, 2, 0, n}) }

// A talk crafts the IP packets of one connection, for a test to arrange.
type talk struct {
	ends [2]netip.AddrPort // by Direction, the sender
	seq  [2]uint32
	udp  bool
}

func newTalk(client, server netip.AddrPort) *talk {
	const nearWrap = 1<<32 - 20
	return &talk{ends: [2]netip.AddrPort{client, server}, seq: [2]uint32{nearWrap, 5000}}
}

func (c *talk) packet(d Direction, tcp layers.TCP, payload []byte) []byte {
	from, to := c.ends[d], c.ends[1-d]
	tcp.SrcPort, tcp.DstPort = layers.TCPPort(from.Port()), layers.TCPPort(to.Port())
	tcp.Seq, tcp.Ack = c.seq[d], c.seq[1-d]
	c.seq[d] += uint32(len(payload))
	transport, protocol := gopacket.SerializableLayer(&tcp), layers.IPProtocolTCP
	if c.udp {
		transport, protocol = &layers.UDP{SrcPort: layers.UDPPort(from.Port()), DstPort: layers.UDPPort(to.Port())}, layers.IPProtocolUDP
	}
	ip, _ := ipLayer(from.Addr(), to.Addr(), protocol)
	buffer := gopacket.NewSerializeBuffer()
	must(gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true}, ip, transport, gopacket.Payload(payload)))
	return buffer.Bytes()
}

func (c *talk) up(payloads ...[]byte) []byte {
	return c.packet(ToServer, layers.TCP{ACK: true}, slices.Concat(payloads...))
}

func (c *talk) down(payloads ...[]byte) []byte {
	return c.packet(ToClient, layers.TCP{ACK: true}, slices.Concat(payloads...))
}

func (c *talk) syn() []byte {
	defer func() { c.seq[ToServer]++ }()
	return c.packet(ToServer, layers.TCP{SYN: true}, nil)
}

func (c *talk) synAck() []byte {
	defer func() { c.seq[ToClient]++ }()
	return c.packet(ToClient, layers.TCP{SYN: true, ACK: true}, nil)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func infoOf(i int, data []byte) gopacket.CaptureInfo {
	return gopacket.CaptureInfo{Timestamp: start.Add(time.Duration(i) * time.Millisecond), CaptureLength: len(data), Length: len(data)}
}

func pcapOf(link layers.LinkType, packets ...[]byte) []byte {
	var file bytes.Buffer
	w := pcapgo.NewWriter(&file)
	must(w.WriteFileHeader(snapLength, link))
	for i, data := range packets {
		must(w.WritePacket(infoOf(i, data), data))
	}
	return file.Bytes()
}

func rawPcap(packets ...[]byte) []byte { return pcapOf(layers.LinkTypeRaw, packets...) }

// pcapngOf gives each packet an interface of its own.
func pcapngOf(links []layers.LinkType, packets ...[]byte) []byte {
	var file bytes.Buffer
	w, err := pcapgo.NewNgWriter(&file, layers.LinkTypePPP)
	must(err)
	for i, data := range packets {
		info := infoOf(i, data)
		info.InterfaceIndex, err = w.AddInterface(pcapgo.NgInterface{LinkType: links[i], TimestampResolution: 9})
		must(err)
		must(w.WritePacket(info, data))
	}
	must(w.Flush())
	return file.Bytes()
}

// onLink puts a link header before an IP packet.
func onLink(link layers.LinkType, ip []byte, tags ...uint16) []byte {
	etherType, family := uint16(layers.EthernetTypeIPv4), byte(layers.ProtocolFamilyIPv4)
	if ip[0]>>4 == 6 {
		etherType, family = uint16(layers.EthernetTypeIPv6), byte(layers.ProtocolFamilyIPv6Darwin)
	}
	types, _ := binary.Append(nil, binary.BigEndian, append(tags, etherType))
	return map[layers.LinkType][]byte{
		layers.LinkTypeEthernet:  slices.Concat(make([]byte, 12), types, ip, make([]byte, 6)), // padded
		layers.LinkTypeLinuxSLL:  slices.Concat(make([]byte, 14), types, ip),
		layers.LinkTypeLinuxSLL2: slices.Concat(types[:2], make([]byte, 18), types[2:], ip),
		layers.LinkTypeNull:      slices.Concat([]byte{family, 0, 0, 0}, ip),
		layers.LinkTypeLoop:      slices.Concat([]byte{0, 0, 0, family}, ip),
		layers.LinkTypeRaw:       ip,
	}[link]
}

type reading struct {
	records  []record.Record
	warnings string
	err      error
}

func open(t *testing.T, file []byte) *input.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "capture")
	must(os.WriteFile(path, file, 0o600))
	f, err := input.Open(path)
	must(err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func readAll(f *input.File) (r reading) {
	r.err = Records(f, ethercat.NewLearningDecoder(nil), func(w string) { r.warnings += w + "\n" }, func(rec *record.Record) error {
		r.records = append(r.records, rec.Clone())
		return nil
	})
	return r
}

// String gives for each record its frame, ">" for a request or "<" for a
// reply, and the first address, or "?" for a fault.
func (r reading) String() string {
	var words []string
	for _, rec := range r.records {
		arrow, what := ">", fmt.Sprint(rec.Op.Read.Start+rec.Op.Write.Start)
		if rec.Reply {
			arrow = "<"
		}
		if rec.Faults != 0 {
			what = "?"
		}
		words = append(words, fmt.Sprint(rec.Origin.Frame, arrow, what))
	}
	return strings.Join(words, " ")
}

// expect reads file, which must warn of exactly the given things.
func expect(t *testing.T, file []byte, want string, warnings ...string) reading {
	t.Helper()
	got := readAll(open(t, file))
	missing := slices.ContainsFunc(warnings, func(w string) bool { return !strings.Contains(got.warnings, w) })
	if got.err != nil || got.String() != want || missing || strings.Count(got.warnings, "\n") != len(warnings) {
		t.Errorf("got %q, error %v, warnings %q; want %q, warnings %q", got, got.err, got.warnings, want, warnings)
	}
	return got
}

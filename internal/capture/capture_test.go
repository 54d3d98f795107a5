package capture

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"net/netip"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gopacket/gopacket/layers"

	"icsdqn/ethercat"
	"icsdqn/internal/input"
	"icsdqn/internal/testenv"
	"icsdqn/modbus"
	"icsdqn/record"
)

var (
	client6 = netip.MustParseAddrPort("[2001:db8::1]:40000")
	server6 = netip.MustParseAddrPort("[2001:db8::2]:502")
)

func inMemory(file []byte) *input.File {
	return &input.File{Name: "capture", Reader: bufio.NewReader(bytes.NewReader(file))}
}

func TestLinksAndTransports(t *testing.T) {
	links := []layers.LinkType{
		layers.LinkTypeEthernet, layers.LinkTypeLinuxSLL, layers.LinkTypeLinuxSLL2,
		layers.LinkTypeNull, layers.LinkTypeLoop, layers.LinkTypeRaw,
	}
	for i, link := range links {
		for _, ends := range [][2]netip.AddrPort{{client, server}, {client6, server6}} {
			for _, tags := range [][]uint16{nil, {0x8100, 7}, {0x88A8, 7, 0x8100, 8}} {
				for _, udp := range []bool{false, true} {
					c := newTalk(ends[0], ends[1])
					c.udp = udp
					request, reply := onLink(link, c.up(ask(5)), tags...), c.down(tell(5))
					expect(t, pcapOf(link, request, onLink(link, reply, tags...)), "1>5 2<5")

					other := links[(i+1)%len(links)]
					got := expect(t, pcapngOf([]layers.LinkType{link, other}, request, onLink(other, reply)), "1>5 2<5")
					r, origin := got.records[1], record.Origin{ClientPort: 40000, DevicePort: 502, Frame: 2}
					if r.Client != ends[0].Addr() || r.Device != (record.Device{Addr: ends[1].Addr(), Unit: 1}) ||
						r.Origin != origin || !r.Time.Equal(infoOf(1, nil).Timestamp) || r.Exchange != got.records[0].Exchange {
						t.Errorf("%v: got %+v", link, r)
					}
				}
			}
		}
	}
}

func TestRemoteMirror(t *testing.T) {
	gre := []byte{0x10, 0, 0x88, 0xBE, 0, 0, 0, 1}
	erspan := []byte{0x10, 0, 0, 1, 0, 0, 0, 0}
	outer := []byte{0x45, 0, 0, 0, 0, 0, 0, 0, 64, byte(layers.IPProtocolGRE), 0, 0, 198, 51, 100, 1, 198, 51, 100, 2}
	inner := onLink(layers.LinkTypeEthernet, newTalk(client, server).up(ask(5)))
	if got := expect(t, rawPcap(slices.Concat(outer, gre, erspan, inner)), "1>5"); got.records[0].Client != client.Addr() {
		t.Errorf("the client is %v", got.records[0].Client)
	}
}

func TestReassembly(t *testing.T) {
	type packets = [][]byte
	for name, c := range map[string]struct {
		craft   func(c *talk) packets
		want    string
		warning []string
	}{
		"split and pipelined": {craft: func(c *talk) packets {
			return packets{c.syn(), c.up(ask(1)[:3]), c.up(ask(1)[3:], ask(2), ask(3)[:9]), c.up(ask(3)[9:]), c.down(tell(2), tell(1))}
		}, want: "3>1 3>2 4>3 5<2 5<1"},
		"retransmitted": {craft: func(c *talk) packets {
			a, b := c.up(ask(1)), c.down(tell(1))
			return packets{a, a, b, a, b, c.up(ask(2))}
		}, want: "1>1 3<1 6>2"},
		"overlapping": {craft: func(c *talk) packets {
			a := c.up(ask(1), ask(2)[:5])
			c.seq[ToServer] -= 17
			return packets{a, c.up(ask(9), ask(2))}
		}, want: "1>1 2>2"},
		"out of order": {craft: func(c *talk) packets {
			syn, a, b, d := c.syn(), c.up(ask(1)[:8]), c.up(ask(1)[8:]), c.up(ask(2))
			return packets{syn, d, b, d, a, c.down(tell(1), tell(2))}
		}, want: "5>1 5>2 6<1 6<2"},
		"a request that the capture missed": {craft: func(c *talk) packets {
			a, _ := c.up(ask(1)), c.up(ask(2))
			return packets{a, c.down(tell(1), tell(2)), c.up(ask(3)), c.down(tell(3))}
		}, want: "1>1 2<1 2<? 3>3 4<3", warning: []string{"gaps"}},
		"a gap inside a message": {craft: func(c *talk) packets {
			a, _ := c.up(ask(1), ask(2)[:4]), c.up(ask(2)[4:7])
			return packets{a, c.up(ask(2)[7:], ask(3)), c.down(tell(3))}
		}, want: "1>1 2>3 3<3", warning: []string{"gaps"}},
		"gaps that nobody acknowledges": {craft: func(c *talk) packets {
			a, _, b, _ := c.up(ask(1)), c.up(ask(2)), c.up(ask(3)), c.up(ask(4))
			return packets{a, b, c.up(ask(5))}
		}, want: "1>1 2>3 3>5", warning: []string{"gaps"}},
		"joined inside a message": {craft: func(c *talk) packets {
			looksLikeAHeader := []byte{0, 7, 0, 0, 0, 9, 1}
			return packets{c.down(looksLikeAHeader), c.up(ask(2)), c.down(tell(2))}
		}, want: "2>2 3<2"},
		"joined at a keep-alive byte": {craft: func(c *talk) packets {
			return packets{c.up([]byte{0}), c.up(modbus.AppendFrame(nil, 1, 0, []byte{modbus.UMAS, 0, 2}))}
		}, want: "2>0"},
		"ports used again": {craft: func(c *talk) packets {
			first := packets{c.syn(), c.synAck(), c.up(ask(1)), c.up(ask(2)[:8])}
			c.seq = [2]uint32{c.seq[0] - 100, c.seq[1] - 100}
			return append(first, c.syn(), c.synAck(), c.up(ask(3)), c.down(tell(1), tell(3)))
		}, want: "3>1 7>3 8<? 8<3"},
		"ports used again, unseen": {craft: func(c *talk) packets {
			a := c.up(ask(1))
			c.seq[ToServer] -= 1 << 30
			return packets{a, c.up(ask(2))}
		}, want: "1>1 2>2"},
		"something else first": {craft: func(c *talk) packets {
			return packets{c.syn(), c.up([]byte("GET / HTTP/1.1\r\n\r\n")), c.up(ask(1))}
		}, want: "3>1", warning: []string{"carry something else"}},
		"both on port 502": {craft: func(c *talk) packets {
			c.ends[0] = netip.AddrPortFrom(client.Addr(), modbus.Port)
			return packets{c.down(tell(1)), c.up(ask(2)), c.down(tell(2))}
		}, want: "1<? 2>2 3<2"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, rawPcap(c.craft(newTalk(client, server))...), c.want, c.warning...)
		})
	}
}

func TestAnySegmentationGivesTheSameMessages(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 200 {
		c := newTalk(client, server)
		packets := [][]byte{c.syn(), c.synAck()}
		shuffle := round%2 == 0
		if !shuffle {
			c.ends[1], packets = netip.AddrPortFrom(server.Addr(), 5020), nil
		}
		const count = 20
		for d, message := range []func(byte) []byte{ask, tell} {
			var stream []byte
			for n := range byte(count) {
				stream = append(stream, message(n)...)
			}
			var pieces [][]byte
			for len(stream) > 0 {
				size := min(1+random.IntN(1+round%40), len(stream))
				piece := c.packet(Direction(d), layers.TCP{ACK: true}, stream[:size])
				pieces, stream = append(pieces, slices.Repeat([][]byte{piece}, 1+random.IntN(2))...), stream[size:]
			}
			if shuffle {
				random.Shuffle(len(pieces), func(i, j int) { pieces[i], pieces[j] = pieces[j], pieces[i] })
			}
			packets = append(packets, pieces...)
		}
		got := readAll(inMemory(rawPcap(packets...)))
		for i, r := range got.records {
			if r.Faults != 0 || r.Reply != (i >= count) || int(r.Op.Read.Start) != i%count {
				t.Fatalf("round %d: %v", round, got)
			}
		}
		if len(got.records) != 2*count || got.warnings != "" {
			t.Fatalf("round %d: %v %s", round, got, got.warnings)
		}
	}
}

func TestOtherPorts(t *testing.T) {
	elsewhere := netip.AddrPortFrom(server.Addr(), 51234)
	write := modbus.AppendFrame(nil, 1, 1, []byte{6, 0, 7, 0, 1})

	c, usual := newTalk(client, elsewhere), newTalk(client, server)
	got := expect(t, rawPcap(c.down(tell(9)), c.up(ask(1)), usual.up(ask(2)), c.down(tell(1))), "1<? 2>1 3>2 4<1")
	if got.records[0].Origin.DevicePort != elsewhere.Port() {
		t.Errorf("the server is taken to be %+v", got.records[0].Origin)
	}
	expect(t, rawPcap(c.up(write), c.down(write)), "1>7 2<7")
	expect(t, rawPcap(c.up(ask(1)), c.up(ask(2)), c.up(ask(3))), "1>1 2>2 3>3")
	c.udp = true
	expect(t, rawPcap(c.up(ask(1)), c.down(tell(1))), "1>1 2<1")
}

func TestOtherProtocolsNeverPass(t *testing.T) {
	c := newTalk(client, netip.AddrPortFrom(server.Addr(), 9000))
	lengthPrefixed := []byte{0, 1, 0, 0, 0, 4, 'p', 'i', 'n', 'g'}
	packets := [][]byte{c.up(ask(1)), c.down(ask(1)), c.up(lengthPrefixed), c.down(lengthPrefixed)}
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 20_000 { // small big-endian numbers, as in many binary protocols
		payload := make([]byte, 8+random.IntN(24))
		for j := range payload {
			payload[j] = byte(random.IntN(2) * random.IntN(32))
		}
		packets = append(packets, c.packet(Direction(i%2), layers.TCP{ACK: true}, payload))
	}
	expect(t, rawPcap(packets...), "", "no industrial traffic")
}

func TestCutAnywhere(t *testing.T) {
	c := newTalk(client, server)
	packets := [][]byte{c.up(ask(1)), c.down(tell(1)), c.up(ask(2))}
	raw := slices.Repeat([]layers.LinkType{layers.LinkTypeRaw}, 3)
	for _, build := range []func(...[]byte) []byte{rawPcap, func(p ...[]byte) []byte { return pcapngOf(raw, p...) }} {
		whole, two := build(packets...), len(build(packets[:2]...))
		for size := len(whole) - len(packets[2]) - 15; size < len(whole); size++ {
			expect(t, whole[:size], "1>1 2<1", "cut short after frame 2")
		}
		if err := readAll(inMemory(whole[:10])).err; err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("a cut header gave %v", err)
		}

		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		_, err := w.Write(whole[:two])
		must(errors.Join(err, w.Flush()))
		expect(t, zipped.Bytes(), "1>1 2<1", "cut short after frame 2")
	}
}

func TestLossesAreNamed(t *testing.T) {
	c := newTalk(client, server)
	snapped := c.up(ask(1), ask(2))
	file := rawPcap(snapped[:len(snapped)-3], c.down(tell(1)), c.up(ask(3)))
	binary.LittleEndian.PutUint32(file[24+12:], uint32(len(snapped)))
	expect(t, file, "1>1 2<1 3>3", "snap length", "gaps")

	expect(t, rawPcap(fragmentsOf(c.up(ask(4)), 24)[0]), "", "fragments", "no industrial traffic")
	expect(t, pcapOf(layers.LinkTypeIEEE802_11, ask(1)), "", "link type 105", "no industrial traffic")
}

// fragmentsOf cuts an IP packet into pieces of a size.
func fragmentsOf(ip []byte, size int) (fragments [][]byte) {
	headerSize := map[byte]int{4: 20, 6: 40}[ip[0]>>4]
	for offset, payload := 0, ip[headerSize:]; offset < len(payload); offset += size {
		header, piece, more := bytes.Clone(ip[:headerSize]), payload[offset:min(len(payload), offset+size)], 0
		if offset+size < len(payload) {
			more = 1
		}
		if headerSize == 20 {
			binary.BigEndian.PutUint16(header[2:], uint16(headerSize+len(piece)))
			binary.BigEndian.PutUint16(header[6:], uint16(more<<13|offset/8))
		} else {
			binary.BigEndian.PutUint16(header[4:], uint16(8+len(piece)))
			header = append(header, header[6], 0, byte(offset>>8), byte(offset|more), 0, 0, 0, 1)
			header[6] = byte(layers.IPProtocolIPv6Fragment)
		}
		fragments = append(fragments, append(header, piece...))
	}
	return fragments
}

func TestFragmentsAreJoined(t *testing.T) {
	for _, ends := range [][2]string{{"192.0.2.1:40000", "192.0.2.2:502"}, {"[2001:db8::1]:40000", "[2001:db8::2]:502"}} {
		talk := func() *talk { return newTalk(netip.MustParseAddrPort(ends[0]), netip.MustParseAddrPort(ends[1])) }
		pieces, forged := fragmentsOf(talk().up(ask(4)), 8), fragmentsOf(talk().up(ask(5)), 8)
		expect(t, rawPcap(pieces...), "4>4")
		expect(t, rawPcap(pieces[3], forged[3], pieces[1], pieces[2], forged[2], pieces[0]), "6>4")
	}
}

func TestRefusals(t *testing.T) {
	c := newTalk(client, server)
	damaged := append(rawPcap(c.up(ask(1))), bytes.Repeat([]byte{0xFF}, 100)...)
	endless := append(pcapngOf(nil), 0x99, 0, 0, 0, 0, 0, 0, 0x7F)
	const emptyInterface = "\x01\x00\x00\x00\x14\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x14\x00\x00\x00"
	header, one := pcapngOf(nil), pcapngOf([]layers.LinkType{layers.LinkTypeRaw}, c.up(ask(2)))
	for want, file := range map[string][]byte{
		"interfaces and host names": slices.Concat(header, bytes.Repeat([]byte(emptyInterface), maxListed), one[len(header):]),
		"not a capture":             []byte("time,value\n"),
		"damaged after frame 1":     damaged,
		"over 16 MiB":               append(endless, make([]byte, maxBlockSize+1<<20)...),
	} {
		if err := readAll(inMemory(file)).err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if Detect(inMemory(file)) != (want != "not a capture") {
			t.Errorf("Detect is wrong where the error is %q", want)
		}
	}
}

func TestStopsAtYieldsError(t *testing.T) {
	c, stop, calls := newTalk(client, server), errors.New("stop"), 0
	err := Records(inMemory(rawPcap(c.up(ask(1), ask(2)), c.up(ask(3)))), ethercat.NewLearningDecoder(nil), func(w string) { t.Error(w) },
		func(*record.Record) error { calls++; return stop })
	if !errors.Is(err, stop) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

func TestSteadyTrafficAllocatesNothing(t *testing.T) {
	allocations := func(exchanges int) float64 {
		c := newTalk(client, server)
		var packets [][]byte
		for i := range exchanges {
			packets = append(packets, c.up(ask(byte(i))), c.down(tell(byte(i))))
		}
		file := rawPcap(packets...)
		return testing.AllocsPerRun(3, func() {
			must(Records(inMemory(file), ethercat.NewLearningDecoder(nil), func(string) {}, func(*record.Record) error { return nil }))
		})
	}
	if few, many := allocations(10), allocations(2000); many > few+5 {
		t.Errorf("%v allocations for a few messages, %v for many", few, many)
	}
}

func TestMemoryStaysFlat(t *testing.T) {
	var (
		counts tally
		seen   int
	)
	cs := newConnections(&counts, func(*Message) error { seen++; return nil })
	d := newDiscovery(cs.add)
	heapAfter := func(from, to int) uint64 {
		for n := from; n < to; n++ { // new clients that leave a gap, or might be Modbus
			s := segment{stamp: stamp{time: start}, payload: ask(1)}
			binary.BigEndian.PutUint32(s.from.addr[:], uint32(n))
			s.to.port = modbus.Port + uint16(n%2)
			d.add(&s)
			s.seq = 100
			d.add(&s)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	const n = 5 * maxConnections
	if half, full := heapAfter(0, n), heapAfter(n, 2*n); full > half*5/4 {
		t.Errorf("the heap grew from %d to %d bytes", half, full)
	}
	d.flush()
	if cs.flush(); seen != 2*n {
		t.Errorf("got %d messages, want %d", seen, 2*n)
	}
}

func written() []byte {
	var file bytes.Buffer
	w, err := NewWriter(&file)
	must(err)
	for _, ends := range [][2]netip.AddrPort{{client, server}, {client6, server6}} {
		must(w.Write(start, ends[0], ends[1], ToServer, ask(1)))
		must(w.Write(start, ends[0], ends[1], ToClient, tell(1)))
		must(w.Write(start, ends[0], ends[1], ToServer, ask(2)))
	}
	return file.Bytes()
}

func TestWriter(t *testing.T) { expect(t, written(), "1>1 2<1 3>2 4>1 5<1 6>2") }

func TestTSharkAcceptsWhatIsWritten(t *testing.T) {
	cmd := exec.Command(testenv.Program(t, "tshark"), "-n", "-r", "-", "-o", "tcp.check_checksum:true", "-o", "ip.check_checksum:true",
		"-Y", "modbus && !_ws.expert", "-T", "fields", "-e", "mbtcp.trans_id")
	cmd.Stdin = bytes.NewReader(written())
	if out, err := cmd.Output(); err != nil || string(out) != "1\n1\n2\n1\n1\n2\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func FuzzRecords(f *testing.F) {
	c := newTalk(client, netip.AddrPortFrom(server.Addr(), 5020))
	f.Add(written())
	f.Add(rawPcap(c.syn(), c.up(ask(1)), c.down(tell(1)[:4]), c.down(tell(1)[4:]), c.up(ask(2))))
	f.Add(pcapngOf([]layers.LinkType{layers.LinkTypeLinuxSLL2}, onLink(layers.LinkTypeLinuxSLL2, newTalk(client6, server6).up(ask(1)))))
	f.Fuzz(func(t *testing.T, file []byte) {
		got := readAll(inMemory(file))
		if len(got.records) == 0 && got.err == nil && got.warnings == "" {
			t.Error("nothing was read, and nothing was said")
		}
		for _, r := range got.records {
			if r.Origin.Frame == 0 || !r.Client.IsValid() || len(r.Values) > 0 && len(r.Values) != int(r.Span().Count) {
				t.Errorf("got %+v", r)
			}
		}
	})
}

package capture

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gopacket/gopacket/layers"
)

// gopacket's own parser recovers from a layer's panic. The dissector calls the
// layers itself, so these tests stand in for that.

var links = []layers.LinkType{
	layers.LinkTypeEthernet, layers.LinkTypeLinuxSLL, layers.LinkTypeLinuxSLL2, layers.LinkTypeNull, layers.LinkTypeRaw,
}

// withOptions returns an IPv4 packet whose TCP header has the given options.
func withOptions(options ...byte) []byte {
	ip := newTalk(client, server).up(options, ask(1))
	ip[20+12] += byte(len(options) / 4 << 4)
	return ip
}

func samplePackets() [][]byte {
	v4, v6 := withOptions(30, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), newTalk(client6, server6).up(ask(1))
	tunnel := slices.Concat(v4[:20], []byte{0x10, 0, 0x88, 0xBE, 0, 0, 0, 1, 0x10, 0, 0, 0, 0, 0, 0, 0}, onLink(layers.LinkTypeEthernet, v4))
	tunnel[3], tunnel[9] = byte(len(tunnel)), byte(layers.IPProtocolGRE)
	hopByHop := slices.Concat(v6[:40], []byte{v6[6], 0, 1, 4, 0, 0, 0, 0}, v6[40:])
	hopByHop[5], hopByHop[6] = hopByHop[5]+8, byte(layers.IPProtocolIPv6HopByHop)
	return [][]byte{v4, v6, tunnel, hopByHop, fragmentsOf(v6, 64)[0]}
}

func checkDissect(t *testing.T, d *dissector, link uint8, data []byte) bool {
	var s segment
	found := d.dissect(&packet{link: links[int(link)%len(links)], data: slices.Clip(data)}, &s)
	if found && len(s.payload) > max(len(data), maxDatagramSize) {
		t.Fatalf("% x holds %d bytes", data, len(s.payload))
	}
	return found
}

func TestMutatedPackets(t *testing.T) {
	random, d := rand.New(rand.NewPCG(1, 2)), newDissector(new(tally))
	for link := range links {
		for i, ip := range samplePackets() {
			whole := onLink(links[link], ip)
			if !checkDissect(t, d, uint8(link), whole) {
				t.Errorf("packet %d on %v is not read", i, links[link])
			}
			for range 10_000 {
				data := slices.Clone(whole[:len(whole)-random.IntN(2)*random.IntN(len(whole))])
				for range 1 + random.IntN(4) {
					data[random.IntN(len(data))] = byte(random.IntN(256) >> random.IntN(8))
				}
				checkDissect(t, d, uint8(link), data)
			}
		}
	}
}

// A host passes over such options, and carries the request out.
func TestBadTCPOptionsHideNoMessage(t *testing.T) {
	for _, options := range [][]byte{{8, 0, 0, 0}, {8, 40, 0, 0}, {1, 1, 1, 8}, {30, 3, 0, 0}} {
		expect(t, rawPcap(withOptions(options...)), "1>1")
	}
}

func FuzzDissect(f *testing.F) {
	for _, ip := range samplePackets() {
		f.Add(uint8(0), onLink(links[0], ip))
	}
	f.Fuzz(func(t *testing.T, link uint8, data []byte) { checkDissect(t, newDissector(new(tally)), link, data) })
}

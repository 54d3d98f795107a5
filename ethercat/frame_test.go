package ethercat

import (
	"bytes"
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, which is parsed later, can still choose another
	m.Run()
}

func frameOf(c Command, address uint32, data ...byte) []byte {
	var b Builder
	b.Start([6]byte{})
	b.Add(c, 7, address, data)
	return b.Frame()
}

func TestCommands(t *testing.T) {
	for name, c := range map[string]struct {
		is   func(Command) bool
		want []Command
	}{
		"Reads":      {Command.Reads, []Command{APRD, APRW, FPRD, FPRW, BRD, BRW, LRD, LRW, ARMW, FRMW}},
		"Writes":     {Command.Writes, []Command{APWR, APRW, FPWR, FPRW, BWR, BRW, LWR, LRW, ARMW, FRMW}},
		"Logical":    {Command.Logical, []Command{LRD, LWR, LRW}},
		"Positional": {Command.Positional, []Command{APRD, APWR, APRW, ARMW}},
		"Broadcast":  {Command.Broadcast, []Command{BRD, BWR, BRW, ARMW, FRMW}},
	} {
		for n := range 256 {
			if command := Command(n); c.is(command) != slices.Contains(c.want, command) {
				t.Errorf("%s.%s() is %v", command, name, c.is(command))
			}
		}
	}
}

func TestParseFindsWhatASlaveWould(t *testing.T) {
	plain := frameOf(FPWR, Physical(0x1001, RegControl), 8, 0)
	macs, payload := plain[:12], plain[14:]
	udp := func(words, port byte) []byte {
		ip := make([]byte, 4*words)
		ip[0], ip[9] = 0x40|words, 17
		return slices.Concat(macs, []byte{8, 0}, ip, []byte{0, 1, 0x88, port, 0, 0, 0xAB, 0xCD}, payload)
	}
	for name, c := range map[string]struct {
		frame []byte
		found bool
	}{
		"plain":               {plain, true},
		"padded":              {slices.Concat(plain, bytes.Repeat([]byte{byte(BWR)}, 30)), true},
		"wrong header length": {slices.Concat(plain[:14], []byte{1, 0x10}, plain[16:]), true},
		"two tags":            {slices.Concat(macs, []byte{0x88, 0xA8, 0, 1, 0x81, 0, 0, 2}, plain[12:]), true},
		"UDP":                 {udp(5, 0xA4), true},
		"UDP with IP options": {udp(7, 0xA4), true},
		"UDP to another port": {udp(5, 0xA5), false},
		"another frame type":  {slices.Concat(plain[:15], []byte{0x40}, plain[16:]), false},
		"ARP":                 {slices.Concat(macs, []byte{8, 6}, payload), false},
		"runt":                {plain[:13], false},
	} {
		var f Frame
		if f.Parse(c.frame) != c.found || c.found && (len(f.Datagrams) != 1 || !bytes.Equal(f.Datagrams[0], plain[16:])) {
			t.Errorf("%s gave % x", name, f.Datagrams)
		}
	}
	var f Frame
	frame := udp(5, 0xA4)
	f.Parse(frame)
	if f.Rewritten(); bytes.Contains(frame, []byte{0xAB, 0xCD}) {
		t.Error("a rewritten frame keeps its UDP checksum")
	}
}

func TestBuiltFramesParse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b Builder
		b.Start([6]byte{})
		contents := rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 0, 100), 1, 15).Draw(t, "data")
		c, address := Command(rapid.Byte().Draw(t, "command")), rapid.Uint32().Draw(t, "address")
		for i, data := range contents {
			b.Add(c, uint8(i), address, data)
		}
		var f Frame
		if !f.Parse(b.Frame()) || len(f.Datagrams) != len(contents) {
			t.Fatalf("%d datagrams", len(f.Datagrams))
		}
		for i, d := range f.Datagrams {
			if !d.Whole() || d.Command() != c || int(d.Index()) != i || d.Address() != address || !bytes.Equal(d.Data(), contents[i]) {
				t.Fatalf("datagram %d is % x", i, d)
			}
		}
		checkFrame(t, b.Frame()[:rapid.IntRange(0, len(b.Frame())).Draw(t, "cut")])
	})
}

// checkFrame demands that the datagrams are one stretch of the frame, and all
// but the last whole.
func checkFrame(t rapid.TB, frame []byte) {
	var f Frame
	if f.Parse(frame) != (len(f.Datagrams) > 0) || !bytes.Contains(frame, slices.Concat(f.Datagrams...)) {
		t.Fatalf("% x gave % x", frame, f.Datagrams)
	}
	for i, d := range f.Datagrams {
		if d.Whole() && len(d.Data()) != d.Length() || !d.Whole() && i < len(f.Datagrams)-1 {
			t.Fatalf("datagram %d of % x is % x", i, frame, d)
		}
	}
	if len(f.Datagrams) > 0 {
		new(Compass).Returning(0, &f)
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(frameOf(LRW, 0, 1, 2, 3))
	f.Fuzz(func(t *testing.T, frame []byte) { checkFrame(t, frame) })
}

func TestTouchChangesOnlyItsBits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.Byte(), 4, 12).Draw(t, "data")
		bits := rapid.IntRange(1, 32).Draw(t, "bits")
		at, skip := rapid.IntRange(0, 8*len(data)-bits).Draw(t, "at"), rapid.IntRange(0, 32-bits).Draw(t, "skip")
		touch, value := Touch{at: uint16(at), skip: uint8(skip), bits: uint8(bits)}, rapid.Uint32().Draw(t, "value")
		want := slices.Clone(data)
		for i := range bits {
			n := at + i
			want[n/8] = want[n/8]&^(1<<(n%8)) | byte(value>>(skip+i)&1)<<(n%8)
		}
		if touch.Write(data, value); !bytes.Equal(data, want) || touch.Read(data, value) != value {
			t.Fatalf("wrote % x, want % x", data, want)
		}
	})
}

func TestRegistersRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := rapid.SliceOfN(rapid.Byte(), FMMUSize, FMMUSize).Draw(t, "registers")
		b[6], b[12] = b[6]|1, 1
		if f, ok := ParseFMMU(3, b); ok {
			registers := f.Registers()
			if again, _ := ParseFMMU(3, registers[:]); again != f {
				t.Fatalf("%+v became %+v", f, again)
			}
		}
		m, _ := ParseSyncManager(3, b)
		registers := m.Registers()
		if again, _ := ParseSyncManager(3, registers[:]); again != m {
			t.Fatalf("%+v became %+v", m, again)
		}
	})
}

func TestCompass(t *testing.T) {
	for name, sources := range map[string][2]byte{"real slaves": {0x10, 0x12}, "emulated slaves": {0x10, 0x10}, "a master that sets the bit": {0x12, 0x12}} {
		var c Compass
		var f Frame
		for i, returning := range []bool{false, true, false, false, true, false, true} { // one frame is lost
			f.Parse(frameOf(LRW, 0, 1))
			source := sources[0]
			if returning {
				source = sources[1]
				f.Datagrams[0].SetWorkingCounter(3)
			}
			if c.Returning(source, &f) != returning {
				t.Errorf("%s: frame %d goes the wrong way", name, i)
			}
		}
	}
}

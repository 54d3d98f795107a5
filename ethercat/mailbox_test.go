package ethercat

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func sdoOf(b []byte) (SDO, bool) {
	mail, _ := ParseMail(b)
	return mail.SDO()
}

func TestSDOsOfTheWire(t *testing.T) {
	for text, want := range map[string]*SDO{
		"0a0000000013 0020 2f606000 08000000":       {Step: Download, Object: 0x6060_00, Size: 1, Data: []byte{8}},
		"0a0000000013 0020 22606000 08000000":       {Step: Download, Object: 0x6060_00, Size: 4, Data: []byte{8, 0, 0, 0}},
		"0a0000000013 0030 60606000 00000000":       {Step: Download, Response: true, Object: 0x6060_00},
		"0a0000000013 0020 50121c00 00000000":       {Step: Upload, Object: 0x1C12_00, Complete: true},
		"0c0000000013 0030 41081000 20000000 4142":  {Step: Upload, Response: true, Object: 0x1008_00, Size: 32, Data: []byte("AB")},
		"0a0000000013 0030 0b434400 00000000":       {Step: UploadSegment, Response: true, Data: []byte("CD")},
		"0a0000000013 0020 80001601 00000206":       {Step: Abort, Object: 0x1600_01},
		"0a0000000014 0020 2f606000 08000000":       nil, // FoE
		"0a0000000013 0010 2f606000 08000000":       nil, // an emergency
		"0b0000000013 0020 2f606000 08000000":       nil, // longer than the mailbox
		"090000000013 0020 2f606000 08000000 00 00": nil, // too short for an SDO
	} {
		b, _ := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
		if got, ok := sdoOf(b); ok != (want != nil) || ok && !reflect.DeepEqual(got, *want) {
			t.Errorf("%s gave %+v, %v", text, got, ok)
		}
	}
}

// checkMail demands that a transfer's first step survives being written again.
func checkMail(t rapid.TB, b []byte) {
	s, ok := sdoOf(b)
	if !ok || s.Step != Download && s.Step != Upload {
		return
	}
	again, ok := sdoOf(s.AppendMail(nil))
	if !ok || again.Step != s.Step || again.Response != s.Response || again.Object != s.Object || again.Complete != s.Complete || !bytes.Equal(again.Data, s.Data) {
		t.Fatalf("%+v became %+v", s, again)
	}
}

func TestMailRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.Byte(), 0, 40).Draw(t, "data")
		b := SDO{Step: Download, Object: Object(rapid.Uint32Max(1<<24-1).Draw(t, "object")), Data: data}.AppendMail(nil)
		if s, ok := sdoOf(b); !ok || !bytes.Equal(s.Data, data) {
			t.Fatalf("% x gave %+v", b, s)
		}
		b[rapid.IntRange(0, 15).Draw(t, "place")] = rapid.Byte().Draw(t, "damage")
		checkMail(t, b)
	})
}

func FuzzMail(f *testing.F) {
	f.Add(SDO{Step: Download, Object: 0x1600_00, Complete: true, Data: []byte{1, 0, 16, 0, 0x40, 0x60}}.AppendMail(nil))
	f.Fuzz(func(t *testing.T, b []byte) { checkMail(t, b) })
}

func TestMappingTransfers(t *testing.T) {
	value := []byte{2, 0, 16, 0, 0x40, 0x60, 32, 0, 0x7A, 0x60}
	first := SDO{Step: Download, Object: 0x1600_00, Complete: true, Size: len(value), Data: value}
	with := func(size int, data []byte) SDO { s := first; s.Size, s.Data = size, data; return s }
	upload := first
	upload.Step, upload.Response = Upload, true
	mapping := []uint32{0x6040_00_10, 0x607A_00_20}
	for name, c := range map[string]struct {
		steps []SDO
		want  []uint32
	}{
		"complete access": {[]SDO{first}, mapping},
		"no pad byte":     {[]SDO{with(len(value)-1, append([]byte{2}, value[2:]...))}, mapping},
		"only read":       {[]SDO{upload}, mapping},
		"segmented":       {[]SDO{with(len(value), value[:3]), {Step: DownloadSegment, Data: value[3:]}}, mapping},
		"unfinished":      {[]SDO{with(len(value), value[:3])}, nil},
		"refused":         {[]SDO{first, {Step: Abort, Response: true, Object: first.Object}}, nil},
		"master's abort":  {[]SDO{first, {Step: Abort, Object: first.Object}}, mapping},
	} {
		st := newStation(new(Slave))
		for _, step := range c.steps {
			st.follow(step)
		}
		if got := st.list(0x1600, nil); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s gave %x", name, got)
		}
	}
}

func TestObjectText(t *testing.T) {
	for text, want := range map[string]Object{"0x7000:01": 0x7000_01, "6040": 0x6040_00, "0X607a:0x1F": 0x607A_1F, "": 0, "7000:100": 0, "17000": 0, "7000:": 0} {
		var got Object
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gave %s, %v", text, got, err)
		}
	}
}

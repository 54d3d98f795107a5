package modbus

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"icsdqn/internal/input"
	"icsdqn/internal/testenv"
	"icsdqn/record"
)

func TestKnownChecksums(t *testing.T) {
	if got := crc([]byte("123456789")); got != 0x4B37 { // the check value of CRC-16/MODBUS
		t.Errorf("crc is %04X", got)
	}
	if got := AppendRTU(nil, 1, unhex("03 0000 000A")); !bytes.Equal(got, unhex("01 03 0000 000A C5CD")) {
		t.Errorf("RTU is % x", got)
	}
	if got := AppendASCII(nil, 1, unhex("03 0000 000A")); string(got) != ":01030000000AF2\r\n" {
		t.Errorf("ASCII is %q", got)
	}
}

func TestRTUReplies(t *testing.T) {
	for _, e := range exchanges {
		pdu := unhex(e.reply)
		frame := AppendRTU(nil, 9, pdu)
		for size := range frame {
			if _, n := NextRTUReply(frame[:size], rtuReplySize(frame) > 0); n != 0 {
				t.Errorf("%s ended after %d bytes", e.reply, size)
			}
		}
		for _, noise := range []string{"", "00", "FF00"} {
			stream := append(unhex(noise), frame...)
			if got, n := NextRTUReply(stream, noise != "" || rtuReplySize(frame) == 0); n != len(stream) || !got.Intact || got.Unit != 9 || !bytes.Equal(got.PDU, pdu) {
				t.Errorf("%s after %q gave %+v of %d bytes", e.reply, noise, got, n)
			}
		}
		frame[len(frame)-1]++
		if got, n := NextRTUReply(frame, true); got.Intact || (n == 0) != (rtuReplySize(frame) == 0) {
			t.Errorf("damaged %s gave %+v of %d bytes", e.reply, got, n)
		}
	}
}

func TestRTURequestsInAnyPieces(t *testing.T) {
	for _, e := range exchanges {
		pdu := unhex(e.request)
		frame := AppendRTU(nil, 9, pdu)
		if got, n := NextRTURequest(frame, true); n != len(frame) || !got.Intact || !bytes.Equal(got.PDU, pdu) {
			t.Errorf("%s gave %+v of %d bytes", e.request, got, n)
		}
		want := fmt.Sprint(Telegram{9, pdu, true})
		for piece := 1; rtuRequestSize(frame) > 0 && piece <= 2*len(frame); piece++ {
			if got := cut(bytes.Repeat(frame, 2), piece, func(b []byte) (Telegram, int) { return NextRTURequest(b, false) }); !slices.Equal(got, []string{want, want}) {
				t.Errorf("%s in pieces of %d gave %v", e.request, piece, got)
			}
		}
	}
}

// cut returns the telegrams of a stream that arrives in pieces of the given size.
func cut(stream []byte, piece int, next func([]byte) (Telegram, int)) (found []string) {
	var unread []byte
	for chunk := range slices.Chunk(stream, piece) {
		unread = append(unread, chunk...)
		for got, n := next(unread); n > 0; got, n = next(unread) {
			found, unread = append(found, fmt.Sprint(got)), unread[n:]
		}
	}
	return found
}

// checkSerial holds for any bytes.
func checkSerial(t *testing.T, stream []byte, piece uint8) {
	t.Helper()
	for _, silent := range []bool{false, true} {
		for _, next := range []func([]byte, bool) (Telegram, int){NextRTUReply, NextRTURequest} {
			if got, n := next(stream, silent); got.Intact && !bytes.HasSuffix(stream[:n], AppendRTU(nil, got.Unit, got.PDU)) {
				t.Fatalf("% x does not encode to itself as RTU", stream[:n])
			}
		}
	}
	if got, n := NextASCII(bytes.Clone(stream)); got.Intact {
		again := bytes.TrimSpace(AppendASCII(nil, got.Unit, got.PDU))
		if sent := bytes.TrimSpace(stream[:n]); !bytes.EqualFold(sent[len(sent)-len(again):], again) {
			t.Fatalf("%q does not encode to itself as ASCII", stream[:n])
		}
	}
	if whole, pieces := cut(stream, len(stream)+1, NextASCII), cut(stream, int(piece)+1, NextASCII); !slices.Equal(whole, pieces) {
		t.Fatalf("%q gave %v whole, and %v in pieces", stream, whole, pieces)
	}
}

func TestMutatedTelegrams(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		var rtu, ascii []byte
		var want []string
		for range 1 + random.IntN(80) {
			pdu := unhex(exchanges[random.IntN(8)].reply) // these state their sizes
			rtu, ascii, want = AppendRTU(rtu, 7, pdu), AppendASCII(ascii, 7, pdu), append(want, fmt.Sprint(Telegram{7, pdu, true}))
		}
		piece := 1 + random.IntN(40)
		if got := cut(rtu, piece, func(b []byte) (Telegram, int) { return NextRTUReply(b, false) }); !slices.Equal(got, want) || !slices.Equal(cut(ascii, piece, NextASCII), want) {
			t.Fatalf("pieces of %d changed the messages", piece)
		}
		for _, stream := range [][]byte{rtu, ascii, bytes.ReplaceAll(ascii, []byte("\n"), nil)} {
			stream[random.IntN(min(len(stream), 20))] = ":\n0\x83z"[random.IntN(5)]
			checkSerial(t, stream, uint8(piece))
		}
	}
}

func FuzzSerial(f *testing.F) {
	for _, e := range exchanges {
		f.Add(AppendRTU(nil, 1, unhex(e.reply)), uint8(0))
		f.Add(AppendRTU(nil, 1, unhex(e.request)), uint8(1))
		f.Add(AppendASCII(nil, 1, unhex(e.reply)), uint8(2))
	}
	f.Fuzz(checkSerial)
}

// The dataset holds each ASCII frame as its bytes in hex, followed by the two
// characters of its checksum in hex.
func TestGasPipelineFrames(t *testing.T) {
	f, err := input.Open(testenv.Data(t, "gas/IanRawDataset.partial.txt.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	var frames, bad, understood int
	var r record.Record
	for lines := bufio.NewScanner(f); lines.Scan(); frames++ {
		digits, _, _ := strings.Cut(lines.Text(), ",")
		body, checksum := digits[:len(digits)-4], unhex(digits[len(digits)-4:])
		got, _ := NextASCII(fmt.Appendf(nil, ":%s%s\r\n", body, checksum))
		if !got.Intact {
			bad++
			continue
		}
		if !bytes.Equal(append([]byte{got.Unit}, got.PDU...), unhex(body)) {
			t.Fatalf("%s gave %+v", digits, got)
		}
		if DecodeRequest(&r, got.PDU); r.Faults != 0 {
			DecodeUnpaired(&r, got.PDU)
		}
		if r.Faults&record.Malformed == 0 {
			understood++
		}
	}
	t.Logf("%d of the intact frames are well-formed requests or replies", understood)
	if frames != 101_314 || bad != 688 || understood < frames*95/100 {
		t.Errorf("%d frames, %d with a bad checksum, %d understood", frames, bad, understood)
	}
}

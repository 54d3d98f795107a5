package modbus

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"icsdqn/record"
)

func unhex(text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return data
}

var exchanges = []struct {
	request, reply string
	changes        bool
	written, read  []float64
	description    string
}{
	{"01 0013 000A", "01 02 CD01", false, nil, []float64{1, 0, 1, 1, 0, 0, 1, 1, 1, 0}, "read coils 19-28 (function 1)"},
	{"02 FFFF 0001", "02 01 01", false, nil, []float64{1}, "read discrete input 65535 (function 2)"},
	{"03 0BB7 0002", "03 04 8000 FFFF", false, nil, []float64{32768, 65535}, "read holding registers 2999-3000 (function 3)"},
	{"04 0008 0001", "04 02 000A", false, nil, []float64{10}, "read input register 8 (function 4)"},
	{"05 00AC FF00", "05 00AC FF00", true, []float64{1}, nil, "write coil 172 (function 5)"},
	{"05 00AC 0000", "05 00AC 0000", true, []float64{0}, nil, "write coil 172 (function 5)"},
	{"06 0001 0103", "06 0001 0103", true, []float64{259}, nil, "write holding register 1 (function 6)"},
	{"07", "07 6D", false, nil, nil, "read exception status (function 7)"},
	{"08 0001 FF00", "08 0001 FF00", true, nil, nil, "restart communications (function 8, sub-function 1)"},
	{"08 000B 0000", "08 000B 0123", false, nil, nil, "read bus message count (function 8, sub-function 11)"},
	{"0B", "0B FFFF 0108", false, nil, nil, "read event counter (function 11)"},
	{"0C", "0C 08 0000 0108 0121 2000", false, nil, nil, "read event log (function 12)"},
	{"0F 0013 0003 01 05", "0F 0013 0003", true, []float64{1, 0, 1}, nil, "write coils 19-21 (function 15)"},
	{"10 0001 0002 04 000A 0102", "10 0001 0002", true, []float64{10, 258}, nil, "write holding registers 1-2 (function 16)"},
	{"11", "11 02 2AFF", false, nil, nil, "report server ID (function 17)"},
	{"14 07 06 0004 0001 0002", "14 06 05 06 0DFE 0020", false, nil, nil, "read file records 1-2 of file 4 (function 20)"},
	{"15 09 06 0004 0007 0001 06AF", "15 09 06 0004 0007 0001 06AF", true, nil, nil, "write file records 7-7 of file 4 (function 21)"},
	{"16 0004 00F2 0025", "16 0004 00F2 0025", true, nil, nil, "mask write holding register 4 with AND 00F2, OR 0025 (function 22)"},
	{"17 0003 0002 000E 0001 02 00FF", "17 04 0001 0002", true, []float64{255}, []float64{1, 2}, "write holding register 14 and read holding registers 3-4 (function 23)"},
	{"18 04DE", "18 0006 0002 01B8 1284", false, nil, nil, "read FIFO queue at 1246 (function 24)"},
	{"2B 0E 01 00", "2B 0E 01 01 00 00 01 00 02 4142", false, nil, nil, "read device identification (function 43, MEI type 14)"},
	{"2B 0D 01", "2B 0D 02", true, nil, nil, "encapsulated interface transport (function 43, MEI type 13)"},
	{"5A 7C 41 FF00", "5A 7C FE", true, nil, nil, "Schneider UMAS request (function 90, sub-code 0x41)"},
	{"41 0102", "41", true, nil, nil, "vendor or unknown function (function 65)"},
}

func TestEveryFunction(t *testing.T) {
	var r record.Record
	for _, c := range exchanges {
		exchange := Begin(&r, 9, unhex(c.request))
		request := r.Clone()
		if r.Faults != 0 || r.Reply || r.Op.Changes != c.changes || !slices.Equal(r.Values, c.written) ||
			!strings.HasPrefix(Describe(r.Op), c.description) {
			t.Errorf("request %s: %s, %+v", c.request, Describe(r.Op), r)
		}
		exchange.Finish(&r, unhex(c.reply))
		if r.Faults != 0 || !r.Reply || r.Op != request.Op || r.Exchange != request.Exchange || !slices.Equal(r.Values, c.read) {
			t.Errorf("reply %s: %+v", c.reply, r)
		}
		exchange.Finish(&r, []byte{r.Op.Function | exceptionBit, 0x55})
		if r.Faults != 0 || r.Exception != 0x55 || len(r.Values) != 0 {
			t.Errorf("exception to %s: %+v", c.request, r)
		}
		DecodeUnpaired(&r, unhex(c.reply))
		if r.Faults != record.Unpaired || r.Exchange != 0 || r.Op.Function != request.Op.Function || r.Op.Read.Count != 0 || len(r.Values) != 0 {
			t.Errorf("unpaired %s: %+v", c.reply, r)
		}
	}
}

func TestMalformedRequests(t *testing.T) {
	var r record.Record
	for _, pdu := range []string{
		"", "00", "83 0000 0001", "03 0000", "03 0000 0001 00", "03 0000 0000", "03 0000 007E", "01 0000 07D1", "03 FFFF 0002",
		"05 0000 0001", "06 0000 00", "0F 0000 0009 01 FF", "10 0000 0001 02 0001 0002", "10 0000 0001 04 0001 0002", "10 0000 0001",
		"07 00", "08 00", "08 0001", "14 00", "14 07 05 0004 0001 0002", "15 09 06 0004 0007 0002 06AF", "16 0004 00F2",
		"17 0000 0001 0000 0001 02 00", "17 0000 0000 0000 0001 02 0000", "18", "2B", "2B 0E 05 00", "5A 00",
	} {
		if DecodeRequest(&r, unhex(pdu)); r.Faults != record.Malformed || len(r.Values) != 0 {
			t.Errorf("%q: %+v", pdu, r)
		}
	}
}

func TestRepliesThatDoNotFit(t *testing.T) {
	var r record.Record
	for _, c := range [][2]string{
		{"03 0000 0001", ""}, {"03 0000 0001", "04 02 0001"}, {"03 0000 0001", "03 04 0001 0002"}, {"03 0000 0001", "03 02 0001 00"},
		{"03 0000 0001", "84 02"}, {"03 0000 0001", "83"}, {"03 0000 0001", "83 00"}, {"03 0000 0001", "83 02 00"},
		{"01 0000 0009", "01 01 FF"}, {"05 0001 FF00", "05 0001 0000"}, {"06 0001 0005", "06 0002 0005"}, {"06 0001 0005", "06 0001 0006"},
		{"10 0001 0001 02 0005", "10 0001 0002"}, {"16 0004 00F2 0025", "16 0004 00F2 0026"}, {"08 0001 0000", "08 0002 0000"},
		{"14 07 06 0004 0001 0002", "14 02 05 06"}, {"18 0000", "18 0004 0002 0001"}, {"2B 0E 01 00", "2B 0E 01 01 00 00 01 00 09 41"},
	} {
		exchange := Begin(&r, 1, unhex(c[0]))
		if exchange.Finish(&r, unhex(c[1])); r.Faults != record.Malformed || len(r.Values) != 0 {
			t.Errorf("%q after %q: %+v", c[1], c[0], r)
		}
	}
}

func TestOperationHoldsOnlyWhatIsAsked(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"06 0001 0005", "06 0001 0006", true},
		{"08 0000 1234", "08 0000 5678 9ABC", true},
		{"5A 01 41", "5A 02 41 00", true},
		{"2B 0E 01 00", "2B 0E 02 03", true},
		{"15 09 06 0004 0007 0001 0001", "15 09 06 0004 0007 0001 0002", true},
		{"14 0E 06 0004 0001 0002 06 0003 0009 0002", "14 0E 06 0004 0001 0002 06 0003 000A 0002", false},
		{"5A 01 40", "5A 01 41", false},
	} {
		var a, b record.Record
		DecodeRequest(&a, unhex(c.a))
		DecodeRequest(&b, unhex(c.b))
		if (a.Op == b.Op) != c.same {
			t.Errorf("%s is %+v, %s is %+v", c.a, a.Op, c.b, b.Op)
		}
	}
}

func TestNextFrame(t *testing.T) {
	longest := AppendFrame(nil, 0x1234, 0, bytes.Repeat([]byte{UMAS}, 254))
	for size := range longest {
		if f, err := NextFrame(longest[:size]); f != nil || err != nil {
			t.Fatalf("%d bytes gave %v, %v", size, f, err)
		}
	}
	if f, _ := NextFrame(append(longest, 1)); len(f) != MaxFrameSize || f.Transaction() != 0x1234 || f.Function() != UMAS {
		t.Errorf("got % x", f)
	}
	for stream, want := range map[string]error{"4745 5420": ErrProtocol, "0001 0000 0001": ErrLength, "0001 0000 0100": ErrLength} {
		if _, err := NextFrame(unhex(stream)); !errors.Is(err, want) {
			t.Errorf("%s gave %v", stream, err)
		}
	}
}

func TestConversation(t *testing.T) {
	var (
		c Conversation
		r record.Record
	)
	ask := func(id uint16, address, count byte) {
		c.Request(&r, AppendFrame(nil, id, 1, []byte{3, 0, address, 0, count}))
	}
	wantAnswered := func(id uint16, address uint32, faults record.Faults) {
		t.Helper()
		if c.Reply(&r, AppendFrame(nil, id, 1, []byte{3, 2, 0, 0})); r.Op.Read.Start != address || r.Faults != faults {
			t.Errorf("reply %d is %+v, want address %d and faults %d", id, r, address, faults)
		}
	}
	r.Time = time.Unix(1, 0)
	ask(1, 10, 1)
	ask(2, 20, 1)
	ask(2, 30, 1)
	wantAnswered(2, 20, 0)
	wantAnswered(1, 10, 0)
	wantAnswered(2, 30, 0)
	wantAnswered(2, 0, record.Unpaired)

	ask(0, 40, 1) // never answered, and its id is used again
	r.Time = r.Time.Add(time.Second)
	ask(0, 50, 2)
	ask(0, 60, 1)
	wantAnswered(0, 60, 0)
	ask(0, 70, 2)
	wantAnswered(0, 70, record.Malformed)

	for id := range uint16(5 * maxUnanswered) {
		ask(id, 80, 1)
	}
	wantAnswered(5*maxUnanswered-1, 80, 0)
	wantAnswered(0, 0, record.Unpaired)
}

func TestDecodingAllocatesNothing(t *testing.T) {
	var (
		c Conversation
		r record.Record
	)
	for _, e := range exchanges {
		request, reply := AppendFrame(nil, 1, 1, unhex(e.request)), AppendFrame(nil, 1, 1, unhex(e.reply))
		if n := testing.AllocsPerRun(10, func() { c.Request(&r, request); c.Reply(&r, reply); c.Reply(&r, reply) }); n != 0 {
			t.Errorf("%s: %v allocations", e.request, n)
		}
	}
}

// checkDecoding holds for any two PDUs.
func checkDecoding(t *testing.T, request, reply []byte) {
	t.Helper()
	var r record.Record
	checkValues := func(pdu []byte) {
		t.Helper()
		if Describe(r.Op); len(r.Values) == 0 {
			return
		}
		if r.Faults != 0 || len(r.Values) != int(r.Span().Count) {
			t.Fatalf("% x gave %+v", pdu, r)
		}
		var encoded []byte
		for _, v := range r.Values {
			encoded = bigEndian.AppendUint16(encoded, uint16(v))
		}
		if r.Span().Table.HoldsWords() && !bytes.HasSuffix(pdu, encoded) || r.Span().Table.HoldsBits() && slices.Max(r.Values) > 1 {
			t.Fatalf("% x gave the values %v", pdu, r.Values)
		}
	}
	exchange := Begin(&r, 1, request)
	checkValues(request)
	exchange.Finish(&r, reply)
	checkValues(reply)
	DecodeUnpaired(&r, reply)
	checkValues(reply)

	if f, _ := NextFrame(request); f != nil && !bytes.Equal(f, AppendFrame(nil, f.Transaction(), f.Unit(), f.PDU())) {
		t.Fatalf("% x does not encode to itself", f)
	}
}

func TestMutatedMessages(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	mutate := func(text string) []byte {
		pdu := unhex(text)
		switch i := random.IntN(len(pdu)); random.IntN(4) {
		case 0:
			return pdu[:i]
		case 1:
			pdu[i] = byte(random.IntN(256) >> random.IntN(8))
		case 2:
			return slices.Insert(pdu, i, byte(random.IntN(4)))
		}
		return pdu
	}
	for i := range 20_000 {
		e := exchanges[i%len(exchanges)]
		checkDecoding(t, mutate(e.request), mutate(e.reply))
	}
}

func FuzzDecode(f *testing.F) {
	for _, e := range exchanges {
		f.Add(unhex(e.request), unhex(e.reply))
	}
	f.Add(AppendFrame(nil, 1, 2, []byte{7}), []byte{})
	f.Fuzz(checkDecoding)
}

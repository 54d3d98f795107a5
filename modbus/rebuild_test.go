package modbus

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"icsdqn/record"
)

func TestRebuildingRestoresPointsAndValues(t *testing.T) {
	for _, exchange := range []string{
		"010013000a 0102cd01", "0200c40003 020105", "03006b0002 0304022b0000", "0400080001 0402000a",
		"0500acff00 0500acff00", "0600010003 0600010003", "0f0013000a02cd01 0f0013000a",
		"100001000204000a0102 1000010002", "16000400f20025 16000400f20025",
		"1700030001000e00010200ff 170200fe", "0800010000 0800010000", "03006b0002 8302",
	} {
		asked, answered, _ := strings.Cut(exchange, " ")
		request, _ := hex.DecodeString(asked)
		reply, _ := hex.DecodeString(answered)
		var q, r record.Record
		DecodeRequest(&q, request)
		DecodeReply(&r, q.Op, reply)
		if gotRequest, gotReply := AppendRequest(nil, &q), AppendReply(nil, &r, &q); !bytes.Equal(gotRequest, request) || !bytes.Equal(gotReply, reply) {
			t.Errorf("%s became %x %x", exchange, gotRequest, gotReply)
		}
	}
}

func TestRebuildingInventsNoValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pdu := append([]byte{rapid.ByteRange(0, 24).Draw(t, "function")}, rapid.SliceOfN(rapid.ByteRange(0, 3), 0, 12).Draw(t, "data")...)
		var first, second record.Record
		DecodeRequest(&first, pdu)
		DecodeRequest(&second, AppendRequest(nil, &first))
		if len(first.Values)+len(second.Values) > 0 && !reflect.DeepEqual(first, second) {
			t.Fatalf("%x is %+v, and rebuilt %+v", pdu, first, second)
		}
	})
}

package replay

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"icsdqn/record"
)

func randomRecord(rng *rand.Rand) record.Record {
	addrs := []netip.Addr{{}, netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("fe80::1%eth0")}
	odd := []float64{0, 1, 65535, -1, 0.5, math.Copysign(0, -1), math.NaN(), math.Inf(1), 1 << 32, 1<<32 - 1, 8e-42}
	span := func() record.Span {
		return record.Span{Table: record.Table(rng.IntN(5)), Start: rng.Uint32(), Count: rng.Uint32()}
	}
	r := record.Record{
		Time:   time.Unix(rng.Int64N(1<<36)-1<<35, rng.Int64N(1e9)).UTC(),
		Client: addrs[rng.IntN(len(addrs))],
		Device: record.Device{Addr: addrs[rng.IntN(len(addrs))], Unit: uint8(rng.Uint32())},
		Op:     record.Operation{Function: uint8(rng.Uint32()), Changes: rng.IntN(2) == 0, Sub: rng.Uint32(), Write: span(), Read: span()},
		Reply:  rng.IntN(2) == 0, Exchange: rng.Uint64(), Exception: uint8(rng.Uint32()), Faults: record.Faults(rng.IntN(8)),
		Origin: record.Origin{ClientPort: uint16(rng.Uint32()), DevicePort: uint16(rng.Uint32()), Frame: rng.Uint64()},
	}
	for range rng.IntN(6) {
		r.Values = append(r.Values, odd[rng.IntN(len(odd))])
	}
	return r
}

// describe spells out every field, and unlike == finds NaN equal to NaN.
func describe(r *record.Record, mark Mark) string { return fmt.Sprintf("%+v %v", *r, mark) }

func describeChunk(stored []byte) (described []string, err error) {
	err = new(unpacker).unpack(stored, func(r *record.Record, mark Mark) {
		described = append(described, describe(r, mark))
	})
	return described, err
}

func TestChunkKeepsEveryField(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var c chunk
	var want []string
	for range 2000 {
		r, mark := randomRecord(rng), Mark{record.Label(rng.IntN(3)), rng.Uint32() * rng.Uint32N(2)}
		c.append(&r, mark)
		want = append(want, describe(&r, mark))
	}
	if got, err := describeChunk(c.pack()); err != nil || !slices.Equal(got, want) {
		t.Fatalf("read back %d of %d records, or not as written: %v", len(got), len(want), err)
	}
}

func TestVersion1ChunkOpens(t *testing.T) {
	stored, _ := hex.DecodeString("0128b52ffd040041010080a8d6b90780cee4cd020e000201000004001004c000020104c0000202000000030a010000000154f49a1383")
	got, err := describeChunk(stored)
	if want := []string{describe(poll(7, 42), normal)}; err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %v, %v; want %v", got, err, want)
	}
}

func TestDamagedChunkIsRefused(t *testing.T) {
	var c chunk
	c.append(poll(1, 2), normal)
	flipped, newer := c.pack(), c.pack()
	flipped[len(flipped)/2] ^= 1
	newer[0]++
	for _, stored := range [][]byte{nil, flipped, newer, c.pack()[:20]} {
		if _, err := describeChunk(stored); err == nil {
			t.Errorf("accepted %x", stored)
		}
	}
}

// FuzzChunk checks that whatever decodes comes back the same when stored again.
func FuzzChunk(f *testing.F) {
	var seed chunk
	r := randomRecord(rand.New(rand.NewPCG(3, 4)))
	seed.append(&r, Mark{record.Attack, 7})
	f.Add(seed.data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var again chunk
		var want []string
		_ = new(unpacker).unpack((&chunk{data: data}).pack(), func(r *record.Record, mark Mark) {
			r.Op.Write.Table, r.Op.Read.Table, r.Op.Protocol = 0, 0, 0 // unknown ones have no name to print
			again.append(r, mark)
			want = append(want, describe(r, mark))
		})
		if got, err := describeChunk(again.pack()); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

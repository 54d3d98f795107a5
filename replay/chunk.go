package replay

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"icsdqn/record"
)

// chunkVersion is the first byte of a stored chunk. See docs/formats.md.
const chunkVersion = 1

// maxChunkBytes bounds what a damaged chunk can make a reader allocate.
const maxChunkBytes = 16 << 20

const (
	flagReply = 1 << iota
	flagChanges
	flagTagged
)

// wideValue announces a value that follows as a float64. Whole numbers, which
// is nearly all of them, are written doubled and so are never odd.
const wideValue = 1

var errDamagedChunk = errors.New("some recorded traffic is damaged")

// Polling repeats itself, so the layout is plain and compression does the rest.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(2*chunkBytes)) // the options are valid
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxChunkBytes)) // the options are valid
		return d
	})
)

// A chunk is a run of encoded Records, the unit that is stored. Two chunks
// are contiguous exactly if their numbers are adjacent.
type chunk struct {
	number  uint64
	records int
	contents
	data []byte
	last counters
}

// contents is what a reader can know of a chunk without unpacking it.
type contents struct {
	earliest, latest int64 // Unix seconds
	flagged          bool
}

func (c *contents) include(other contents) {
	c.earliest, c.latest = min(c.earliest, other.earliest), max(c.latest, other.latest)
	c.flagged = c.flagged || other.flagged
}

// A Mark is what is stored beside a Record.
type Mark struct {
	Label record.Label
	// Tag stands for the alert's group, and is 0 if there was no alert.
	Tag uint32
}

// counters are the fields that are stored as a step from the previous Record.
type counters struct{ second, exchange, frame int64 }

func (c *chunk) append(r *record.Record, mark Mark) {
	var flags byte
	if r.Reply {
		flags |= flagReply
	}
	if r.Op.Changes {
		flags |= flagChanges
	}
	if mark.Tag != 0 {
		flags |= flagTagged
	}
	now := counters{r.Time.Unix(), int64(r.Exchange), int64(r.Origin.Frame)}
	if own := (contents{now.second, now.second, mark.Tag != 0}); c.records == 0 {
		c.contents = own
	} else {
		c.include(own)
	}
	b := binary.AppendVarint(c.data, now.second-c.last.second)
	b = binary.AppendUvarint(b, uint64(r.Time.Nanosecond()))
	b = binary.AppendVarint(b, now.exchange-c.last.exchange)
	b = binary.AppendVarint(b, now.frame-c.last.frame)
	b = append(b, flags, byte(mark.Label), r.Exception, byte(r.Faults), r.Device.Unit, byte(r.Op.Protocol), r.Op.Function)
	if mark.Tag != 0 {
		b = binary.AppendUvarint(b, uint64(mark.Tag))
	}
	b = appendAddr(appendAddr(b, r.Client), r.Device.Addr)
	b = binary.AppendUvarint(b, uint64(r.Origin.ClientPort))
	b = binary.AppendUvarint(b, uint64(r.Origin.DevicePort))
	b = binary.AppendUvarint(b, uint64(r.Op.Sub))
	b = appendSpan(appendSpan(b, r.Op.Write), r.Op.Read)
	b = binary.AppendUvarint(b, uint64(len(r.Values)))
	for _, v := range r.Values {
		if whole := uint32(v); math.Float64bits(float64(whole)) == math.Float64bits(v) {
			b = binary.AppendUvarint(b, uint64(whole)<<1)
		} else {
			b = binary.LittleEndian.AppendUint64(append(b, wideValue), math.Float64bits(v))
		}
	}
	c.data, c.last = b, now
	c.records++
}

func appendAddr(b []byte, addr netip.Addr) []byte {
	start := len(b)
	b, _ = addr.AppendBinary(append(b, 0)) // never fails
	b[start] = byte(len(b) - start - 1)
	return b
}

func appendSpan(b []byte, s record.Span) []byte {
	b = binary.AppendUvarint(append(b, byte(s.Table)), uint64(s.Start))
	return binary.AppendUvarint(b, uint64(s.Count))
}

// pack returns the chunk as it is stored.
func (c *chunk) pack() []byte {
	return compressor().EncodeAll(c.data, []byte{chunkVersion})
}

// An unpacker reads stored chunks, reusing its memory from one to the next.
type unpacker struct {
	data   []byte
	record record.Record
}

// unpack calls yield with each Record of a stored chunk.
func (u *unpacker) unpack(stored []byte, yield func(*record.Record, Mark)) (err error) {
	if len(stored) == 0 {
		return errDamagedChunk
	}
	if stored[0] > chunkVersion {
		return fmt.Errorf("traffic was recorded in format %d by a newer icsdqn", stored[0])
	}
	if u.data, err = decompressor().DecodeAll(stored[1:], u.data[:0]); err != nil {
		return errDamagedChunk
	}
	return decode(u.data, &u.record, yield)
}

func decode(data []byte, r *record.Record, yield func(*record.Record, Mark)) error {
	for in := (cursor{rest: data}); len(in.rest) > 0; {
		mark := in.record(r)
		if in.damaged {
			return errDamagedChunk
		}
		yield(r, mark)
	}
	return nil
}

// Encode returns a window in the pool's layout, for a file that has its own
// version and checksum.
func Encode(w record.Window) []byte {
	var c chunk
	for i := range w.Records {
		c.append(&w.Records[i], Mark{Label: w.Labels[i]})
	}
	return c.data
}

// Decode reads what Encode returned.
func Decode(data []byte) (w record.Window, err error) {
	err = decode(data, new(record.Record), func(r *record.Record, mark Mark) { w.Append(r, mark.Label) })
	return w, err
}

// A cursor reads what chunk.append wrote. Past the end it reads zeros and
// sets damaged.
type cursor struct {
	rest    []byte
	last    counters
	damaged bool
}

func (c *cursor) record(r *record.Record) Mark {
	c.last.second += c.varint()
	r.Time = time.Unix(c.last.second, int64(c.uvarint())).UTC()
	c.last.exchange += c.varint()
	c.last.frame += c.varint()
	r.Exchange, r.Origin.Frame = uint64(c.last.exchange), uint64(c.last.frame)

	b := c.bytes(7)
	r.Reply, r.Op.Changes = b[0]&flagReply != 0, b[0]&flagChanges != 0
	mark := Mark{Label: record.Label(b[1])}
	r.Exception, r.Faults, r.Device.Unit = b[2], record.Faults(b[3]), b[4]
	r.Op.Protocol, r.Op.Function = record.Protocol(b[5]), b[6]
	if b[0]&flagTagged != 0 {
		mark.Tag = uint32(c.uvarint())
	}

	r.Client, r.Device.Addr = c.addr(), c.addr()
	r.Origin.ClientPort, r.Origin.DevicePort = uint16(c.uvarint()), uint16(c.uvarint())
	r.Op.Sub = uint32(c.uvarint())
	r.Op.Write, r.Op.Read = c.span(), c.span()
	r.Values = r.Values[:0]
	for n := c.uvarint(); n > 0 && !c.damaged; n-- {
		if v := c.uvarint(); v == wideValue {
			r.Values = append(r.Values, math.Float64frombits(binary.LittleEndian.Uint64(c.bytes(8))))
		} else {
			r.Values = append(r.Values, float64(v>>1))
		}
	}
	return mark
}

func (c *cursor) addr() (addr netip.Addr) {
	if addr.UnmarshalBinary(c.bytes(int(c.bytes(1)[0]))) != nil {
		c.damaged = true
	}
	return addr
}

func (c *cursor) span() record.Span {
	return record.Span{Table: record.Table(c.bytes(1)[0]), Start: uint32(c.uvarint()), Count: uint32(c.uvarint())}
}

func (c *cursor) bytes(n int) []byte {
	if n > len(c.rest) {
		c.damaged = true
		return make([]byte, n)
	}
	b := c.rest[:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) uvarint() uint64 {
	v, n := binary.Uvarint(c.rest)
	c.skip(n)
	return v
}

func (c *cursor) varint() int64 {
	v, n := binary.Varint(c.rest)
	c.skip(n)
	return v
}

func (c *cursor) skip(n int) {
	if n <= 0 {
		c.damaged = true
		return
	}
	c.rest = c.rest[n:]
}

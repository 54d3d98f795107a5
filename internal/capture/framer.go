package capture

import (
	"iter"

	"icsdqn/modbus"
	"icsdqn/record"
)

// A framer cuts one direction's bytes into Modbus frames. Modbus/TCP marks no
// boundaries, so where bytes are missing it has to search for the next one.
type framer struct {
	aligned bool   // rest starts at a boundary
	rest    []byte // bytes that have made no frame yet
}

// maxKeptBuffer keeps one huge segment from costing a connection memory for good.
const maxKeptBuffer = 2 << 10

// restart forgets the bytes so far.
func (f *framer) restart(aligned bool) { f.aligned, f.rest = aligned, f.rest[:0] }

// feed emits the frames that data completes, and reports whether it met bytes
// that are not Modbus where a frame should start.
func (f *framer) feed(data []byte, requests bool, emit func(modbus.Frame)) (foreign bool) {
	fresh := len(f.rest) // where data starts
	if fresh > 0 {
		f.rest = append(f.rest, data...)
		data = f.rest
	}
	for {
		if !f.aligned {
			start := findBoundary(data, fresh, requests)
			if start < 0 {
				data = data[max(0, len(data)-modbus.MaxFrameSize):]
				break
			}
			f.aligned, data, fresh = true, data[start:], fresh-start
		}
		frame, err := modbus.NextFrame(data)
		if err != nil {
			f.aligned, foreign = false, true
			continue
		}
		if frame == nil {
			break
		}
		emit(frame)
		data, fresh = data[len(frame):], fresh-len(frame)
	}
	if cap(f.rest) > maxKeptBuffer {
		f.rest = nil
	}
	f.rest = append(f.rest[:0], data...)
	return foreign
}

// findBoundary returns where the first frame in data starts, or -1. Register
// values can look like a header, so only frames may follow it, and it must be
// well formed, or else fill data, or the segment at fresh, to the last byte.
func findBoundary(data []byte, fresh int, requests bool) int {
	var scratch record.Record
	for start := range data {
		frame, _ := modbus.NextFrame(data[start:])
		if frame == nil {
			continue
		}
		exact, ok := framed(data[start:min(len(data), start+maxSampleSize)])
		if ok && (exact && (start == 0 || start == fresh) || wellFormed(&scratch, frame, requests)) {
			return start
		}
	}
	return -1
}

// framed reports whether data could be the start of a Modbus stream, and
// whether it ends exactly where a frame does.
func framed(data []byte) (exact, ok bool) {
	for {
		frame, err := modbus.NextFrame(data)
		if frame == nil {
			return len(data) == 0, err == nil
		}
		data = data[len(frame):]
	}
}

// frames yields the whole frames that data starts with.
func frames(data []byte) iter.Seq[modbus.Frame] {
	return func(yield func(modbus.Frame) bool) {
		for rest := data; ; {
			frame, _ := modbus.NextFrame(rest)
			if frame == nil || !yield(frame) {
				return
			}
			rest = rest[len(frame):]
		}
	}
}

// wellFormed reports whether f, taken alone, is a faultless request or reply
// of a public function.
func wellFormed(scratch *record.Record, f modbus.Frame, request bool) bool {
	if request {
		modbus.DecodeRequest(scratch, f.PDU())
	} else {
		modbus.DecodeUnpaired(scratch, f.PDU())
	}
	return modbus.IsPublic(f.Function()) && scratch.Faults&record.Malformed == 0
}

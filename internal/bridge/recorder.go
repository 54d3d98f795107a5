package bridge

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

const (
	// recordedFrames is two seconds of a bus with one frame a millisecond.
	recordedFrames = 4096
	recordedBytes  = 1518
)

// A Recorder is an Inspector that keeps the latest frames as they arrived,
// before another Inspector may rewrite them.
type Recorder struct {
	next Inspector

	mu    sync.Mutex // held for one frame at a time, so a reader holds up no other
	count int
	ring  [recordedFrames]recorded
}

type recorded struct {
	at     time.Time
	length int
	data   [recordedBytes]byte
}

// NewRecorder returns a Recorder in front of next.
func NewRecorder(next Inspector) *Recorder { return &Recorder{next: next} }

func (r *Recorder) Outgoing(at time.Time, frame []byte) {
	r.keep(at, frame)
	r.next.Outgoing(at, frame)
}

func (r *Recorder) Returning(at time.Time, frame []byte, send func()) {
	r.keep(at, frame)
	r.next.Returning(at, frame, send)
}

func (r *Recorder) keep(at time.Time, frame []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slot := &r.ring[r.count%recordedFrames]
	slot.at, slot.length = at, len(frame)
	copy(slot.data[:], frame)
	r.count++
}

// Pcap returns a file of up to so many frames either side of a time, or nil if
// that time is no longer kept.
func (r *Recorder) Pcap(at time.Time, either int) ([]byte, error) {
	kept := make([]recorded, 0, recordedFrames)
	r.mu.Lock()
	for i, end := max(r.count-recordedFrames, 0), r.count; i < end; i++ {
		frame, overwritten := r.ring[i%recordedFrames], r.count > i+recordedFrames
		r.mu.Unlock()
		if !overwritten {
			kept = append(kept, frame)
		}
		r.mu.Lock()
	}
	r.mu.Unlock()
	middle, found := slices.BinarySearchFunc(kept, at, func(f recorded, at time.Time) int { return f.at.Compare(at) })
	if middle == 0 && !found {
		return nil, nil
	}
	var file bytes.Buffer
	w := pcapgo.NewWriterNanos(&file)
	err := w.WriteFileHeader(recordedBytes, layers.LinkTypeEthernet)
	for _, f := range kept[max(middle-either, 0):min(middle+either, len(kept))] {
		if data := f.data[:min(f.length, recordedBytes)]; err == nil {
			err = w.WritePacket(gopacket.CaptureInfo{Timestamp: f.at, CaptureLength: len(data), Length: f.length}, data)
		}
	}
	return file.Bytes(), err
}

package bridge

import (
	"bytes"
	"testing"
	"time"

	"github.com/gopacket/gopacket/pcapgo"
)

// eraser rewrites every frame.
type eraser struct{}

func (eraser) Outgoing(_ time.Time, frame []byte) { clear(frame) }

func (eraser) Returning(_ time.Time, frame []byte, send func()) { clear(frame); send() }

func TestRecorderKeepsFramesAsTheyArrived(t *testing.T) {
	r := NewRecorder(eraser{})
	link := Link{r, func(at time.Time, frame []byte) { copy(frame, []byte{'s', byte(at.Unix())}) }}
	for second := range int64(recordedFrames) {
		_ = link.Exchange(time.Unix(second, 0), []byte{'m', byte(second)})
	}
	if pcap, err := r.Pcap(time.Unix(1, 0), 2); pcap != nil || err != nil {
		t.Errorf("a time that is forgotten gave %x, %v", pcap, err)
	}
	pcap, _ := r.Pcap(time.Unix(recordedFrames-256+'b', 0), 2)
	file, err := pcapgo.NewReader(bytes.NewReader(pcap))
	var frames, frame []byte
	for err == nil {
		frame, _, err = file.ReadPacketData()
		frames = append(frames, frame...)
	}
	if string(frames) != "masambsb" {
		t.Errorf("the frames are %q", frames)
	}
	frame = make([]byte, 2000)
	if allocations := testing.AllocsPerRun(10, func() { r.Outgoing(time.Time{}, frame) }); allocations > 0 {
		t.Errorf("a frame takes %v allocations", allocations)
	}
}

package guard_test

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/pcapgo"

	"icsdqn/ethercat"
	"icsdqn/internal/guard"
	"icsdqn/internal/input"
	"icsdqn/internal/learner"
	"icsdqn/internal/rig"
	"icsdqn/internal/testenv"
	"icsdqn/policy"
	"icsdqn/record"
)

// A captured frame is one of a real master, or the answer to it.
type captured struct {
	at                time.Time
	data              []byte
	returning, cyclic bool
}

func readCapture(b *bench, path string) (frames []captured) {
	f, err := input.Open(path)
	b.must(err)
	defer f.Close()
	var packets gopacket.PacketDataSource
	if magic, _ := f.Peek(1); magic[0] == 0x0A {
		packets, err = pcapgo.NewNgReader(f, pcapgo.DefaultNgReaderOptions)
	} else {
		packets, err = pcapgo.NewReader(f)
	}
	b.must(err)
	var compass ethercat.Compass
	var frame ethercat.Frame
	for {
		data, info, err := packets.ReadPacketData()
		if errors.Is(err, io.EOF) {
			return frames
		}
		if b.must(err); frame.Parse(data) {
			cyclic := slices.ContainsFunc(frame.Datagrams, func(d ethercat.Datagram) bool { return d.Command().Logical() })
			frames = append(frames, captured{info.Timestamp, data, compass.Returning(data[6], &frame), cyclic})
		}
	}
}

func decode(decoder *ethercat.Decoder, frames []captured, take func(*record.Record)) {
	var frame ethercat.Frame
	for _, f := range frames {
		way := decoder.Outgoing
		if frame.Parse(f.data); f.returning {
			way = decoder.Returning
		}
		for _, d := range frame.Datagrams {
			for _, r := range way(f.at, d) {
				take(&r)
			}
		}
	}
}

// learn returns a model of some frames, or nil if they hold no start-up with
// process data after it.
func learn(b *bench, frames []captured, settings learner.Settings) *policy.Model {
	var w record.Window
	decoder := ethercat.NewLearningDecoder(nil)
	decode(decoder, frames, func(r *record.Record) { w.Append(r, record.Normal) })
	if settings.Motion.Image = decoder.Image(); decoder.Image() == nil || !slices.ContainsFunc(frames, isCyclic) {
		return nil
	}
	result, err := learner.Train(b.Context(), []record.Window{w}, settings, nil)
	b.must(err)
	return result.Model
}

func isCyclic(f captured) bool { return f.cyclic }

// travelling is the command whose motion does not repeat: it makes one long
// move, and ends nearly three times as far out as in the first half.
var travelling = map[string]string{"cia402/kickcat-7drives-csp.pcap.gz": "drive 3 target position", "cia402/soem-7drives-csp.pcap.gz": "drive 3 target position"}

func TestSecondHalfOfACaptureRaisesNoAlertWhereMotionRepeats(t *testing.T) {
	testenv.Long(t)
	for _, name := range []string{
		"cia402/kickcat-1drive-csp.pcap.gz", "cia402/kickcat-7drives-csp.pcap.gz", "cia402/soem-7drives-csp.pcap.gz",
		"ethercat/ethercrab-replay-dc.pcapng", "ethercat/ethercrab-replay-ek1100-el2828-el2889.pcapng",
	} {
		t.Run(name, func(t *testing.T) {
			b := &bench{T: t}
			frames := readCapture(b, testenv.Data(t, name))
			start := slices.IndexFunc(frames, isCyclic)
			model := learn(b, frames[:(start+len(frames))/2], learner.DefaultSettings())
			engine := policy.NewEngine(model, policy.Enforce)
			decode(ethercat.NewDecoder(model.Layout()), frames, func(r *record.Record) {
				if v := engine.Judge(r); v.Alert {
					suspects := slices.Collect(engine.Suspects(r, &v))
					if len(suspects) != 1 || model.Bus.Image.Name(r.Span().Table, suspects[0]) != travelling[name] {
						t.Fatalf("%s, with suspects %v", v.Reason(r), suspects)
					}
				}
			})
		})
	}
}

// These masters have other mappings than the simulated one, and one of them
// shares addresses between outputs and inputs.
func TestJumpInARealMastersFramesIsHeld(t *testing.T) {
	testenv.Long(t)
	for _, name := range []string{"cia402/kickcat-1drive-csp.pcap.gz", "cia402/soem-7drives-csp.pcap.gz"} {
		t.Run(name, func(t *testing.T) {
			b := &bench{Rig: rig.New(1, cycle), T: t}
			frames := readCapture(b, testenv.Data(t, name))
			model := learn(b, frames, learner.DefaultSettings().Frugal())
			b.must(b.Guard.Judge(model, policy.Enforce, guard.Options{}, nil))
			image := model.Bus.Image
			bit, _ := image.Points[image.Drives[0].Target].Logical()
			var frame ethercat.Frame
			var last, step int32
			attack := len(frames) * 2 / 3
			for i, f := range frames[:attack+2000] {
				if f.returning {
					b.Guard.Returning(f.at, f.data, func() {})
					continue
				}
				frame.Parse(f.data)
				n := slices.IndexFunc(frame.Datagrams, func(d ethercat.Datagram) bool { return d.Command().Logical() && d.Command().Writes() })
				if n < 0 {
					b.Guard.Outgoing(f.at, f.data)
					continue
				}
				target := frame.Datagrams[n].Data()[bit/8:]
				if i >= attack {
					binary.LittleEndian.PutUint32(target, binary.LittleEndian.Uint32(target)+5000)
				}
				b.Guard.Outgoing(f.at, f.data)
				now, before := int32(binary.LittleEndian.Uint32(target)), step
				if step, last = now-last, now; i >= attack && max(step-before, before-step) > 3 {
					t.Fatalf("in frame %d the target moves by %d, after %d", i+1, step, before)
				}
			}
			if b.blockedBy(policy.DQN, "drive 0 target position"); !b.held() || step != 0 {
				t.Errorf("held is %v, and the target moves by %d", b.held(), step)
			}
		})
	}
}

package ethercat_test

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"icsdqn/ethercat"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/record"
)

// A bus is a simulated cell that a Decoder listens to.
type bus struct {
	*sim.Cell
	*ethercat.Decoder
	frame    ethercat.Frame
	remarked []string  // the acyclic operations that were not routine
	commands []float64 // the last to the drives
}

func listen(decoder *ethercat.Decoder) *bus {
	b := &bus{Cell: sim.NewCell(1, time.Millisecond), Decoder: decoder}
	b.Exchange = func(at time.Time, frame []byte) error {
		b.decode(at, frame, b.Outgoing)
		b.Process(at, frame)
		b.decode(at, frame, b.Returning)
		return nil
	}
	return b
}

func (b *bus) decode(at time.Time, frame []byte, way func(time.Time, ethercat.Datagram) []record.Record) {
	b.frame.Parse(frame)
	for _, d := range b.frame.Datagrams {
		for _, r := range way(at, d) {
			if r.Op.Write.Table == record.DriveCommands {
				b.commands = append(b.commands[:0], r.Values...)
			} else if !ethercat.Cyclic(r.Op) && !ethercat.Routine(r.Op) {
				b.remarked = append(b.remarked, ethercat.Describe(r.Op))
			}
		}
	}
}

var must = testenv.Must

func learned(t rapid.TB) *ethercat.Layout {
	b := listen(ethercat.NewLearningDecoder(nil))
	must(t, b.PowerUp())
	return b.Image().Layout
}

// Whatever a master maps, unaligned and padded, the decoder reads what it sends.
func TestAnyMappingIsLearnedFromTheStartUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := listen(ethercat.NewLearningDecoder(nil))
		b.Slaves, b.Mappings = b.Slaves[:3], b.Mappings[:3]
		points := 0
		for slave := range b.Mappings {
			m := &b.Mappings[slave]
			for n, bits := range rapid.SliceOfN(rapid.Uint8Range(1, 32), 0, 6).Draw(t, "sizes") {
				m.Outputs = append(m.Outputs, ethercat.Entry{Object: ethercat.NewObject(0x2000+uint16(n), 0), Bits: bits})
			}
			m.Outputs = rapid.Permutation(m.Outputs).Draw(t, "order")
			points += len(m.Outputs) - 1 + len(m.Inputs) // one is padding
		}
		must(t, b.Start())
		image := b.Image()
		if len(image.Points) != points || len(image.Drives) != 3 || len(b.remarked) > 0 {
			t.Fatalf("%d points of %d, %d drives, and %q", len(image.Points), points, len(image.Drives), b.remarked)
		}
		for _, p := range image.Points {
			b.Set(p.Slave, p.Object, rapid.Uint32().Draw(t, "value"))
		}
		must(t, b.Step())
		for i, p := range image.Points {
			if raw, _ := b.Raw(i); raw != b.Get(p.Slave, p.Object) {
				t.Fatalf("%s is %d, and the master has %d", &p, raw, b.Get(p.Slave, p.Object))
			}
		}
	})
}

func TestFSoEHoldsNoPoints(t *testing.T) {
	layout := learned(t)
	image := ethercat.NewImage(layout, layout)
	if _, err := image.Output(sim.Terminal, sim.SafeData); err == nil {
		t.Error("safety data is a point")
	}
	_, err := image.Output(sim.Terminal, sim.Valve)
	must(t, err)
}

func TestStartUpsAreComparedWithTheLayout(t *testing.T) {
	layout := learned(t)
	for want, change := range map[string]func(*bus){
		"":                                 func(*bus) {},
		"slave 4 is another device":        func(b *bus) { b.Slaves[4].Product++ },
		"the number of slaves has changed": func(b *bus) { b.AddDrives(1) },
		"the PDOs of slave 1 are mapped differently": func(b *bus) { slices.Reverse(b.Mappings[1].Inputs) },
		"the process data of slave 2 is at another address": func(b *bus) {
			outputs := b.Mappings[2].Outputs
			outputs[1], outputs[2] = outputs[2], outputs[1] // the padding
		},
	} {
		b := listen(ethercat.NewDecoder(layout))
		must(t, b.PowerUp())
		change(b)
		must(t, b.Start())
		if want == "" {
			if len(b.remarked) > 0 || !reflect.DeepEqual(b.Image().Layout, layout) {
				t.Errorf("a restart gave %q", b.remarked)
			}
			continue
		}
		if !slices.Equal(b.remarked, []string{"request for OP, but " + want}) || b.Trusted(0) {
			t.Errorf("got %q, want %s", b.remarked, want)
		}

		// Learning takes the bus as it is, and leaves nothing to approve.
		b.remarked = nil
		b.Learn()
		must(t, b.Request(ethercat.Op))
		if _, err := b.Proposal(); err == nil || len(b.remarked) > 0 || reflect.DeepEqual(b.Image().Layout, layout) {
			t.Errorf("%s: learning gave %q", want, b.remarked)
		}
	}
}

func TestTargetsCarryOnWhereTheyWrap(t *testing.T) {
	b := listen(ethercat.NewLearningDecoder(nil))
	b.Slaves[0].Drive.Position = math.MaxInt32 - 5
	must(t, b.PowerUp())
	b.Set(0, ethercat.NewObject(ethercat.PositionOffset, 0), 20)
	must(t, b.Step())
	image := b.Image()
	slot := image.Points[image.Drives[0].Target].Slot
	if got := b.commands[slot]; got != math.MaxInt32+15 {
		t.Errorf("the target is %.0f", got)
	}
	b.SetAll(ethercat.Controlword, 0x06)
	if must(t, b.Step()); !math.IsNaN(b.commands[slot]) {
		t.Error("a disabled drive has a command")
	}
}

// A script is datagrams in a form that chance can find its way into.
func play(t rapid.TB, layout *ethercat.Layout, script []byte) {
	registers := []int{0, ethercat.RegStation, ethercat.RegControl, ethercat.RegEEPROMControl, ethercat.RegEEPROMData,
		ethercat.RegFMMUs, ethercat.RegSyncManagers, ethercat.RegSyncManagers + 16, 0x1000, 0x1080, sim.OutputsStart, 0xFFFF}
	for _, decoder := range []*ethercat.Decoder{ethercat.NewDecoder(layout), ethercat.NewLearningDecoder(layout), ethercat.NewLearningDecoder(nil), ethercat.NewDecoder(nil)} {
		b := listen(decoder)
		for rest := script; len(rest) >= 5; {
			c, slave, data := ethercat.Command(rest[0]%16), uint16(rest[1]%10), rest[5:min(5+int(rest[4]%32), len(rest))]
			address := ethercat.Physical(sim.Station(int(slave)), registers[int(rest[2])%len(registers)])
			if c.Logical() {
				address = uint32(rest[2])
			} else if c.Positional() {
				address = address&^0xFFFF | uint32(-slave)
			}
			frame := b.Frame(c, address, data)
			b.Now = b.Now.Add(time.Duration(rest[0]) * time.Millisecond)
			b.decode(b.Now, frame, b.Outgoing)
			b.frame.Datagrams[0].SetWorkingCounter(uint16(rest[3] % 12))
			b.decode(b.Now, frame, b.Returning)
			if proposal, err := b.Proposal(); err == nil && rest[3] > 200 {
				b.Approve(proposal)
			}
			rest = rest[5+len(data):]
		}
		if image := decoder.Image(); image != nil {
			must(t, image.Layout.Check())
		}
	}
}

func TestAnyDatagramsLeaveASoundLayout(t *testing.T) {
	layout := learned(t)
	rapid.Check(t, func(t *rapid.T) { play(t, layout, rapid.SliceOfN(rapid.Byte(), 200, 600).Draw(t, "script")) })
}

func FuzzDecoder(f *testing.F) {
	layout := learned(f)
	f.Add([]byte{7, 0, 0, 8, 1, 0, 8, 0, 2, 8, 1, 1, 5, 1, 5, 1, 13, 0, 0, 0, 0, 4, 0, 0, 7, 0, 0x11, 0, 2, 1, 8, 0, 2, 8, 1, 8, 12, 0, 0, 3, 2, 15, 0})
	f.Fuzz(func(t *testing.T, script []byte) { play(t, layout, script) })
}

func TestDeclaredLayoutMatchesItsStartUp(t *testing.T) {
	layout, err := ethercat.Declare([]ethercat.Declared{{
		Outputs: ethercat.DeclaredData{Entries: []string{"6040/16", "6060/8", "pad/8", "607A/32", "60B0/32", "60FF/32", "6071/16"}},
		Inputs:  ethercat.DeclaredData{Address: 27, Entries: []string{"6041/16", "6064/32"}},
	}, {
		Outputs: ethercat.DeclaredData{Address: 18, Entries: []string{"7000:01/16", "7010:01/1", "7010:02/1", "pad/6", "fsoe/48"}},
		Inputs:  ethercat.DeclaredData{Address: 33, Entries: []string{"6000:01/8"}},
	}})
	must(t, err)
	b := listen(ethercat.NewDecoder(layout))
	b.Slaves, b.Mappings = b.Slaves[sim.Terminal-1:], b.Mappings[sim.Terminal-1:]
	if must(t, b.Start()); len(b.remarked) > 0 || !b.Trusted(0) {
		t.Errorf("the start-up gave %q", b.remarked)
	}
}

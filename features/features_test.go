package features

import (
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"icsdqn/internal/testenv"
	"icsdqn/record"
)

var (
	master = netip.MustParseAddr("192.0.2.1")
	plc    = record.Device{Addr: netip.MustParseAddr("192.0.2.2"), Unit: 1}
	epoch  = time.Unix(1e9, 0)
)

// message returns the i-th of a series of writes, or of readings, a second apart.
func message(i int, written bool, start uint32, words ...float64) *record.Record {
	r := &record.Record{Time: epoch.Add(time.Duration(i) * time.Second), Client: master, Device: plc, Values: words}
	span := record.Span{Table: record.HoldingRegisters, Start: start, Count: uint32(len(words))}
	if written {
		r.Op = record.Operation{Function: 16, Changes: true, Write: span}
	} else {
		r.Op, r.Reply = record.Operation{Function: 3, Read: span}, true
	}
	return r
}

// baseline returns n messages, with a request before each reading.
func baseline(n int, written bool, words func(i int) []float64) []record.Window {
	var w record.Window
	for i := range n {
		r := message(i, written, 0, words(i)...)
		if r.Reply {
			request := *r
			request.Reply, request.Values = false, nil
			w.Append(&request, record.Normal)
		}
		w.Append(r, record.Normal)
	}
	return []record.Window{w}
}

func learn(tb testing.TB, windows []record.Window, declarations ...Declaration) *Profile {
	tb.Helper()
	options := DefaultOptions()
	options.Map = declarations
	layout, err := Survey(windows, options)
	if err != nil {
		tb.Fatal(err)
	}
	return layout.Learn(windows)
}

func encode(e Encoding, v float64) []float64 {
	words := make([]float64, e.Type.Words())
	e.write(record.Span{Start: e.Address, Count: e.Type.Words()}, words, v)
	return words
}

func TestRegistersAreTypedFromTraffic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	wave := func(i int) float64 { return math.Sin(float64(i)/40) + random.Float64()/20 }
	for _, swapped := range []bool{false, true} {
		points := []struct {
			Type
			Kind
			value func(i int) float64
		}{
			{Uint16, Constant, func(int) float64 { return 7 }},
			{Float32, Analog, func(i int) float64 { return 20 + 15*wave(i) }},
			{Float32, Analog, func(i int) float64 { return 3 * wave(i) }},
			{Uint16, Enum, func(i int) float64 { return float64(i / 50 % 3) }},
			{Uint16, Analog, func(i int) float64 { return 17000 + 900*wave(i) }}, // like a float's high word
			{Uint16, Analog, func(i int) float64 { return 500 + 90*wave(i) }},
			{Int16, Analog, func(i int) float64 { return 50 * wave(i) }},
			{Uint16, Counter, func(i int) float64 { return float64(65000 + 90*i) }},
			{Uint16, Constant, func(int) float64 { return 0 }},
			{Uint32, Counter, func(i int) float64 { return float64(1e6 + 777*i) }},
			{Int32, Analog, func(i int) float64 { return 4e5 * wave(i) }},
			{Uint16, Constant, func(int) float64 { return 1 }},
			{Float32, Analog, func(i int) float64 { return float64(10 + i/20%7) }}, // low word always 0
			{Uint16, Constant, func(int) float64 { return 1 }},
		}
		var want []Encoding
		address := uint32(0)
		for _, p := range points {
			want = append(want, Encoding{Address: address, Type: p.Type, Swapped: swapped && p.Words() == 2})
			address += p.Words()
		}
		profile := learn(t, baseline(1000, false, func(i int) (words []float64) {
			for j, p := range points {
				words = append(words, encode(want[j], p.value(i))...)
			}
			return words
		}))
		got := profile.Blocks[0].Points
		if len(got) != len(want) {
			t.Fatalf("swapped %v:\n%s", swapped, profile.Listing())
		}
		for i, p := range got {
			if p.Encoding != want[i] || p.Kind != points[i].Kind {
				t.Errorf("got %+v %s, want %+v %s", p.Encoding, p.Kind, want[i], points[i].Kind)
			}
		}
	}
}

func TestValuesSurviveTheirEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := Encoding{Type: rapid.SampledFrom([]Type{Uint16, Int16, Uint32, Int32, Float32}).Draw(t, "type"), Swapped: rapid.Bool().Draw(t, "swapped")}
		span := record.Span{Count: e.Type.Words()}
		words := []float64{float64(rapid.Uint16().Draw(t, "a")), float64(rapid.Uint16().Draw(t, "b"))}[:span.Count]
		if v := e.read(span, words, 0); !math.IsNaN(v) && !slices.Equal(encode(e, v), words) {
			t.Fatalf("%v is %v, which is %v", words, v, encode(e, v))
		}
	})
}

func TestGridIsFoundThroughRounding(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var counts, noise []float64
	for i := 40; i < 3000; i += 1 + random.IntN(4) {
		counts = append(counts, math.Round(float64(i)/83*1e4)/1e4)
		noise = append(noise, float64(i)+random.Float64())
	}
	g := findGrid(counts)
	if math.Abs(g.Pitch*83-1) > 1e-5 || g.off(5000.0/83) || !g.off(100.5/83) {
		t.Errorf("got %+v, want a pitch of 1/83", g)
	}
	if g := findGrid(noise); g.Pitch != 0 {
		t.Errorf("found %+v in noise", g)
	}
}

func setpoints(i int) []float64 {
	return append(encode(Encoding{Type: Float32}, 10+float64(i/10*7%50)/10), float64(i/30%2), 0)
}

func TestRulesOnWrites(t *testing.T) {
	profile := learn(t, baseline(1000, true, setpoints))
	change := func(r *record.Record, edit func(*record.Record)) *record.Record { edit(r); return r }
	normal := func() *record.Record { return message(0, true, 0, setpoints(0)...) }
	for name, c := range map[string]struct {
		r    *record.Record
		want Cause
	}{
		"as learned":         {normal(), NoCause},
		"part of a span":     {message(0, true, 2, 1), NoCause},
		"far out":            {message(0, true, 0, encode(Encoding{Type: Float32}, 49)...), OutOfLimits},
		"not a number":       {message(0, true, 0, 0x7fc0, 0), OutOfLimits},
		"half of a float":    {message(0, true, 0, 0x4400), OutOfLimits},
		"a constant changed": {message(0, true, 3, 1), OutOfLimits},
		"one register more":  {message(0, true, 2, 0, 0, 0), UnknownOperation},
		"another function":   {change(normal(), func(r *record.Record) { r.Op.Function = 6 }), UnknownOperation},
		"another client":     {change(normal(), func(r *record.Record) { r.Client = r.Client.Prev() }), UnknownClient},
		"another unit":       {change(normal(), func(r *record.Record) { r.Device.Unit++ }), UnknownDevice},
		"bad checksum":       {change(normal(), func(r *record.Record) { r.Faults = record.BadChecksum }), BadChecksum},
		"malformed":          {change(normal(), func(r *record.Record) { r.Faults = record.Malformed }), Malformed},
		"unpaired reply":     {&record.Record{Reply: true, Faults: record.Unpaired}, NoCause},
	} {
		if got := NewTracker(profile).Observe(c.r, new(State)).Cause; got != c.want {
			t.Errorf("%s: cause %d, want %d", name, got, c.want)
		}
	}
}

func TestWrittenLimitsNeverCreep(t *testing.T) {
	tracker := NewTracker(learn(t, baseline(1000, true, setpoints)))
	for i := range 100_000 {
		v := 14 + float64(i)/1e4
		cause := tracker.Observe(message(i, true, 0, encode(Encoding{Type: Float32}, v)...), new(State)).Cause
		if v > 15.2 && cause != OutOfLimits {
			t.Fatalf("%v has cause %d", v, cause)
		}
	}
}

func TestWrittenCounterMustGoOnCounting(t *testing.T) {
	tracker := NewTracker(learn(t, baseline(100, true, func(i int) []float64 { return []float64{float64(i)} })))
	for i := 100; i < 70_000; i++ {
		if cause := tracker.Observe(message(i, true, 0, float64(uint16(i))), new(State)).Cause; cause != NoCause {
			t.Fatalf("heartbeat %d has cause %d", i, cause)
		}
	}
	if cause := tracker.Observe(message(70_000, true, 0, 30_000), new(State)).Cause; cause != OutOfLimits {
		t.Errorf("a leap has cause %d", cause)
	}
}

func TestDeclarationsOutrankTraffic(t *testing.T) {
	limit := 30.0
	tank := Declaration{AnyUnit: true, Table: record.HoldingRegisters, Encoding: Encoding{Type: Int16}, Name: "Level", Unit: "cm", Scale: 0.1, Max: &limit}
	profile := learn(t, baseline(100, true, func(i int) []float64 { return []float64{float64(100 + i%5)} }), tank)
	if f := NewTracker(profile).Observe(message(0, true, 0, 300), new(State)); f.Cause.Certain() {
		t.Errorf("the limit itself has cause %d", f.Cause)
	}
	f := NewTracker(profile).Observe(message(0, true, 0, 301), new(State))
	if got := f.Point.Title() + ": " + f.Point.Format(f.Value) + ", " + f.Point.Expected(f.Value); got != "Level (0): 30.1 cm, upper limit 30 cm" {
		t.Error(got)
	}
}

func TestHistoryIsKeptPerClient(t *testing.T) {
	windows := baseline(1000, true, setpoints)
	intruder := message(1000, true, 0, setpoints(0)...)
	intruder.Client = master.Prev()
	windows[0].Append(intruder, record.Normal)
	profile := learn(t, windows)

	quiet, noisy := NewTracker(profile), NewTracker(profile)
	var want, got State
	for i := range 100 {
		for j := range 50 {
			intruder.Values = setpoints(10 * j)
			noisy.Observe(intruder, &got)
		}
		quiet.Observe(message(i, true, 0, setpoints(i)...), &want)
		if noisy.Observe(message(i, true, 0, setpoints(i)...), &got); got != want {
			t.Fatalf("the intruder changed the master's state %d", i)
		}
	}
}

func TestStatesStayWithinBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 3))
	for _, written := range []bool{false, true} {
		windows := baseline(5000, written, setpoints)
		profile := learn(t, windows)
		profile.Verbatim = true
		check := func(state []float32, _ record.Label, _ string) {
			if i := slices.IndexFunc(state, func(v float32) bool { return !(v >= 0 && v <= 1) }); i >= 0 {
				t.Fatalf("entry %d is %v", i, state[i])
			}
		}
		NewDrillmaster(profile, windows, random, check).Run(20_000)

		tracker, state := NewTracker(profile), new(State)
		odd := []float64{0, 0xffff, 0x8000, 0x7f80, 0xff80, 0x7fc0, 0x7f7f, 1, 0x4120}
		for i := range 20_000 {
			tracker.Observe(message(i-random.IntN(3), written, 0, pick(random, odd), pick(random, odd), pick(random, odd), 0), state)
			check(state[:], record.Normal, "")
		}
	}
}

func TestProfileSurvivesEncoding(t *testing.T) {
	want := learn(t, append(baseline(5000, true, setpoints), baseline(5000, false, setpoints)...))
	data, err := want.MarshalBinary()
	got := new(Profile)
	if err != nil || got.UnmarshalBinary(data) != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzProfile(f *testing.F) {
	seed, _ := learn(f, baseline(500, true, setpoints)).MarshalBinary()
	testenv.AddMutants(f, seed)
	f.Fuzz(func(_ *testing.T, data []byte) {
		if p := new(Profile); p.UnmarshalBinary(data) == nil {
			tracker := NewTracker(p)
			for i := range 40 {
				tracker.Observe(message(i, true, 0, setpoints(5*i)...), new(State))
			}
			p.Listing()
		}
	})
}

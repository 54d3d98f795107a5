package features

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"icsdqn/internal/testenv"
	"icsdqn/record"
)

// The readings of a pump that lifts water from a tank.
const (
	tank = iota
	flow
	pump
	pressure
	weather // tied to nothing
)

// station returns the readings at step i. The pressure has a square and a switched term.
func station(i int, random *rand.Rand) []float64 {
	level, rate, on := 500+200*math.Sin(float64(i)/9), 300+150*math.Sin(float64(i)/5.3), float64(i/13%2)
	head := 2000 + on*level - rate*rate/200 + 3*random.NormFloat64()
	return []float64{math.Round(level), math.Round(rate), on, math.Round(head), math.Round(400 + 50*random.NormFloat64())}
}

const stationBaseline = 4000

func stationProfile(t *testing.T) *Profile {
	random := rand.New(rand.NewPCG(1, 1))
	stored, err := learn(t, baseline(stationBaseline, false, func(i int) []float64 { return station(i, random) })).MarshalBinary()
	profile := new(Profile)
	if err != nil || profile.UnmarshalBinary(stored) != nil {
		t.Fatal("the profile does not survive storage", err)
	}
	return profile
}

// forgeStation adds to one reading for a while, and returns whether each Record broke a relation.
func forgeStation(p *Profile, point int, by float64, from, to, end int) (broken []bool) {
	tracker, random := NewTracker(p), rand.New(rand.NewPCG(2, 2))
	for i := range end {
		var state State
		values := station(stationBaseline+i, random)
		if i >= from && i < to {
			values[point] += by
		}
		tracker.Observe(message(stationBaseline+i, false, 0, values...), &state)
		broken = append(broken, state[brokenCount] > 0)
	}
	return broken
}

func TestAReadingOutOfLineBreaksARelationWhileItLasts(t *testing.T) {
	profile := stationProfile(t)
	broken := forgeStation(profile, pressure, 40, 300, 340, 600) // a fortieth of its range
	if slices.Contains(broken[:300], true) || slices.Contains(broken[302:340], false) || slices.Contains(broken[346:], true) {
		t.Errorf("forged from 300 to 340, and broken at %v", indexes(broken))
	}
	if broken := forgeStation(profile, weather, 40, 300, 340, 600); slices.Contains(broken, true) {
		t.Errorf("a reading that is tied to nothing broke a relation at %v", indexes(broken))
	}
}

func indexes(set []bool) (at []int) {
	for i, v := range set {
		if v {
			at = append(at, i)
		}
	}
	return at
}

func TestARelationThatStaysBrokenFallsSilent(t *testing.T) {
	broken := forgeStation(stationProfile(t), pressure, 40, 100, 5000, 5000)
	if !broken[100+wornOut/2] || slices.Contains(broken[100+4*wornOut:], true) {
		t.Errorf("after a recalibration at 100, %d Records broke a relation", len(indexes(broken)))
	}
}

func TestANormalVerdictDropsTheRelationsThatItBreaks(t *testing.T) {
	profile, random := stationProfile(t), rand.New(rand.NewPCG(3, 3))
	var lesson record.Window
	for i := range 80 {
		values, label := station(stationBaseline+i, random), record.Unlabelled
		if i >= 40 {
			values[pressure], label = values[pressure]+40, record.Normal
		}
		lesson.Append(message(stationBaseline+i, false, 0, values...), label)
	}
	amended, _ := profile.Amend([]record.Window{lesson}, nil)
	if broken := forgeStation(amended, pressure, 40, 300, 340, 400); slices.Contains(broken, true) {
		t.Errorf("what was declared normal breaks a relation at %v", indexes(broken))
	}
	if !slices.Contains(forgeStation(profile, pressure, 40, 300, 340, 400), true) {
		t.Error("the verdict changed the profile that it was applied to")
	}
}

func TestDamagedRelationsAreRefused(t *testing.T) {
	for name, damage := range map[string]func(*Web){
		"address": func(w *Web) { w.Addresses[0] = 99 },
		"term":    func(w *Web) { w.Relations[0].Terms[0].Index = 99 },
		"factor":  func(w *Web) { w.Relations[0].Terms[0].Times = new(99) },
		"limit":   func(w *Web) { w.Relations[0].Limits[1] = 0 },
	} {
		block := &stationProfile(t).Blocks[0]
		if damage(&block.Webs[0]); block.check() == nil {
			t.Errorf("a damaged %s passed", name)
		}
	}
}

func TestRelationsAreBoundedHoweverManyThePoints(t *testing.T) {
	testenv.Long(t)
	const points = 2 * websPerSpan * webPoints
	random := rand.New(rand.NewPCG(1, 1))
	windows := baseline(relationEvidence+100, false, func(i int) (values []float64) {
		for p := range points {
			values = append(values, math.Round(1000+float64(100+p)*math.Sin(float64(i)/5)+5*random.NormFloat64()))
		}
		return values
	})
	for i := range windows[0].Records {
		r := &windows[0].Records[i]
		r.Time = epoch.Add(4 * r.Time.Sub(epoch)) // over an hour in all
	}
	if webs := learn(t, windows).Blocks[0].Webs; len(webs) != websPerSpan || len(webs[0].Addresses) != webPoints {
		t.Errorf("%d points made %d webs", points, len(webs))
	}
}

func TestAWindowHoldsItsOwnSeriesOnly(t *testing.T) {
	windows := baseline(200, true, func(i int) []float64 { return []float64{float64(i % 50)} })
	profile := learn(t, windows)
	profile.Window = 3
	tracker, width := NewTracker(profile), profile.stateWidth()
	var state State
	var states []float32
	for i := range 5 {
		tracker.Observe(&record.Record{Time: epoch, Op: record.Operation{Function: 99}}, &state)
		if stray := tracker.Input(&state); slices.Max(stray[:2*width]) != 0 || stray[2*width+isUnknown] != 1 {
			t.Fatal("an unknown operation has a past, or no present")
		}
		tracker.Observe(message(200+i, true, 0, float64(7*i)), &state)
		states = append(states, state[:width]...)
	}
	if !slices.Equal(tracker.Input(&state), states[2*width:]) {
		t.Error("the window is not the last three states, oldest first")
	}
}

// BenchmarkRelations has 100,000 points that all swing and are all related,
// in 800 polls: what relations add to a profile, and to judging a Record.
func BenchmarkRelations(b *testing.B) {
	const polls, width, cycles = 800, 125, relationEvidence + 100
	random := rand.New(rand.NewPCG(1, 1))
	var w record.Window
	for cycle := range cycles {
		values := make([]float64, width)
		for p := range values {
			values[p] = math.Round(1000 + 100*math.Sin(float64(cycle)/float64(3+p%7)+float64(p)) + 5*random.NormFloat64())
		}
		for poll := range polls {
			r := message(4*cycle, false, uint32(poll%400*width), values...)
			r.Device.Unit = uint8(poll / 400)
			request := *r
			request.Reply, request.Values = false, nil
			w.Records, w.Labels = append(w.Records, request, *r), append(w.Labels, record.Normal, record.Normal)
		}
	}
	windows := []record.Window{w}
	related := learn(b, windows)
	bare := *related
	bare.Blocks = slices.Clone(related.Blocks)
	forget := func() {
		for i := range bare.Blocks {
			bare.Blocks[i].Webs = nil
		}
	}
	b.Run("fit", func(b *testing.B) {
		for b.Loop() {
			forget()
			findRelations(&bare, windows)
		}
	})
	forget()
	for name, profile := range map[string]*Profile{"cycle with": related, "cycle without": &bare} {
		b.Run(name, func(b *testing.B) {
			tracker, state := NewTracker(profile), new(State)
			for cycle := 0; b.Loop(); cycle++ {
				for i := range 2 * polls {
					tracker.Observe(&w.Records[cycle%cycles*2*polls+i], state)
				}
			}
		})
	}
}

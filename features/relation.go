package features

import (
	"errors"
	"math"
	"slices"

	"icsdqn/record"
)

// A Web is readings that arrive in one Record, and so are of one moment, with
// the relations that hold between them. A forged reading can stay within its
// range and its usual steps, but hardly in line with all the others.
type Web struct {
	Span      record.Span
	Addresses []uint32 // of its points
	Relations []Relation
}

// A Relation predicts one reading, as a sum of Terms, from others of its Web
// and from the Record before.
type Relation struct {
	Point  int // an index into the Web's Addresses
	Terms  []Term
	Offset float64
	// Tolerance is a large error of one prediction, and Limits the largest
	// means of the errors over each of errorMemories, in tolerances.
	Tolerance float64
	Limits    [len(errorMemories)]float64
}

// A Term weighs one value. Indexes count through the Web's present values, and
// then through the previous ones.
type Term struct {
	Index  int
	Weight float64
	// Times, if not nil, is a second factor: a switch, as of a pump that ties two
	// pressures while it runs, or the value itself, as a flow's loss is square.
	Times  *int    `json:",omitempty"`
	Centre float64 `json:",omitempty"`
}

func (t *Term) of(values []float64) float64 {
	if t.Times == nil {
		return values[t.Index]
	}
	return (values[t.Index] - t.Centre) * values[*t.Times]
}

// takes reports whether the term has the present or previous value of a point.
func (t *Term) takes(point, points int) bool {
	return t.Index%points == point || t.Times != nil && *t.Times == point
}

// errorMemories are the samples over which errors are averaged: few for a large
// error, and more for a small one that lasts.
var errorMemories = [...]float64{2, 8}

// mostStrain caps each mean, in limits, so that it soon falls once all is well.
var mostStrain = [len(errorMemories)]float64{2, 1.3}

const (
	// An error counts as at most errorCap tolerances, so that one glitch
	// hardly breaks a relation, and a broken one soon mends.
	errorCap = 3
	// biasMemory is the samples over which a relation follows drifting instruments.
	biasMemory = 512
	// A strain of 1 breaks a relation. The state shows it from slack up, and
	// shows for a while that it was high: a forgery fits the truth now and then.
	slack, mostLingering, fading = 0.7, 1.3, 0.95
	// A relation that was broken for wornOut samples is taken to be out of
	// date, as after a repair, and is silent until it has long held again.
	wornOut, mendingRate = 512, 1.0 / 16
)

func (r *Relation) predict(values []float64) float64 {
	sum := r.Offset
	for i := range r.Terms {
		sum += r.Terms[i].Weight * r.Terms[i].of(values)
	}
	return sum
}

// A webHistory is the recent past of a Web, as one client has seen it.
type webHistory struct {
	*Web
	points []*Point
	values []float64 // the present ones, then the previous
	whole  bool      // the present ones are all numbers
	errors []errorHistory
	// peak is the worst recent strain, fading, and culprit its relation.
	peak    float64
	culprit int
	duty    float32 // the share of recent Records that broke a relation
}

type errorHistory struct {
	bias, wear float64
	means      [len(errorMemories)]float64
}

// webHistories returns new histories for the Webs of a span. An operator's
// verdict may have left one without relations.
func (b *Block) webHistories(span record.Span) (histories []webHistory) {
	for i := range b.Webs {
		if w := &b.Webs[i]; w.Span == span && len(w.Relations) > 0 {
			h := webHistory{Web: w, values: make([]float64, 2*len(w.Addresses)), errors: make([]errorHistory, len(w.Relations))}
			for _, address := range w.Addresses {
				h.points = append(h.points, b.pointAt(address))
			}
			histories = append(histories, h)
		}
	}
	return histories
}

func (b *Block) pointAt(address uint32) *Point {
	if from, to := b.touched(record.Span{Start: address, Count: 1}); from < to {
		return &b.Points[from]
	}
	return nil
}

// advance takes the Web's next Record, and reports whether it and the one
// before can be put into the relations.
func (h *webHistory) advance(r *record.Record, paused bool) bool {
	follows := h.whole && !paused
	copy(h.values[len(h.points):], h.values)
	h.whole = true
	for i, p := range h.points {
		h.values[i] = p.read(h.Span, r.Values, 0)
		h.whole = h.whole && math.Abs(h.values[i]) <= math.MaxFloat32
	}
	return follows && h.whole
}

// follow updates the history with the relation's next error, and returns that
// in tolerances.
func (e *errorHistory) follow(r *Relation, values []float64) (miss float64) {
	miss = min(max((values[r.Point]-r.predict(values))/r.Tolerance-e.bias, -errorCap), errorCap)
	for i, samples := range errorMemories {
		e.means[i] += (miss - e.means[i]) / samples
	}
	return miss
}

// strain takes the relation's next error. It returns how near the relation is to
// breaking, at 1, over each of errorMemories: 0 if it is worn out.
func (e *errorHistory) strain(r *Relation, miss float64) (now, lasting float64) {
	var strains [len(errorMemories)]float64
	for i, limit := range r.Limits {
		e.means[i] = min(max(e.means[i], -mostStrain[i]*limit), mostStrain[i]*limit)
		strains[i] = math.Abs(e.means[i]) / limit
	}
	holds := max(strains[0], strains[1]) <= 1
	if holds {
		e.wear = max(e.wear-mendingRate, 0)
	} else {
		e.wear = min(e.wear+1, 2*wornOut)
	}
	if holds || e.wear >= wornOut {
		e.bias += miss / biasMemory
	}
	if e.wear >= wornOut {
		return 0, 0
	}
	return strains[0], strains[1]
}

// observe writes the state's entries on relations.
func (h *webHistory) observe(r *record.Record, paused bool, state *State, finding *Finding) {
	if !h.advance(r, paused) {
		return
	}
	raise := func(entry int, to float32) { state[entry] = max(state[entry], min(to, 1)) }
	var worst [3]float64 // descending
	var worstNow, broken float64
	for i := range h.Relations {
		relation, e := &h.Relations[i], &h.errors[i]
		miss := e.follow(relation, h.values)
		now, lasting := e.strain(relation, miss)
		strain := max(now, lasting)
		if strain > 1 {
			broken++
			raise(stillMissing, float32(miss*math.Copysign(1.0/errorCap, e.means[1])))
		}
		if strain > max(worst[0], 1) {
			h.culprit = i
		}
		for j := 0; j < len(worst) && strain > worst[2]; j++ {
			worst[j], strain = max(worst[j], strain), min(worst[j], strain)
		}
		worstNow = max(worstNow, now)
	}
	// A forged reading strains every relation that it is in, and a flaw in one
	// relation only that one.
	several := (worst[0] + worst[1] + worst[2]) / float64(min(len(worst), len(h.Relations)))
	h.peak = max(h.peak*fading, min(several, mostLingering))
	raise(strainedSeveral, logScale(2*(several-slack), 2))
	raise(strained, logScale(2*(worst[0]-slack), 3))
	raise(strainedNow, logScale(2*(worstNow-slack), 3))
	raise(brokenCount, logScale(broken, 4))
	raise(lingering, float32((h.peak-1)/(mostLingering-1)))
	raise(brokenOften, h.duty)
	if h.duty += (flag(worstNow > 1) - h.duty) / 6; h.duty < 0.01 {
		h.duty = 0
	}
	if relation := &h.Relations[h.culprit]; h.peak > 1 || broken > 0 {
		finding.note(Finding{
			Cause: Inconsistent, Point: h.points[relation.Point],
			Value: h.values[relation.Point], Against: relation.predict(h.values),
		})
	}
}

// unrelate drops the relations that a point is in. It copies what it changes.
func (b *Block) unrelate(address uint32) {
	b.Webs = slices.Clone(b.Webs)
	for i := range b.Webs {
		w := &b.Webs[i]
		point := slices.Index(w.Addresses, address)
		w.Relations = slices.DeleteFunc(slices.Clone(w.Relations), func(r Relation) bool {
			return r.Point == point || slices.ContainsFunc(r.Terms, func(t Term) bool { return t.takes(point, len(w.Addresses)) })
		})
	}
}

func (b *Block) checkWebs() error {
	for _, w := range b.Webs {
		n := len(w.Addresses)
		for _, address := range w.Addresses {
			if p := b.pointAt(address); p == nil || p.Address < w.Span.Start || p.end() > w.Span.End() {
				return errors.New("a web names a missing point")
			}
		}
		for _, r := range w.Relations {
			stray := slices.ContainsFunc(r.Terms, func(t Term) bool {
				return t.Index < 0 || t.Index >= 2*n || max(math.Abs(t.Weight), math.Abs(t.Centre)) > 1e100 || t.Times != nil && (*t.Times < 0 || *t.Times >= n)
			})
			if stray || r.Point < 0 || r.Point >= n || r.Tolerance <= 0 || slices.Min(r.Limits[:]) <= 0 {
				return errors.New("a relation is malformed")
			}
		}
	}
	return nil
}

func (t target) related() bool { return t.Related }

// creep takes a reading away from the truth in steps of its usual size, and
// keeps it within its range, as an attacker who knows the process would.
func creep(t target, _ float64) forgery {
	by := t.span() * t.signed(0.05, 0.6)
	return func(i int, real float64) float64 {
		moved := math.Copysign(min(math.Abs(by), float64(i+1)*t.BigStep/2), by)
		return t.Habits.Grid.snap(min(max(real+moved, t.Min), t.Max))
	}
}

// stick holds a reading about where it was, with the noise of a live one.
func stick(t target, from float64) forgery {
	return func(int, float64) float64 {
		return t.Habits.Grid.snap(min(max(from+t.Habits.Step*t.between(-0.2, 0.2), t.Min), t.Max))
	}
}

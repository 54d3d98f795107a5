package features

import (
	"math/rand/v2"
	"slices"
	"time"

	"icsdqn/record"
)

// A Drillmaster makes experience from normal traffic alone, by replaying it
// in memory with episodes of mutation. The Records after an episode are
// labelled too, so that the network learns to tell when an attack is over.
type Drillmaster struct {
	tracker *Tracker
	random  *rand.Rand
	series  []*series // those with points that some mutation suits
	all     []*series
	yield   func(input []float32, label record.Label, kind string)

	state   State
	kind    string // of the drill under way
	scratch record.Record
	made    int
}

// A series is the normal Records of one direction of one operation.
type series struct {
	records []*record.Record
	block   *Block
	plans   []plan
}

// A plan is a mutation and the points of a series that it suits.
type plan struct {
	mutation
	points []*Point
}

const (
	warmUp         = memory / 2
	longestEpisode = 40
	episodesPerRun = 6
)

// NewDrillmaster prepares drills on the windows' normal Records, and passes
// each resulting state to yield. The profile should not have seen them.
func NewDrillmaster(p *Profile, windows []record.Window, random *rand.Rand, yield func(input []float32, label record.Label, kind string)) *Drillmaster {
	d := &Drillmaster{tracker: NewTracker(p), random: random, yield: yield}
	type seriesID struct {
		exchangeID
		reply bool
	}
	found := map[seriesID]*series{}
	for r := range normal(windows) {
		id := seriesID{exchangeOf(r), r.Reply}
		s := found[id]
		if s == nil {
			s = &series{}
			found[id] = s
			if _, op := d.tracker.lookUp(r, new(Finding)); op != nil {
				d.all = append(d.all, s)
			}
		}
		if r.Exception == 0 && r.Faults == 0 {
			s.records = append(s.records, r)
		}
	}
	d.all = slices.DeleteFunc(d.all, func(s *series) bool { return len(s.records) == 0 })
	for _, s := range d.all {
		if s.plan(d.tracker); len(s.plans) > 0 {
			// A series with more to forge is drawn more often.
			d.series = append(d.series, slices.Repeat([]*series{s}, len(s.plans))...)
		}
	}
	return d
}

func (s *series) plan(t *Tracker) {
	first := s.records[0]
	if s.block = t.blocks[blockOf(first)]; s.block == nil || !hasValues(first) {
		return
	}
	from, to := s.block.touched(first.Span())
	for _, m := range mutations {
		p := plan{mutation: m}
		for i := from; i < to; i++ {
			if point := &s.block.Points[i]; point.Samples > 0 && m.suits(target{Point: point, written: s.block.Written}) {
				p.points = append(p.points, point)
			}
		}
		if len(p.points) > 0 {
			s.plans = append(s.plans, p)
		}
	}
}

// Run makes about the given number of states.
func (d *Drillmaster) Run(states int) {
	if len(d.all) == 0 {
		return
	}
	d.made, d.kind = 0, "drilled disruption"
	for range states / 40 {
		d.disrupt(pick(d.random, d.all))
	}
	// A short series has few different drills in it.
	for runs := 0; d.made < states && runs < states/20 && len(d.series) > 0; runs++ {
		d.forge(pick(d.random, d.series))
	}
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// forget makes the tracker meet the Record's sender anew.
func (d *Drillmaster) forget(r *record.Record) {
	dialogue, op := d.tracker.lookUp(r, new(Finding))
	dialogue.asked, dialogue.backlog = time.Time{}, 0
	*op = exchange{Operation: op.Operation}
	for _, past := range dialogue.histories {
		clear(past.histories)
		clear(past.rests)
	}
}

// copy returns a Record that may be changed until the next call.
func (d *Drillmaster) copy(r *record.Record) *record.Record {
	d.scratch.CopyFrom(r)
	return &d.scratch
}

func (d *Drillmaster) observe(r *record.Record) Cause { return d.tracker.Observe(r, &d.state).Cause }

func (d *Drillmaster) emit(label record.Label) {
	d.made++
	d.yield(d.tracker.Input(&d.state), label, d.kind)
}

// replay passes up to n Records as they were, and returns the rest.
func (d *Drillmaster) replay(records []*record.Record, n int) []*record.Record {
	n = min(n, len(records))
	for _, r := range records[:n] {
		if f := d.tracker.Observe(r, &d.state); !f.Cause.Certain() && !f.rejoins() {
			d.emit(record.Normal)
		}
	}
	return records[n:]
}

// forge runs several episodes on one series, some of them back to back.
func (d *Drillmaster) forge(s *series) {
	records := s.records[d.random.IntN(len(s.records)):]
	d.forget(records[0])
	if d.kind = "drilled reading"; s.block.Written {
		d.kind = "drilled write"
	}
	for range min(d.random.IntN(warmUp*2), len(records)-1) {
		d.observe(records[0])
		records = records[1:]
	}
	for range episodesPerRun {
		if len(records) == 0 {
			return
		}
		n := min(1+d.random.IntN(longestEpisode), len(records))
		if !d.episode(s, records[:n]) {
			return
		}
		records = records[n:]
		if d.random.IntN(4) > 0 {
			records = d.replay(records, 1+d.random.IntN(memory))
		}
	}
}

// episode mutates the Records, and reports whether it was an attack. After
// anything else the real values would be a jump that nothing explains.
func (d *Drillmaster) episode(s *series, records []*record.Record) (attack bool) {
	span := records[0].Span()
	if clashes := s.block.Clashes; len(clashes) > 0 && d.random.IntN(len(s.plans)+1) == 0 {
		// What is rare does happen, and must score under what never does.
		c, label := pick(d.random, clashes), record.Attack
		if d.random.Float32()*4 > 3+c.Rarity {
			label = record.Normal
		}
		for _, r := range records {
			r = d.copy(r)
			s.block.Points[c.A].write(span, r.Values, c.ValueA)
			s.block.Points[c.B].write(span, r.Values, c.ValueB)
			if d.observe(r) == Clashing {
				d.emit(label)
			}
		}
		return true
	}

	plan := pick(d.random, s.plans)
	t := target{pick(d.random, plan.points), s.block.Written, d.random}
	forged := plan.begin(t, t.read(span, records[0].Values, t.Min))
	careful := t.Habits != nil && d.random.IntN(4) == 0 // keeps to the point's resolution
	changes, last := 0, t.read(span, records[0].Values, t.Min)
	for i, r := range records {
		r = d.copy(r)
		v := forged(i, t.read(span, r.Values, t.Min))
		if careful {
			v = t.Habits.Grid.snap(v)
		}
		t.write(span, r.Values, v)
		if v = t.read(span, r.Values, t.Min); !same(v, last) {
			changes, last = changes+1, v
		}
		label := plan.label(d.observe(r), t, changes)
		if plan.subtle && label == record.Unlabelled && d.state[strained] > 0 {
			label = record.Attack // so that the score grows with the strain, before anything breaks
		}
		// Nothing harmless moves one reading away from those that it is tied to.
		if label == record.Attack || label == record.Normal && d.state[lingering]+d.state[brokenCount] == 0 {
			d.emit(label)
		}
	}
	return plan.attack
}

// label returns the label for a forged value, given the most that can be told
// about it and how often the forgery has changed the point. To call an attack
// what cannot be told from normal traffic would only teach false alarms.
func (m mutation) label(cause Cause, t target, changes int) record.Label {
	plausible := cause < Jumped
	switch {
	case !m.attack && cause < OffGrid && (t.written || cause != Jumped):
		return record.Normal
	case !m.attack:
		return record.Unlabelled
	case t.written && plausible && !t.sedate():
		return record.Unlabelled
	case t.written && plausible && changes <= 2:
		return record.Normal // operators change their minds, too
	case cause >= Inconsistent || t.written && cause == Restless:
		return record.Attack
	}
	return record.Unlabelled
}

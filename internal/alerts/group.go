// Package alerts groups the alerts that are alike, so that a thousand equal
// ones are one thing to judge, and keeps the groups across restarts.
package alerts

import (
	"hash/maphash"
	"math"
	"slices"
	"time"

	"icsdqn/internal/events"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/replay"
)

// A Group is the alerts of one kind, from the first until a verdict on them.
type Group struct {
	ID uint64 `json:"id"`
	policy.Group
	// Overflow is set on the group that takes a client's alerts of all further
	// kinds, once it has too many.
	Overflow bool   `json:"overflow,omitempty"`
	Source   string `json:"source"`
	Severity int    `json:"severity"`
	// What and Reason describe the first alert.
	What   string `json:"what"`
	Reason string `json:"reason"`

	// Count includes the replies that were flagged for their requests.
	Count   uint64    `json:"count"`
	Blocked uint64    `json:"blocked"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
	Values  Values    `json:"values,omitzero"`

	// Verdict is the ID of the verdict that closed the group, or 0 while it is open.
	Verdict uint64 `json:"verdict,omitempty"`
}

// Values is the range of a point's flagged values.
type Values struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
	// Text gives it in the point's units.
	Text string `json:"text"`
	// Widened is when it last grew.
	Widened time.Time `json:"widened"`
}

// Evidence is what a group keeps in order to find its traffic.
type Evidence struct {
	// Tags mark its Records in the pool. Each run of the gateway has another.
	Tags []uint32 `json:"tags"`
	// Samples is its first Record and those with the lowest and the highest
	// value, as replay encodes them. They outlast the pool.
	Samples [3][]byte `json:"samples"`
}

const maxTags = 32

var tagSeed = maphash.MakeSeed()

// Tag returns the mark for a flagged Record in the pool. It is never 0.
func Tag(g policy.Group) uint32 { return uint32(maphash.Comparable(tagSeed, g)) | 1 }

// Records returns the samples, in order of time.
func (e *Evidence) Records() (records []record.Record) {
	for _, sample := range e.Samples {
		w, _ := replay.Decode(sample) // what is damaged is left out
		records = append(records, w.Records...)
	}
	slices.SortFunc(records, func(a, b record.Record) int { return a.Time.Compare(b.Time) })
	return slices.CompactFunc(records, func(a, b record.Record) bool { return a.Time.Equal(b.Time) })
}

// An entry is a group as it is stored.
type entry struct {
	Group
	Evidence
}

func sample(r *record.Record) []byte {
	return replay.Encode(record.Window{Records: []record.Record{*r}, Labels: []record.Label{record.Unlabelled}})
}

func newEntry(id uint64, key policy.Group, e *events.Event) *entry {
	v := e.Verdict
	return &entry{
		Group: Group{
			ID: id, Group: key, Source: v.Source.String(), Severity: v.Severity(),
			What: events.Describe(e.Record), Reason: v.Reason(e.Record), First: e.Record.Time.UTC(),
		},
		Evidence: Evidence{Samples: [3][]byte{sample(e.Record)}},
	}
}

func (g *entry) add(e *events.Event) {
	r, v := e.Record, &e.Verdict
	g.Count++
	if v.Block {
		g.Blocked++
	}
	// Connections reach the queue in any order.
	if r.Time.Before(g.First) {
		g.First = r.Time.UTC()
	}
	if r.Time.After(g.Last) {
		g.Last = r.Time.UTC()
	}
	if g.Overflow {
		return
	}
	if tag := Tag(g.Group.Group); !slices.Contains(g.Tags, tag) {
		g.Tags = append(slices.Clip(g.Tags[max(0, len(g.Tags)-maxTags+1):]), tag)
	}
	if f := &v.Finding; f.Point != nil && !v.Inherited && !math.IsNaN(f.Value) && !math.IsInf(f.Value, 0) {
		values, first := &g.Values, g.Values.Text == ""
		if !first && f.Value >= values.Low && f.Value <= values.High {
			return
		}
		if first || f.Value < values.Low {
			values.Low, g.Samples[1] = f.Value, sample(r)
		}
		if first || f.Value > values.High {
			values.High, g.Samples[2] = f.Value, sample(r)
		}
		if values.Text, values.Widened = f.Point.Format(values.Low), g.Last; values.Low != values.High {
			values.Text += " to " + f.Point.Format(values.High)
		}
	}
}

package verdicts

import (
	"maps"
	"testing"
	"time"

	"icsdqn/record"
)

// collect returns what is kept of n writes.
func collect(n int, value func(i int) float64) *Collector {
	c := NewCollector(record.Normal)
	for i := range n {
		c.Add(&record.Record{
			Time: time.Unix(int64(i), 0), Values: []float64{value(i)},
			Op: record.Operation{Write: record.Span{Table: record.HoldingRegisters, Count: 1}},
		}, true, true)
	}
	return c
}

func valuesOf(w record.Window) map[float64]bool {
	values := map[float64]bool{}
	for _, r := range w.Records {
		values[r.Values[0]] = true
	}
	return values
}

func TestLongTrafficIsBoundedAndKeepsItsExtremes(t *testing.T) {
	const n = 100_000
	c := collect(n, func(i int) float64 { return float64((i + n/2) % n) })
	if kept := valuesOf(c.Window()); c.Messages != n || len(kept) > fullQuota.distinct+2 || !kept[0] || !kept[n-1] {
		t.Errorf("of %d messages, %d were kept; the lowest %v, the highest %v", c.Messages, len(kept), kept[0], kept[n-1])
	}
}

func TestNearTheCapOnlyRepeatsGo(t *testing.T) {
	dir := t.TempDir()
	open := func() *Store {
		s, err := Open(dir, func(err error) { t.Error(err) })
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	s, traffic := open(), collect(500, func(i int) float64 { return float64(i / 10) }).Window()
	s.maxTraffic = 1
	for range 3 {
		if _, err := s.Add(Verdict{Label: Normal}, traffic); err != nil {
			t.Fatal(err)
		}
	}
	standing := 0
	for v, thinned := range open().Standing {
		if standing++; len(thinned.Records) > 100 || !maps.Equal(valuesOf(thinned), valuesOf(traffic)) {
			t.Errorf("verdict %d has %d messages, with %d values", v.ID, len(thinned.Records), len(valuesOf(thinned)))
		}
	}
	if standing != 3 {
		t.Errorf("%d verdicts stand", standing)
	}
}

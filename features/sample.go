package features

import "slices"

// A sample keeps an evenly spread, bounded part of a series.
type sample struct {
	kept   []float64
	seen   int
	sparse uint // one value in 2^sparse is kept
}

const sampleSize = 2048

func (s *sample) add(v float64) {
	if len(s.kept) == sampleSize {
		for i := range sampleSize / 2 {
			s.kept[i] = s.kept[2*i]
		}
		s.kept = s.kept[:sampleSize/2]
		s.sparse++
	}
	if s.seen%(1<<s.sparse) == 0 {
		s.kept = append(s.kept, v)
	}
	s.seen++
}

// sorted ends the series and returns what was kept, in order.
func (s *sample) sorted() []float64 {
	slices.Sort(s.kept)
	return s.kept
}

// quantile ends the series and returns the value that the given share of it
// lies under, or 0 if it is empty.
func (s *sample) quantile(share float64) float64 {
	if len(s.kept) == 0 {
		return 0
	}
	return s.sorted()[int(share*float64(len(s.kept)))]
}

package features

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// fit keeps the relations that, fitted to the first two thirds of the Records,
// hold as well in the last third. It then fits them to all.
func (s *webStudy) fit(products int) {
	var rows [][]float64
	s.each(func(i int) {
		// The golden ratio spreads the choice evenly, in step with no cycle.
		if _, lot := math.Modf(float64(i) * math.Phi); lot*float64(len(s.records)) < fittedRows {
			rows = append(rows, slices.Clone(s.values))
		}
	})
	if len(rows) < relationEvidence/2 {
		return
	}
	early, late := rows[:len(rows)*2/3], rows[len(rows)*2/3:]
	trial := s.moments(early, s.candidates(early, products))
	for point := range s.predicted {
		// With the Record before, a prediction is sharper, but it soon takes
		// a lasting offset for granted. So a point gets one of each sort.
		var last []int
		for _, previous := range []bool{false, true} {
			chosen := trial.choose(point, func(t *Term) bool {
				if t.Index >= len(s.points) {
					return previous
				}
				return !t.takes(point, len(s.points))
			})
			if slices.Equal(chosen, last) || !slices.ContainsFunc(chosen, func(i int) bool { return !trial.terms[i].takes(point, len(s.points)) }) {
				continue
			}
			last = chosen
			if r := trial.regress(point, chosen); s.tolerance(&r, late) <= 1.5*s.tolerance(&r, early) {
				s.Relations = append(s.Relations, s.refit(r, rows))
			}
		}
	}
}

// refit returns the relation with the same terms that fits the rows best.
func (s *webStudy) refit(r Relation, rows [][]float64) Relation {
	var others []int
	for i := range r.Terms {
		others = append(others, 1+i)
	}
	r = s.moments(rows, append([]Term{{Index: r.Point}}, r.Terms...)).regress(0, others)
	r.Tolerance = s.tolerance(&r, rows)
	for i := range r.Limits {
		r.Limits[i] = s.blur(&r) / r.Tolerance
	}
	return r
}

// candidates returns a term for each value, in order, and then some products.
func (s *webStudy) candidates(rows [][]float64, products int) (terms []Term) {
	for i := range s.values {
		terms = append(terms, Term{Index: i})
	}
	var squares, switched []Term
	for i, p := range s.points[:s.predicted] {
		if p.Kind != Analog {
			continue
		}
		var mean float64
		for _, values := range rows {
			mean += values[i] / float64(len(rows))
		}
		squares = append(squares, Term{Index: i, Times: &i, Centre: mean})
		for j, other := range s.points[:s.predicted] {
			if other.Kind == Enum {
				switched = append(switched, Term{Index: i, Times: &j, Centre: mean})
			}
		}
	}
	terms = slices.Concat(terms, squares, switched)
	return terms[:min(len(terms), len(s.values)+products)]
}

// noise is the error that instruments of limited accuracy put into a term.
func (s *webStudy) noise(t Term) float64 {
	size := func(i int) float64 { return max(-s.points[i].Min, s.points[i].Max) }
	if t.Times != nil {
		return accuracy * size(t.Index) * size(*t.Times)
	}
	return accuracy * size(t.Index%len(s.points))
}

// blur is the most by which the instruments' own errors put a prediction off.
func (s *webStudy) blur(r *Relation) float64 {
	deviation := s.noise(Term{Index: r.Point})
	for _, t := range r.Terms {
		deviation = math.Hypot(deviation, t.Weight*s.noise(t))
	}
	return 2 * deviation
}

// tolerance is the error that all but 1 in 100 of the rows stay within.
func (s *webStudy) tolerance(r *Relation, rows [][]float64) float64 {
	var misses sample
	for _, values := range rows {
		misses.add(math.Abs(values[r.Point] - r.predict(values)))
	}
	return math.Hypot(misses.quantile(0.99), s.blur(r))
}

// moments are the means and covariances of some terms, noise included.
type moments struct {
	terms      []Term
	means      []float64
	covariance mat.SymDense
}

func (s *webStudy) moments(rows [][]float64, terms []Term) *moments {
	m, data := &moments{terms: terms, means: make([]float64, len(terms))}, mat.NewDense(len(rows), len(terms), nil)
	for row, values := range rows {
		for i, cells := 0, data.RawRowView(row); i < len(terms); i++ {
			cells[i] = terms[i].of(values)
			m.means[i] += cells[i] / float64(len(rows))
		}
	}
	stat.CovarianceMatrix(&m.covariance, data, nil)
	for i, t := range terms {
		m.covariance.SetSym(i, i, m.covariance.At(i, i)+s.noise(t)*s.noise(t))
	}
	return m
}

// choose picks from the allowed terms, each time the one that explains most of
// what is left of the target term. It returns none unless they explain half.
func (m *moments) choose(target int, allowed func(*Term) bool) (chosen []int) {
	// What is left of each term's variance, and of its covariance with the
	// target, follows from a Cholesky factor that grows by a column each time.
	variance, shared := make([]float64, len(m.terms)), mat.Col(nil, target, &m.covariance)
	for i := range variance {
		variance[i] = m.covariance.At(i, i)
	}
	var factor [][]float64
	for range maxTerms {
		best, most := -1, 0.01*variance[target]
		for i := range m.terms {
			if gain := shared[i] * shared[i] / variance[i]; gain > most && allowed(&m.terms[i]) && !slices.Contains(chosen, i) {
				best, most = i, gain
			}
		}
		if best < 0 {
			break
		}
		column := mat.Col(nil, best, &m.covariance)
		for _, earlier := range factor {
			floats.AddScaled(column, -earlier[best], earlier)
		}
		floats.Scale(1/math.Sqrt(variance[best]), column)
		floats.AddScaled(shared, -column[target], column)
		for i, v := range column {
			variance[i] -= v * v
		}
		chosen, factor = append(chosen, best), append(factor, column)
	}
	if !(variance[target] <= m.covariance.At(target, target)/2) {
		return nil
	}
	return chosen
}

// regress fits by least squares. Noise on the diagonal keeps that solvable.
func (m *moments) regress(target int, chosen []int) Relation {
	r := Relation{Point: m.terms[target].Index, Offset: m.means[target]}
	if len(chosen) == 0 {
		return r
	}
	var among mat.SymDense
	var factors mat.Cholesky
	if among.SubsetSym(&m.covariance, chosen); !factors.Factorize(&among) {
		return r
	}
	weights := mat.NewVecDense(len(chosen), nil)
	for i, term := range chosen {
		weights.SetVec(i, m.covariance.At(target, term))
	}
	_ = factors.SolveVecTo(weights, weights) // it warns of unlike scales, which do no harm here
	for i, term := range chosen {
		t := m.terms[term]
		t.Weight = weights.AtVec(i)
		r.Terms, r.Offset = append(r.Terms, t), r.Offset-t.Weight*m.means[term]
	}
	return r
}

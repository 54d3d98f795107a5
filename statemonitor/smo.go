package statemonitor

import (
	"math"

	"icsdqn/internal/kernel"
)

// The solver is sequential minimal optimisation with the second-order choice
// of a pair by Fan, Chen and Lin (2005). Its unknowns are the signed weights
// w = y·alpha, each between 0 and y·C, which sum to 0.
const (
	tolerance    = 1e-3 // on the optimality gap; libsvm's default
	shrinkEvery  = 100  // steps
	cacheBytes   = 32 << 20
	minCurvature = 1e-12
	// maxStepsPerPoint ends a fit that rounding keeps from converging.
	maxStepsPerPoint = 1000
)

// A variable is one training point's part in the problem.
type variable struct {
	weight, low, high float64
	// residual is the point's label less the decision value without bias.
	residual float64
	point    int
}

type solver struct {
	points [][]float32
	gamma  float32
	all    []variable
	// active are copies of the variables that shrinking has not set aside.
	active []variable
	rows   rowCache
	steps  int
}

func newSolver(points [][]float32, positive []bool, p Params) *solver {
	s := &solver{points: points, gamma: float32(p.Gamma), all: make([]variable, len(points))}
	for i := range s.all {
		if positive[i] {
			s.all[i] = variable{high: p.C, residual: 1, point: i}
		} else {
			s.all[i] = variable{low: -p.C, residual: -1, point: i}
		}
	}
	return s
}

func (v *variable) label() float64 {
	if v.high > 0 {
		return 1
	}
	return -1
}

// solve optimises the active variables, checks the result on all of them, and
// goes on until that check passes.
func (s *solver) solve() {
	for s.steps < maxStepsPerPoint*len(s.all) {
		if top, bottom := extremes(s.all); top-bottom < tolerance {
			return
		}
		s.activate(append(s.active[:0], s.all...))
		s.optimise()
		for _, v := range s.active {
			s.all[v.point] = v
		}
		if len(s.active) < len(s.all) {
			s.recomputeResiduals()
		}
	}
}

func (s *solver) optimise() {
	for i := -1; s.steps < maxStepsPerPoint*len(s.all); s.steps++ {
		if i < 0 || s.steps%shrinkEvery == 0 {
			s.shrink()
			i = steepest(s.active)
		}
		if i < 0 {
			return
		}
		rowI := s.rows.row(i)
		j := s.partner(i, rowI)
		if j < 0 {
			return
		}
		i = s.step(i, j, rowI, s.rows.row(j))
	}
}

// extremes returns the highest residual among weights that can rise, and the
// lowest among those that can fall. At the optimum, top is not above bottom.
func extremes(vars []variable) (top, bottom float64) {
	top, bottom = math.Inf(-1), math.Inf(1)
	for i := range vars {
		v := &vars[i]
		if v.residual > top && v.weight < v.high {
			top = v.residual
		}
		if v.residual < bottom && v.weight > v.low {
			bottom = v.residual
		}
	}
	return top, bottom
}

// steepest returns the variable that gains most from rising, or -1.
func steepest(vars []variable) int {
	best, top := -1, math.Inf(-1)
	for i := range vars {
		if v := &vars[i]; v.residual > top && v.weight < v.high {
			best, top = i, v.residual
		}
	}
	return best
}

// partner returns the variable whose fall, as i rises, lowers the objective
// most, or -1 if the active variables are optimal.
func (s *solver) partner(i int, row []float32) int {
	top := s.active[i].residual
	best, bestGain, widest := -1, 0.0, 0.0
	for j, k := range row[:len(s.active)] {
		v := &s.active[j]
		if gap := top - v.residual; gap > 0 && v.weight > v.low {
			if gap > widest {
				widest = gap
			}
			if c := curvature(k); gap*gap > bestGain*c {
				best, bestGain = j, gap*gap/c
			}
		}
	}
	if widest < tolerance {
		return -1
	}
	return best
}

func curvature(k float32) float64 {
	if k >= 1 {
		return minCurvature
	}
	return 2 - 2*float64(k)
}

// step moves weight from j to i, and returns what steepest now would.
func (s *solver) step(i, j int, rowI, rowJ []float32) int {
	a, b := &s.active[i], &s.active[j]
	roomA, roomB := a.high-a.weight, b.weight-b.low
	delta := min((a.residual-b.residual)/curvature(rowI[j]), roomA, roomB)
	a.weight += delta
	b.weight -= delta
	if delta == roomA { // exactly on the bound, whatever the rounding
		a.weight = a.high
	}
	if delta == roomB {
		b.weight = b.low
	}

	vars := s.active
	rowI, rowJ = rowI[:len(vars)], rowJ[:len(vars)]
	best, top := -1, math.Inf(-1)
	for n := range vars {
		v := &vars[n]
		v.residual -= delta * (float64(rowI[n]) - float64(rowJ[n]))
		if v.residual > top && v.weight < v.high {
			best, top = n, v.residual
		}
	}
	return best
}

// shrink sets aside the variables that press against a bound. Kernel rows are
// cheap enough that packing the rest anew beats permuting the cache.
func (s *solver) shrink() {
	top, bottom := extremes(s.active)
	settled := func(v *variable) bool {
		return v.weight == v.high && v.residual > top || v.weight == v.low && v.residual < bottom
	}
	count := 0
	for i := range s.active {
		if settled(&s.active[i]) {
			count++
		}
	}
	if count <= len(s.active)/4 {
		return
	}
	kept := s.active[:0]
	for _, v := range s.active {
		if settled(&v) {
			s.all[v.point] = v
		} else {
			kept = append(kept, v)
		}
	}
	s.activate(kept)
}

func (s *solver) activate(vars []variable) {
	s.active = vars
	points := make([][]float32, len(vars))
	for i, v := range vars {
		points[i] = s.points[v.point]
	}
	s.rows.reset(points, s.gamma)
}

func (s *solver) recomputeResiduals() {
	sums := make([]float64, len(s.all))
	packed := kernel.PackPoints(s.points)
	row := make([]float32, packed.Padded())
	for _, v := range s.all {
		if weight := v.weight; weight != 0 {
			packed.RBF(row, s.points[v.point], s.gamma)
			for i, k := range row[:len(sums)] {
				sums[i] += weight * float64(k)
			}
		}
	}
	for i := range s.all {
		s.all[i].residual = s.all[i].label() - sums[i]
	}
}

// bias is the residual that all free variables share at the optimum.
func (s *solver) bias() float64 {
	sum, free := 0.0, 0
	for _, v := range s.all {
		if v.low < v.weight && v.weight < v.high {
			sum += v.residual
			free++
		}
	}
	if free > 0 {
		return sum / float64(free)
	}
	top, bottom := extremes(s.all)
	if math.IsInf(top-bottom, 0) { // one class only
		return s.all[0].label()
	}
	return (top + bottom) / 2
}

func (s *solver) objective() float64 {
	sum := 0.0
	for _, v := range s.all {
		sum -= v.weight * (v.label() + v.residual) / 2
	}
	return sum
}

// A rowCache holds rows of the kernel matrix, and replaces the oldest.
type rowCache struct {
	points [][]float32
	packed kernel.Points
	gamma  float32
	rows   [][]float32 // by point; nil if not held
	held   []int       // oldest first
	spare  [][]float32 // from before the last reset
	last   int         // the row that the caller may still be reading
}

func (c *rowCache) reset(points [][]float32, gamma float32) {
	for _, i := range c.held {
		c.spare = append(c.spare, c.rows[i])
	}
	c.points, c.packed, c.gamma = points, kernel.PackPoints(points), gamma
	c.rows, c.held = make([][]float32, len(points)), nil
}

// row returns a row that stays valid through the next call.
func (c *rowCache) row(i int) []float32 {
	if c.rows[i] == nil {
		c.rows[i] = c.room()
		c.held = append(c.held, i)
		c.packed.RBF(c.rows[i], c.points[i], c.gamma)
	}
	c.last = i
	return c.rows[i]
}

func (c *rowCache) room() []float32 {
	size := c.packed.Padded()
	for len(c.spare) > 0 {
		row := c.spare[len(c.spare)-1]
		c.spare = c.spare[:len(c.spare)-1]
		if cap(row) >= size {
			return row[:size]
		}
	}
	if len(c.held) < max(2, cacheBytes/4/size) {
		return make([]float32, size)
	}
	if c.held[0] == c.last {
		c.held[0], c.held[1] = c.held[1], c.held[0]
	}
	row := c.rows[c.held[0]]
	c.rows[c.held[0]], c.held = nil, c.held[1:]
	return row
}

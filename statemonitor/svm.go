package statemonitor

import "icsdqn/internal/kernel"

// Params are an RBF machine's two settings: the cost of an error, and the
// kernel's sharpness in exp(-Gamma·|x-y|²).
type Params struct {
	C     float64 `json:"c"`
	Gamma float64 `json:"gamma"`
}

// An SVM is a two-class support vector machine with an RBF kernel.
type SVM struct {
	Params
	Vectors [][]float32 `json:"vectors"`
	Weights []float32   `json:"weights"`
	Bias    float32     `json:"bias"`
	// Objective is the value of the dual problem, as libsvm prints it.
	Objective float64 `json:"-"`

	packed kernel.Points
	padded []float32 // Weights, as long as packed
}

// FitSVM fits a machine to one or more points of equal length.
func FitSVM(points [][]float32, positive []bool, p Params) *SVM {
	s := newSolver(points, positive, p)
	s.solve()
	m := &SVM{Params: p, Bias: float32(s.bias()), Objective: s.objective()}
	for i, v := range s.all {
		if v.weight != 0 {
			m.Vectors = append(m.Vectors, points[i])
			m.Weights = append(m.Weights, float32(v.weight))
		}
	}
	m.pack()
	return m
}

func (m *SVM) pack() {
	m.packed = kernel.PackPoints(m.Vectors)
	m.padded = make([]float32, m.packed.Padded())
	copy(m.padded, m.Weights)
}

// Positive reports whether x belongs to the positive class.
func (m *SVM) Positive(x []float32) bool {
	return m.packed.RBFSum(m.padded, x, float32(m.Gamma))+m.Bias > 0
}

package kernel

// tiny is where Adam's moments are flushed to zero. Those of a dead unit decay
// for ever, and arithmetic on denormal numbers is many times slower.
const tiny = 1e-30

// An AdamStep holds the coefficients of one update by Adam.
type AdamStep struct {
	Beta1, Beta2  float32
	Rate, Epsilon float32 // with the corrections for bias folded in
	Keep          float32 // the share of each weight that decay leaves
}

// Apply updates the weights, and the running mean and mean square of their
// gradient.
func (s *AdamStep) Apply(weights, gradient, mean, square []float32) {
	n := len(weights)
	adam(s, weights, gradient[:n], mean[:n], square[:n])
}

//go:build !amd64

package kernel

func assemblyPaths() []Path { return nil }

func multiply(p *product)                     { multiplyPortable(p) }
func row(l *Layer, y, x []float32, _ []int32) { l.Forward(y, x) }
func gate(dz, dy, y []float32)                { gatePortable(dz, dy, y) }

func transpose(to, from []float32, rows, columns int) {
	transposePortable(to, from, rows, columns)
}

func adam(s *AdamStep, weights, gradient, mean, square []float32) {
	adamPortable(s, weights, gradient, mean, square)
}

package kernel

import (
	"math"

	"gonum.org/v1/gonum/blas/gonum"
)

var blas gonum.Implementation

// multiplyPortable goes row by row. Sgemm would start goroutines, and allocate.
func multiplyPortable(p *product) {
	for i := range p.rows {
		c := p.c[i*p.stride:][:p.width]
		clear(c[copy(c, p.bias):])
		for k := range p.depth {
			if factor := p.a[i*p.aRow+k*p.aColumn]; factor != 0 {
				blas.Saxpy(p.width, factor, p.b[k*p.stride:], 1, c, 1)
			}
		}
		for j, v := range c {
			c[j] = max(v, p.floor)
		}
	}
}

func transposePortable(to, from []float32, rows, columns int) {
	for i := range rows {
		for j, v := range from[i*columns:][:columns] {
			to[j*rows+i] = v
		}
	}
}

func gatePortable(dz, dy, y []float32) {
	for i, v := range y {
		if v > 0 {
			dz[i] = dy[i]
		} else {
			dz[i] = 0
		}
	}
}

func adamPortable(s *AdamStep, weights, gradient, mean, square []float32) {
	for i, g := range gradient {
		mean[i] = flush(g + s.Beta1*(mean[i]-g))
		square[i] = flush(g*g + s.Beta2*(square[i]-g*g))
		weights[i] = s.Keep*weights[i] - s.Rate*mean[i]/(float32(math.Sqrt(float64(square[i])))+s.Epsilon)
	}
}

func flush(v float32) float32 {
	if math.Abs(float64(v)) < tiny {
		return 0
	}
	return v
}

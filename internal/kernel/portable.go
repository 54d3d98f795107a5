package kernel

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
)

var gonumBLAS gonum.Implementation

func multiplyPortable(p *product) {
	layout, stride := blas.NoTrans, p.depth
	if p.transposed {
		layout, stride = blas.Trans, p.rows
	}
	clear(p.c)
	for i := range p.rows {
		copy(p.c[i*p.width:], p.bias)
	}
	gonumBLAS.Sgemm(layout, blas.NoTrans, p.rows, p.width, p.depth, 1, p.a, max(stride, 1), p.b, p.width, 1, p.c, p.width)
	raise(p.c, p.floor)
}

func rowPortable(l *Layer, y, x []float32) {
	w, bias := l.split()
	copy(y, bias)
	for i, factor := range x {
		gonumBLAS.Saxpy(len(y), factor, w[i*len(y):], 1, y, 1) // returns at once for a zero
	}
	raise(y, l.floor())
}

func raise(values []float32, floor float32) {
	for i, v := range values {
		values[i] = max(v, floor)
	}
}

func sumRowsPortable(sum, matrix []float32) {
	clear(sum)
	for ; len(matrix) > 0; matrix = matrix[len(sum):] {
		gonumBLAS.Saxpy(len(sum), 1, matrix, 1, sum, 1)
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

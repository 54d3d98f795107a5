package kernel

import "math"

// exponentLimit keeps powers of two, and products of two of them, clear of
// denormal numbers.
const exponentLimit = 60

// Sigmoid replaces each value by 1/(1+e^-x).
func Sigmoid(x []float32) { logistic(x, -math.Log2E, 1, 0) }

// Tanh replaces each value by its hyperbolic tangent.
func Tanh(x []float32) { logistic(x, -2*math.Log2E, 2, -1) }

func logistic(x []float32, slope, height, base float32) {
	for i := logisticFast(x, slope, height, base); i < len(x); i++ {
		x[i] = base + height/(1+exp2(slope*x[i]))
	}
}

func exp2(t float32) float32 {
	return float32(math.Exp(math.Ln2 * float64(min(max(t, -exponentLimit), exponentLimit))))
}

// Softmax replaces each row of x by e^(scale*x), scaled to a sum of 1.
func Softmax(x []float32, width int, scale float32) {
	for first := 0; first < len(x); first += width {
		row := x[first:][:width]
		top := row[0]
		for _, v := range row[1:] {
			top = max(top, v)
		}
		for i := range row {
			row[i] -= top
		}
	}
	slope := scale * math.Log2E
	for i := expFast(x, slope); i < len(x); i++ {
		x[i] = exp2(slope * x[i])
	}
	for first := 0; first < len(x); first += width {
		row := x[first:][:width]
		var sum float32
		for _, v := range row {
			sum += v
		}
		share := 1 / sum
		for i := range row {
			row[i] *= share
		}
	}
}

// Dot returns the dot product of a and b.
func Dot(a, b []float32) float32 { return blas.Sdot(len(a), a, 1, b, 1) }

// Mix sets y to p*a + q*b. It may be a or b itself.
func Mix(y []float32, p float32, a []float32, q float32, b []float32) {
	a, b = a[:len(y)], b[:len(y)]
	for i := mixFast(y, a, b, p, q); i < len(y); i++ {
		y[i] = p*a[i] + q*b[i]
	}
}

// Add adds a to y.
func Add(y, a []float32) { Mix(y, 1, y, 1, a) }

// Larger sets y to the larger of a and b.
func Larger(y, a, b []float32) {
	a, b = a[:len(y)], b[:len(y)]
	for i := largerFast(y, a, b); i < len(y); i++ {
		y[i] = max(a[i], b[i])
	}
}

// Route takes the gradient dy of Larger back to the input that won, which at
// a tie is a.
func Route(da, db, dy, a, b []float32) {
	n := len(dy)
	for i := routeFast(da[:n], db[:n], dy, a[:n], b[:n]); i < n; i++ {
		if da[i], db[i] = dy[i], 0; a[i] < b[i] {
			da[i], db[i] = 0, dy[i]
		}
	}
}

// A View is a matrix within a slice: element (i, k) is Values[i*Row+k*Column].
type View struct {
	Values      []float32
	Row, Column int
}

// Multiply sets c to a*b, where a is rows by depth and b is depth by width. The
// rows of b, and of c, start stride values apart.
func Multiply(c []float32, a View, b []float32, rows, depth, width, stride int) {
	_, _, _ = a.Values[(rows-1)*a.Row+(depth-1)*a.Column], b[(depth-1)*stride+width-1], c[(rows-1)*stride+width-1]
	multiply(&product{
		rows: rows, depth: depth, width: width, stride: stride,
		c: c, a: a.Values, aRow: a.Row, aColumn: a.Column, b: b, floor: noFloor,
	})
}

// Transpose sets to, which has a row for each column of from.
func Transpose(to, from []float32, columns int) {
	transpose(to[:len(from)], from, len(from)/columns, columns)
}

// Scale sets y to p*a.
func Scale(y []float32, p float32, a []float32) { Mix(y, p, a, 0, a) }

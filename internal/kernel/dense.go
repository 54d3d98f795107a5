package kernel

import "math"

// A Layer computes y = x*W + bias, followed by a ReLU if asked.
type Layer struct {
	Inputs, Outputs int
	ReLU            bool
	// Unbiased leaves the bias out, for at most MaxUnbiased outputs.
	Unbiased bool
	// Weights holds W, one row per input, and then any bias as a last row.
	Weights []float32
}

// Size is the length that Weights must have.
func (l *Layer) Size() int {
	if l.Unbiased {
		return l.Inputs * l.Outputs
	}
	return (l.Inputs + 1) * l.Outputs
}

// MaxUnbiased limits the outputs of an unbiased Layer.
const MaxUnbiased = 1 << 12

var zeroBias [MaxUnbiased]float32

func (l *Layer) split() (w, bias []float32) {
	n := l.Inputs * l.Outputs
	if l.Unbiased {
		return l.Weights[:n], zeroBias[:l.Outputs]
	}
	return l.Weights[:n], l.Weights[n:][:l.Outputs]
}

// floor is the least value that the layer puts out.
func (l *Layer) floor() float32 {
	if l.ReLU {
		return 0
	}
	return noFloor
}

var noFloor = float32(math.Inf(-1))

// Row computes the output y for one input x. It skips the weights of inputs
// that are zero: after a ReLU most are, and fetching weights is the main cost.
// Scratch needs room for Inputs values.
func (l *Layer) Row(y, x []float32, scratch []int32) {
	row(l, y[:l.Outputs], x[:l.Inputs], scratch[:l.Inputs])
}

// Forward computes a row of y for each row of x. With finite weights its
// results equal those of Row exactly: both add the terms in the same order.
func (l *Layer) Forward(y, x []float32) {
	w, bias := l.split()
	rows := len(x) / l.Inputs
	multiply(&product{
		rows: rows, depth: l.Inputs, width: l.Outputs, stride: l.Outputs,
		c: y[:rows*l.Outputs], a: x, aRow: l.Inputs, aColumn: 1, b: w, bias: bias, floor: l.floor(),
	})
}

// Gate takes the gradient dy of a ReLU's output y back to its input, as dz.
func Gate(dz, dy, y []float32) { gate(dz[:len(y)], dy[:len(y)], y) }

// WeightGradient sets dw, which is laid out as Weights, from the inputs x and
// the gradient dz before the ReLU.
func (l *Layer) WeightGradient(dw, x, dz []float32) {
	rows, n := len(x)/l.Inputs, l.Inputs*l.Outputs
	dz = dz[:rows*l.Outputs]
	multiply(&product{
		rows: l.Inputs, depth: rows, width: l.Outputs, stride: l.Outputs,
		c: dw[:n], a: x, aRow: 1, aColumn: l.Inputs, b: dz, floor: noFloor,
	})
	if l.Unbiased {
		return
	}
	multiply(&product{ // the bias is the weight of an input that is always 1
		rows: 1, depth: rows, width: l.Outputs, stride: l.Outputs,
		c: dw[n:][:l.Outputs], a: []float32{1}, b: dz, floor: noFloor,
	})
}

// Transposed returns the Layer that takes the gradient before l's ReLU back to
// l's inputs. Scratch needs room for Inputs*Outputs values.
func (l *Layer) Transposed(scratch []float32) Layer {
	w, _ := l.split()
	transpose(scratch[:len(w)], w, l.Inputs, l.Outputs)
	return Layer{Inputs: l.Outputs, Outputs: l.Inputs, Unbiased: true, Weights: scratch[:len(w)]}
}

// A product is c = max(floor, bias + a*b), where a is rows by depth and b is
// depth by width.
type product struct {
	rows, depth, width int
	stride             int // between the rows of b, and of c
	c, a, b            []float32
	aRow, aColumn      int       // element (i, k) is a[i*aRow+k*aColumn]
	bias               []float32 // nil for none
	floor              float32
}

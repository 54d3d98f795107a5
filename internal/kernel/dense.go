package kernel

import "math"

// A Layer computes y = x*W + bias, followed by a ReLU if asked.
type Layer struct {
	Inputs, Outputs int
	ReLU            bool
	// Weights holds W, one row per input, and then the bias as a last row.
	Weights []float32
}

// Size is the length that Weights must have.
func (l *Layer) Size() int { return (l.Inputs + 1) * l.Outputs }

func (l *Layer) split() (w, bias []float32) {
	n := l.Inputs * l.Outputs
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
		rows: rows, depth: l.Inputs, width: l.Outputs,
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
		rows: l.Inputs, depth: rows, width: l.Outputs,
		c: dw[:n], a: x, aRow: 1, aColumn: l.Inputs, b: dz, floor: noFloor,
	})
	multiply(&product{ // the bias is the weight of an input that is always 1
		rows: 1, depth: rows, width: l.Outputs,
		c: dw[n:][:l.Outputs], a: []float32{1}, b: dz, floor: noFloor,
	})
}

// InputGradient sets dx from the gradient dz before the ReLU. Scratch needs
// room for Inputs*Outputs values.
func (l *Layer) InputGradient(dx, dz, scratch []float32) {
	w, _ := l.split()
	scratch = scratch[:len(w)]
	transpose(scratch, w, l.Inputs, l.Outputs)
	rows := len(dz) / l.Outputs
	multiply(&product{
		rows: rows, depth: l.Outputs, width: l.Inputs,
		c: dx[:rows*l.Inputs], a: dz, aRow: l.Outputs, aColumn: 1, b: scratch, floor: noFloor,
	})
}

// A product is c = max(floor, bias + a*b), where a is rows by depth and b is
// depth by width.
type product struct {
	rows, depth, width int
	c, a, b            []float32
	aRow, aColumn      int       // element (i, k) is a[i*aRow+k*aColumn]
	bias               []float32 // nil for none
	floor              float32
}

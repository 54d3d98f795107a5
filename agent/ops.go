package agent

import (
	"fmt"
	"hash"
	"hash/fnv"
	"math"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"icsdqn/internal/kernel"
)

// fused adds a stage to the graph as one op, and its backward pass as another.
// The inputs are x and, if the stage has any, the weights that it is bound to.
// The gradient goes on to x only if x is hidden, that is, not the graph's input.
func fused(name string, s stage, hidden bool, inputs ...*gorgonia.Node) (*gorgonia.Node, error) {
	x := inputs[0]
	forward := matrixOp(name, x.Shape()[0], s.outputs(), func(y []float32, in []gorgonia.Value) {
		s.forward(y, floats(in[0]))
	})
	forward.wrt = []bool{hidden, true}[:len(inputs)]
	forward.derive = func(y, dy *gorgonia.Node) (gorgonia.Nodes, error) {
		// An op has one output, so both gradients lie in it, side by side.
		cut := 0
		if hidden {
			cut = x.Shape().TotalSize()
		}
		backward := matrixOp(name+"Gradient", 1, cut+weightCount(s), func(both []float32, in []gorgonia.Value) {
			s.backward(both[:cut], both[cut:], floats(in[0]), floats(in[1]), floats(in[2]))
		})
		both, err := backward.apply(dy, x, y)
		gradients, values := make(gorgonia.Nodes, len(inputs)), floats(backward.output)
		for i, share := range [][]float32{values[:cut], values[cut:]} {
			if err == nil && len(share) > 0 {
				view := tensor.New(tensor.WithShape(inputs[i].Shape()...), tensor.WithBacking(share))
				gradients[i], err = (&op{name: fmt.Sprint("part", i), output: view, compute: func([]gorgonia.Value) {}}).apply(both)
			}
		}
		return gradients, err
	}
	return forward.apply(inputs...)
}

// An objective returns the mean loss of a batch with the given number of
// outputs a row, and sets its gradient.
type objective func(gradient, y, target []float32, outputs int) float32

func meanSquaredError(gradient, q, target []float32, _ int) (sum float32) {
	scale := 2 / float32(len(q))
	for i := range q {
		sum += (q[i] - target[i]) * (q[i] - target[i])
		gradient[i] = scale * (q[i] - target[i])
	}
	return sum / float32(len(q))
}

// crossEntropy takes y as the logarithms of odds, and target as probabilities.
func crossEntropy(gradient, y, target []float32, classes int) (sum float32) {
	copy(gradient, y)
	kernel.Softmax(gradient, classes, 1)
	scale := float32(classes) / float32(len(y))
	for i, p := range gradient {
		if target[i] > 0 {
			sum -= target[i] * float32(math.Log(float64(p)))
		}
		gradient[i] = scale * (p - target[i])
	}
	return scale * sum
}

// apply adds the loss to the graph as one op. Unlike Gorgonia's own ops, it
// leaves y intact.
func (f objective) apply(y, target *gorgonia.Node) (*gorgonia.Node, error) {
	rows, outputs := y.Shape()[0], y.Shape()[1]
	loss, gradient := new(gorgonia.F32), make([]float32, rows*outputs)
	forward := &op{name: "loss", output: loss, wrt: []bool{true, false}}
	forward.compute = func(in []gorgonia.Value) {
		*loss = gorgonia.F32(f(gradient, floats(in[0]), floats(in[1]), outputs))
	}
	forward.derive = func(loss, dLoss *gorgonia.Node) (gorgonia.Nodes, error) {
		dy, err := matrixOp("lossGradient", rows, outputs, func(dy []float32, in []gorgonia.Value) {
			kernel.Scale(dy, scalar(in[1]), gradient)
		}).apply(loss, dLoss)
		return gorgonia.Nodes{dy, nil}, err
	}
	return forward.apply(y, target)
}

func floats(v gorgonia.Value) []float32 { return v.(*tensor.Dense).Float32s() }
func scalar(v gorgonia.Value) float32   { return float32(*v.(*gorgonia.F32)) }

// An op is a Gorgonia operation for one node. It owns its output, because
// Gorgonia would allocate a new one after every Reset.
type op struct {
	// name must spell out every parameter: Gorgonia merges nodes that have the
	// same name and inputs.
	name      string
	signature []hm.Type
	inputs    []gorgonia.Value
	output    gorgonia.Value
	compute   func(inputs []gorgonia.Value)

	// Only ops of the forward pass have these.
	wrt    []bool // which inputs get a gradient
	derive func(output, gradient *gorgonia.Node) (gorgonia.Nodes, error)
}

var _ gorgonia.SDOp = (*op)(nil)

func matrixOp(name string, rows, columns int, compute func(output []float32, inputs []gorgonia.Value)) *op {
	data := make([]float32, rows*columns)
	return &op{
		name:    name,
		output:  tensor.New(tensor.WithShape(rows, columns), tensor.WithBacking(data)),
		compute: func(inputs []gorgonia.Value) { compute(data, inputs) },
	}
}

func (o *op) apply(inputs ...*gorgonia.Node) (*gorgonia.Node, error) {
	for _, input := range inputs {
		o.inputs = append(o.inputs, valueOf(input))
		o.signature = append(o.signature, typeOf(input.Shape()))
	}
	o.signature = append(o.signature, typeOf(o.output.Shape()))
	return gorgonia.ApplyOp(o, inputs...)
}

// valueOf returns where the value of n is kept, which never moves.
func valueOf(n *gorgonia.Node) gorgonia.Value {
	if o, ok := n.Op().(*op); ok {
		return o.output
	}
	return n.Value()
}

func typeOf(shape tensor.Shape) hm.Type {
	if len(shape) == 0 {
		return tensor.Float32
	}
	return gorgonia.TensorType{Dims: len(shape), Of: tensor.Float32}
}

func (o *op) Arity() int            { return len(o.inputs) }
func (o *op) Type() hm.Type         { return hm.NewFnType(o.signature...) }
func (o *op) ReturnsPtr() bool      { return false }
func (o *op) CallsExtern() bool     { return false }
func (o *op) OverwritesInput() int  { return -1 }
func (o *op) String() string        { return o.name }
func (o *op) WriteHash(h hash.Hash) { h.Write([]byte(o.name)) }
func (o *op) DiffWRT(int) []bool    { return o.wrt }

func (o *op) Hashcode() uint32 {
	h := fnv.New32a()
	o.WriteHash(h)
	return h.Sum32()
}

func (o *op) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) {
	return o.output.Shape().Clone(), nil
}

func (o *op) Do(inputs ...gorgonia.Value) (gorgonia.Value, error) {
	o.compute(inputs)
	return o.output, nil
}

func (o *op) SymDiff(_ gorgonia.Nodes, output, gradient *gorgonia.Node) (gorgonia.Nodes, error) {
	return o.derive(output, gradient)
}

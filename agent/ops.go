package agent

import (
	"fmt"
	"hash"
	"hash/fnv"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"icsdqn/internal/kernel"
)

// dense adds a layer to the graph as one op. The last row of w is the bias.
// The gradient goes on to x only if x is hidden, that is, not the graph's input.
func dense(x, w *gorgonia.Node, relu, hidden bool) (*gorgonia.Node, error) {
	rows := x.Shape()[0]
	shape := kernel.Layer{Inputs: x.Shape()[1], Outputs: w.Shape()[1], ReLU: relu}
	with := func(w gorgonia.Value) kernel.Layer {
		l := shape
		l.Weights = floats(w)
		return l
	}
	forward := matrixOp(fmt.Sprintf("dense(relu=%t, hidden=%t)", relu, hidden), rows, shape.Outputs, func(y []float32, in []gorgonia.Value) {
		l := with(in[1])
		l.Forward(y, floats(in[0]))
	})
	forward.wrt = []bool{hidden, true}
	forward.derive = func(y, dz *gorgonia.Node) (_ gorgonia.Nodes, err error) {
		if relu {
			if dz, err = matrixOp("reluGradient", rows, shape.Outputs, func(dz []float32, in []gorgonia.Value) {
				kernel.Gate(dz, floats(in[0]), floats(in[1]))
			}).apply(dz, y); err != nil {
				return nil, err
			}
		}
		dw, err := matrixOp("weightGradient", shape.Inputs+1, shape.Outputs, func(dw []float32, in []gorgonia.Value) {
			shape.WeightGradient(dw, floats(in[0]), floats(in[1]))
		}).apply(x, dz)
		if err != nil || !hidden {
			return gorgonia.Nodes{nil, dw}, err
		}
		scratch := make([]float32, shape.Size())
		dx, err := matrixOp("inputGradient", rows, shape.Inputs, func(dx []float32, in []gorgonia.Value) {
			l := with(in[1])
			l.InputGradient(dx, floats(in[0]), scratch)
		}).apply(dz, w)
		return gorgonia.Nodes{dx, dw}, err
	}
	return forward.apply(x, w)
}

// meanSquaredError adds the loss to the graph as one op. Unlike Gorgonia's own
// ops, it leaves q intact.
func meanSquaredError(q, target *gorgonia.Node) (*gorgonia.Node, error) {
	loss := new(gorgonia.F32)
	forward := &op{name: "meanSquaredError", output: loss, wrt: []bool{true, false}}
	forward.compute = func(in []gorgonia.Value) {
		var sum float32
		q, target := floats(in[0]), floats(in[1])
		for i := range q {
			sum += (q[i] - target[i]) * (q[i] - target[i])
		}
		*loss = gorgonia.F32(sum / float32(len(q)))
	}
	forward.derive = func(_, dLoss *gorgonia.Node) (gorgonia.Nodes, error) {
		dq, err := matrixOp("errorGradient", q.Shape()[0], q.Shape()[1], func(dq []float32, in []gorgonia.Value) {
			q, target := floats(in[0]), floats(in[1])
			scale := 2 * scalar(in[2]) / float32(len(q))
			for i := range dq {
				dq[i] = scale * (q[i] - target[i])
			}
		}).apply(q, target, dLoss)
		return gorgonia.Nodes{dq, nil}, err
	}
	return forward.apply(q, target)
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

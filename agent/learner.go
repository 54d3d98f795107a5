package agent

import (
	"fmt"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A learner fits a Network to batches of target values.
type learner struct {
	*graph
	states, targets []float32 // the batch
	solver          *adam
}

func newLearner(n *Network, batchSize int, weightDecay float64) (*learner, error) {
	states, targets := make([]float32, batchSize*n.Inputs()), make([]float32, batchSize*n.Outputs())
	loss := meanSquaredError
	if n.Knots() > 0 {
		loss = crossEntropy
	}
	g, err := newGraph(n.stages(), n.weights, states, targets, loss)
	if err != nil {
		return nil, err
	}
	solver := &adam{weightDecay: weightDecay}
	solver.attach(n)
	return &learner{graph: g, states: states, targets: targets, solver: solver}, nil
}

// A graph is the forward and backward pass over a batch.
type graph struct {
	q, loss    *gorgonia.Node
	ops        []*op // each after those it depends on
	parameters []gorgonia.ValueGrad
}

// building guards Gorgonia's globals: Grad writes to a constant that all graphs share.
var building sync.Mutex

// newGraph shares the states and targets that it is given, and the weights to
// which the stages are bound.
func newGraph(stages []stage, bound, states, targets []float32, f objective) (*graph, error) {
	building.Lock()
	defer building.Unlock()
	g, outputs := gorgonia.NewGraph(), stages[len(stages)-1].outputs()
	x := matrixNode(g, "states", states, len(states)*outputs/len(targets))
	var weights gorgonia.Nodes
	var err error
	for i, s := range stages {
		inputs := gorgonia.Nodes{x}
		if size := weightCount(s); size > 0 {
			w := matrixNode(g, fmt.Sprint("weights", i), bound[:size], size)
			inputs, weights, bound = append(inputs, w), append(weights, w), bound[size:]
		}
		if x, err = fused(fmt.Sprint("stage", i), s, i > 0, inputs...); err != nil {
			return nil, err
		}
	}
	loss, err := f.apply(x, matrixNode(g, "targets", targets, outputs))
	if err != nil {
		return nil, err
	}
	gradients, err := gorgonia.Grad(loss, weights...)
	if err != nil {
		return nil, err
	}
	parameters := make([]gorgonia.ValueGrad, len(weights))
	for i, w := range weights {
		parameters[i] = parameter{w, gradients[i]}
	}
	ops, err := schedule(g)
	return &graph{q: x, loss: loss, ops: ops, parameters: parameters}, err
}

// schedule orders the ops of a graph.
func schedule(g *gorgonia.ExprGraph) (ops []*op, err error) {
	nodes, err := gorgonia.Sort(g)
	for _, n := range slices.Backward(nodes) {
		if o, ok := n.Op().(*op); ok {
			ops = append(ops, o)
		} else if n.Value() == nil {
			return nil, fmt.Errorf("agent: %v is neither a fused op nor an input", n)
		}
	}
	return ops, err
}

// run does the work of Gorgonia's tape machine, which would hand every step
// to another thread and wait to be woken.
func (g *graph) run() {
	for _, o := range g.ops {
		o.compute(o.inputs)
	}
}

// matrixNode makes an input over data. Inputs of one name would be merged.
func matrixNode(g *gorgonia.ExprGraph, name string, data []float32, columns int) *gorgonia.Node {
	value := tensor.New(tensor.WithShape(len(data)/columns, columns), tensor.WithBacking(data))
	return gorgonia.NewMatrix(g, tensor.Float32, gorgonia.WithName(name), gorgonia.WithShape(value.Shape()...), gorgonia.WithValue(value))
}

// set fills row i of the batch.
func (l *learner) set(i int, state []float32, targets [actions]float32) {
	copy(l.states[i*len(state):], state)
	copy(l.targets[i*actions:], targets[:])
}

// step descends once on the batch, and returns the loss before it did.
func (l *learner) step(rate float64) (float64, error) {
	l.run()
	l.solver.rate = rate
	return float64(scalar(valueOf(l.loss))), l.solver.Step(l.parameters)
}

// A parameter pairs weights with their gradient, which spares the copies that
// Gorgonia's BindDualValues makes.
type parameter struct{ weights, gradient *gorgonia.Node }

func (p parameter) Value() gorgonia.Value         { return p.weights.Value() }
func (p parameter) Grad() (gorgonia.Value, error) { return valueOf(p.gradient), nil }

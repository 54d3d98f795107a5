package agent

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"icsdqn/internal/kernel"
)

// A learner fits a Network to batches of target values.
type learner struct {
	*graph
	states, targets []float32 // the batch
	machine         gorgonia.VM
	solver          *adam
}

func newLearner(n *Network, batchSize int, weightDecay float64) (*learner, error) {
	states, targets := make([]float32, batchSize*n.Inputs()), make([]float32, batchSize*actions)
	g, err := newGraph(n.layers[:], states, targets)
	if err != nil {
		return nil, err
	}
	return &learner{
		graph:   g,
		states:  states,
		targets: targets,
		machine: gorgonia.NewTapeMachine(g.loss.Graph()),
		solver:  &adam{weightDecay: weightDecay},
	}, nil
}

// A graph is the forward and backward pass over a batch.
type graph struct {
	q, loss    *gorgonia.Node
	parameters []gorgonia.ValueGrad
}

// newGraph shares the weights, states and targets that it is given.
func newGraph(layers []kernel.Layer, states, targets []float32) (*graph, error) {
	g := gorgonia.NewGraph()
	x := matrixNode(g, "states", states, layers[0].Inputs)
	weights := make(gorgonia.Nodes, len(layers))
	var err error
	for i, layer := range layers {
		weights[i] = matrixNode(g, fmt.Sprint("weights", i), layer.Weights, layer.Outputs)
		if x, err = dense(x, weights[i], layer.ReLU, i > 0); err != nil {
			return nil, err
		}
	}
	loss, err := meanSquaredError(x, matrixNode(g, "targets", targets, x.Shape()[1]))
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
	return &graph{q: x, loss: loss, parameters: parameters}, nil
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
	l.machine.Reset()
	if err := l.machine.RunAll(); err != nil {
		return 0, err
	}
	l.solver.rate = rate
	return float64(scalar(l.loss.Value())), l.solver.Step(l.parameters)
}

func (l *learner) close() { _ = l.machine.Close() } // never fails without CUDA

// A parameter pairs weights with their gradient, which spares the copies that
// Gorgonia's BindDualValues makes.
type parameter struct{ weights, gradient *gorgonia.Node }

func (p parameter) Value() gorgonia.Value         { return p.weights.Value() }
func (p parameter) Grad() (gorgonia.Value, error) { return p.gradient.Value(), nil }

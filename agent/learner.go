package agent

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A learner fits a Network to batches of target values, on a Gorgonia graph
// that shares the network's weights.
type learner struct {
	states, targets []float32 // the batch, shared with the graph
	loss            *gorgonia.Node
	parameters      []gorgonia.ValueGrad
	machine         gorgonia.VM
	solver          *adam
}

func newLearner(n *Network, batchSize int, weightDecay float64) (*learner, error) {
	l := &learner{
		states:  make([]float32, batchSize*n.Inputs()),
		targets: make([]float32, batchSize*actions),
		solver:  &adam{weightDecay: weightDecay},
	}
	g := gorgonia.NewGraph()
	x := matrixNode(g, "states", l.states, n.Inputs())
	var weights gorgonia.Nodes
	var err error
	for i, layer := range n.layers {
		w := matrixNode(g, fmt.Sprint("weights", i), layer.Weights, layer.Outputs)
		weights = append(weights, w)
		if x, err = dense(x, w, layer.ReLU, i > 0); err != nil {
			return nil, err
		}
	}
	if l.loss, err = meanSquaredError(x, matrixNode(g, "targets", l.targets, actions)); err != nil {
		return nil, err
	}
	gradients, err := gorgonia.Grad(l.loss, weights...)
	if err != nil {
		return nil, err
	}
	for i, w := range weights {
		l.parameters = append(l.parameters, parameter{w, gradients[i]})
	}
	l.machine = gorgonia.NewTapeMachine(g)
	return l, nil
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

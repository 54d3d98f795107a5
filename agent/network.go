// Package agent is the deep Q-network of ICSDQN: it values two actions, normal
// and alert, in a state. Train makes a Network from recorded Experience, and a
// Scorer applies it. The layers are that paper's or those of another Kind, and
// Fit trains any of them as a plain classifier.
package agent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// The actions, which index the network's output.
const (
	normal = iota
	alert
	actions
)

// A Network maps a state, or a window of states, to the value of each action;
// or a table's row to the odds of each class. Once trained or unmarshalled it
// never changes, so any number of goroutines may share it.
type Network struct {
	shape   shape
	weights []float32 // of all stages, in order
	// optimizer is where training left off, so that it can be resumed.
	optimizer optimizerState
}

func qShape(d Design, inputs int) shape {
	return shape{Design: d.filled(), Inputs: uint32(inputs), Outputs: actions}
}

func newNetwork(s shape) *Network {
	n := &Network{shape: s, weights: make([]float32, weightCount(s.stages()...))}
	n.optimizer.moments = make([]float32, 2*len(n.weights))
	return n
}

// stages returns new stages over n's own weights.
func (n *Network) stages() []stage { return bind(n.weights, n.shape.stages()...) }

func bind(weights []float32, stages ...stage) []stage {
	for _, s := range stages {
		offset := 0
		for _, l := range s.layers() {
			l.Weights, l.offset = weights[offset:][:l.Size()], offset
			offset += l.Size()
		}
		weights = weights[offset:]
	}
	return stages
}

// randomNetwork starts with uniform weights and no bias: He's before a ReLU,
// and elsewhere small enough that a recurrence does not grow.
func randomNetwork(s shape, random *rand.Rand) *Network {
	n := newNetwork(s)
	stages := n.stages()
	for i, s := range stages {
		for _, l := range s.layers() {
			limit := math.Sqrt(6 / float64(l.Inputs))
			if i == len(stages)-1 {
				limit /= 10 // start undecided
			} else if !l.ReLU {
				limit /= 2
			}
			for i := range l.Inputs * l.Outputs {
				l.Weights[i] = float32(limit * (2*random.Float64() - 1))
			}
		}
		if cell, ok := s.(*arn); ok {
			cell.remember()
		}
	}
	return n
}

// ignoreUnused zeroes the weights of inputs that are 0 throughout e. Training
// cannot move those, and their random start would sway the score in service.
func (n *Network) ignoreUnused(e *Experience) {
	used := make([]bool, e.Width/n.shape.Kind.Window())
	for state := range slices.Chunk(e.States, len(used)) {
		for i, v := range state {
			used[i] = used[i] || v != 0
		}
	}
	first := n.stages()[0].layers()[0]
	for i := range first.Inputs {
		if !used[i%len(used)] {
			clear(part(first.Weights, i, first.Outputs))
		}
	}
}

// Design returns the network's kind and sizes.
func (n *Network) Design() Design { return n.shape.Design }

// Inputs is how many values the network takes.
func (n *Network) Inputs() int { return int(n.shape.Inputs) }

// Outputs is the number of its actions or classes.
func (n *Network) Outputs() int { return int(n.shape.Outputs) }

// Knots is how many knots a classifier's Columns have, and 0 for a Q-network.
func (n *Network) Knots() int { return int(n.shape.Knots) }

// The stored form is little-endian: the header, then the weights and Adam's
// moments as float32.
type header struct {
	Version uint32
	Shape   shape
	Steps   uint32 // Adam's
}

const formatVersion = 1

// MarshalBinary implements encoding.BinaryMarshaler.
func (n *Network) MarshalBinary() ([]byte, error) {
	data, err := binary.Append(nil, binary.LittleEndian, header{formatVersion, n.shape, n.optimizer.steps})
	if err != nil {
		return nil, err
	}
	return binary.Append(data, binary.LittleEndian, slices.Concat(n.weights, n.optimizer.moments))
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler. It leaves n as it was
// if data is damaged.
func (n *Network) UnmarshalBinary(data []byte) error {
	var h header
	headerSize, err := binary.Decode(data, binary.LittleEndian, &h)
	if err != nil {
		return errors.New("the network is cut short")
	}
	if h.Version != formatVersion {
		return fmt.Errorf("the network has format %d and this program reads format %d; try a newer icsdqn", h.Version, formatVersion)
	}
	if err := h.Shape.validate(); err != nil {
		return err
	}
	count := weightCount(h.Shape.stages()...)
	if want := headerSize + 3*4*count; len(data) != want {
		return fmt.Errorf("the network has %d bytes where %d inputs need %d", len(data), h.Shape.Inputs, want)
	}
	numbers := make([]float32, 3*count)
	if _, err := binary.Decode(data[headerSize:], binary.LittleEndian, numbers); err != nil {
		return err
	}
	if slices.ContainsFunc(numbers, notFinite) {
		return errors.New("the network has a weight that is not a finite number")
	}
	*n = Network{h.Shape, numbers[:count], optimizerState{h.Steps, numbers[count:]}}
	return nil
}

func notFinite(v float32) bool { return v-v != 0 }

// Package agent is the deep Q-network of ICSDQN: it values two actions, normal
// and alert, in a state. Train makes a Network from recorded Experience, and a
// Scorer applies it.
package agent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"icsdqn/internal/kernel"
)

// The actions, which index the network's output.
const (
	normal = iota
	alert
	actions
)

// MaxInputs limits the width of a state.
const MaxInputs = 1 << 16

// widths are the sizes of the layers after the state.
var widths = [...]int{64, 128, 64, 32, 16, actions}

// A Network maps a state to the value of each action. Once trained or
// unmarshalled it never changes, so any number of goroutines may share it.
type Network struct {
	weights []float32 // of all layers, in order
	layers  [len(widths)]kernel.Layer
	// optimizer is where training left off, so that it can be resumed.
	optimizer optimizerState
}

func weightCount(inputs int) (count int) {
	for _, outputs := range widths {
		count += (inputs + 1) * outputs
		inputs = outputs
	}
	return count
}

func newNetwork(inputs int) *Network {
	n := &Network{weights: make([]float32, weightCount(inputs))}
	n.optimizer.moments = make([]float32, 2*len(n.weights))
	rest := n.weights
	for i, outputs := range widths {
		l := &n.layers[i]
		*l = kernel.Layer{Inputs: inputs, Outputs: outputs, ReLU: i < len(widths)-1}
		l.Weights, rest = rest[:l.Size()], rest[l.Size():]
		inputs = outputs
	}
	return n
}

// randomNetwork starts with He's uniform weights and no bias.
func randomNetwork(inputs int, random *rand.Rand) *Network {
	n := newNetwork(inputs)
	for _, l := range n.layers {
		limit := math.Sqrt(6 / float64(l.Inputs))
		if !l.ReLU {
			limit /= 10 // start undecided
		}
		for i := range l.Inputs * l.Outputs {
			l.Weights[i] = float32(limit * (2*random.Float64() - 1))
		}
	}
	return n
}

// ignoreUnused zeroes the weights of inputs that are 0 throughout e. Training
// cannot move those, and their random start would sway the score in service.
func (n *Network) ignoreUnused(e *Experience) {
	used := make([]bool, e.Width)
	for row := range e.Attack {
		for i, v := range e.state(row) {
			used[i] = used[i] || v != 0
		}
	}
	first := n.layers[0]
	for i := range used {
		if !used[i] {
			clear(first.Weights[i*first.Outputs:][:first.Outputs])
		}
	}
}

// Inputs is the width of the states that the network takes.
func (n *Network) Inputs() int { return n.layers[0].Inputs }

// The stored form is little-endian: the version, the number of inputs and
// Adam's steps as uint32, then the weights and Adam's moments as float32.
const (
	formatVersion = 1
	headerSize    = 12
)

// MarshalBinary implements encoding.BinaryMarshaler.
func (n *Network) MarshalBinary() ([]byte, error) {
	data := binary.LittleEndian.AppendUint32(nil, formatVersion)
	data = binary.LittleEndian.AppendUint32(data, uint32(n.Inputs()))
	data = binary.LittleEndian.AppendUint32(data, n.optimizer.steps)
	return binary.Append(data, binary.LittleEndian, slices.Concat(n.weights, n.optimizer.moments))
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler. It leaves n as it was
// if data is damaged.
func (n *Network) UnmarshalBinary(data []byte) error {
	if len(data) < headerSize {
		return errors.New("the network is cut short")
	}
	version, inputs := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:])
	if version != formatVersion {
		return fmt.Errorf("the network has format %d and this program reads format %d; try a newer icsdqn", version, formatVersion)
	}
	if inputs < 1 || inputs > MaxInputs {
		return fmt.Errorf("the network claims %d inputs, outside 1 to %d", inputs, MaxInputs)
	}
	if want := headerSize + 3*4*weightCount(int(inputs)); len(data) != want {
		return fmt.Errorf("the network has %d bytes where %d inputs need %d", len(data), inputs, want)
	}
	read := newNetwork(int(inputs))
	numbers := make([]float32, 3*len(read.weights))
	if _, err := binary.Decode(data[headerSize:], binary.LittleEndian, numbers); err != nil {
		return err
	}
	read.optimizer = optimizerState{binary.LittleEndian.Uint32(data[8:]), numbers[copy(read.weights, numbers):]}
	if slices.ContainsFunc(numbers, notFinite) {
		return errors.New("the network has a weight that is not a finite number")
	}
	*n = *read
	return nil
}

func notFinite(v float32) bool { return v-v != 0 }

package agent

import (
	"fmt"

	"icsdqn/internal/kernel"
)

// chunk is how many states ScoreAll takes through the network together.
const chunk = 16

// A Scorer applies a Network. It holds scratch space, so each goroutine needs
// its own.
type Scorer struct {
	network *Network
	stages  []stage
	outputs [][]float32 // of each stage for one input, with capacity for a chunk
}

// NewScorer returns a Scorer of n.
func (n *Network) NewScorer() *Scorer {
	s := &Scorer{network: n, stages: n.stages()}
	for _, stage := range s.stages {
		s.outputs = append(s.outputs, make([]float32, stage.outputs(), chunk*stage.outputs()))
	}
	s.values(make([]float32, n.Inputs())) // the stages allocate now, and not on the forwarding path
	return s
}

// Score returns half of Q(alert) - Q(normal), which runs from about -1 for a
// surely normal state to about +1 for a sure attack. The state must hold
// Inputs finite values. Score allocates nothing.
func (s *Scorer) Score(state []float32) float32 {
	return score(s.values(state))
}

func score(q []float32) float32 { return (q[alert] - q[normal]) / 2 }

// Classify returns the probability of each of a classifier's classes, valid
// until the next call.
func (s *Scorer) Classify(row []float32) []float32 {
	odds := s.values(row)
	kernel.Softmax(odds, len(odds), 1)
	return odds
}

// ScoreAll scores len(scores) states that lie end to end. The results are
// those of Score: for an MLP to the bit, and otherwise but for rounding.
func (s *Scorer) ScoreAll(scores, states []float32) {
	width := s.network.Inputs()
	if len(states) != len(scores)*width {
		panic(fmt.Sprintf("agent: %d values are not %d states of width %d", len(states), len(scores), width))
	}
	for first := 0; first < len(scores); first += chunk {
		rows := min(chunk, len(scores)-first)
		x := states[first*width:][:rows*width]
		for i, output := range s.outputs {
			y := output[:rows*len(output)]
			s.stages[i].forward(y, x)
			x = y
		}
		for i := range rows {
			scores[first+i] = score(x[i*actions:])
		}
	}
}

// values returns Q for each action, valid until the next call.
func (s *Scorer) values(state []float32) []float32 {
	if len(state) != s.network.Inputs() {
		panic(fmt.Sprintf("agent: a state of width %d for a network of %d inputs", len(state), s.network.Inputs()))
	}
	x := state
	for i, y := range s.outputs {
		s.stages[i].forward(y, x)
		x = y
	}
	return x
}

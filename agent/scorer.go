package agent

import "fmt"

// chunk is how many states ScoreAll takes through the network together.
const chunk = 16

// A Scorer applies a Network. It holds scratch space, so each goroutine needs
// its own.
type Scorer struct {
	network *Network
	outputs [len(widths)][]float32 // of each layer for one state, with capacity for a chunk
	scratch []int32
}

// NewScorer returns a Scorer of n.
func (n *Network) NewScorer() *Scorer {
	s := &Scorer{network: n}
	widest := 0
	for i, l := range n.layers {
		s.outputs[i] = make([]float32, l.Outputs, chunk*l.Outputs)
		widest = max(widest, l.Inputs)
	}
	s.scratch = make([]int32, widest)
	return s
}

// Score returns half of Q(alert) - Q(normal), which runs from about -1 for a
// surely normal state to about +1 for a sure attack. The state must hold
// Inputs finite values. Score allocates nothing.
func (s *Scorer) Score(state []float32) float32 {
	return score(s.values(state))
}

func score(q []float32) float32 { return (q[alert] - q[normal]) / 2 }

// ScoreAll scores len(scores) states that lie end to end. The results are
// those of Score to the bit, so that a verdict never depends on batching.
func (s *Scorer) ScoreAll(scores, states []float32) {
	width := s.network.Inputs()
	if len(states) != len(scores)*width {
		panic(fmt.Sprintf("agent: %d values are not %d states of width %d", len(states), len(scores), width))
	}
	for first := 0; first < len(scores); first += chunk {
		rows := min(chunk, len(scores)-first)
		x := states[first*width:][:rows*width]
		for i, output := range &s.outputs {
			y := output[:rows*len(output)]
			s.network.layers[i].Forward(y, x)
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
	for i, y := range &s.outputs {
		s.network.layers[i].Row(y, x, s.scratch)
		x = y
	}
	return x
}

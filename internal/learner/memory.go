package learner

import (
	"math"
	"math/rand/v2"
	"slices"

	"icsdqn/agent"
	"icsdqn/policy"
)

// The most states that a Memory holds.
const (
	rehearsalRows = 20_000
	guardRows     = 10_000
)

// An experience is an agent's, with the kind of each attack.
type experience struct {
	agent.Experience
	kinds []string // empty for a normal row
}

func (e *experience) add(state []float32, example policy.Example) {
	e.Width, e.States = len(state), append(e.States, state...)
	e.describe(example)
}

func (e *experience) describe(example policy.Example) {
	e.Attack, e.kinds = append(e.Attack, example.Attack != ""), append(e.kinds, example.Attack)
	e.Weights = append(e.Weights, example.Weight)
}

func (e *experience) addAll(examples *policy.Examples) {
	if len(examples.Rows) > 0 {
		e.Width, e.States = examples.Width, examples.AppendStates(e.States)
	}
	for _, example := range examples.Rows {
		e.describe(example)
	}
}

func (e *experience) scores(n *agent.Network) []float32 {
	scores := make([]float32, len(e.Attack))
	n.NewScorer().ScoreAll(scores, e.States)
	return scores
}

// errors returns how far the network is from each row's reward, from 0 to 1.
func (e *experience) errors(n *agent.Network) []float32 {
	errors := e.scores(n)
	for row, score := range errors {
		if e.Attack[row] {
			score = -score
		}
		errors[row] = min(max(1+score, 0)/2, 1)
	}
	return errors
}

// sample returns at most about n rows that stand for all. Those that the
// network finds hard are likelier to be kept, and weigh less for it.
func (e *experience) sample(n int, network *agent.Network, random *rand.Rand) (examples policy.Examples) {
	priorities := e.errors(network)
	var total float64
	for row, err := range priorities {
		priorities[row] = e.Weights[row] * (0.01 + err)
		total += float64(priorities[row])
	}
	// Rows of the highest priority are sure to be kept; the rest share what is left.
	perPriority, left := math.Inf(1), n
	if len(priorities) > n {
		for _, p := range slices.Backward(slices.Sorted(slices.Values(priorities))) {
			if perPriority = float64(left) / total; float64(p)*perPriority < 1 {
				break
			}
			left, total = left-1, total-float64(p)
		}
	}
	for row, p := range priorities {
		if chance := min(float64(p)*perPriority, 1); random.Float64() < chance {
			examples.Add(e.States[row*e.Width:][:e.Width], policy.Example{Attack: e.kinds[row], Weight: e.Weights[row] / float32(chance)})
		}
	}
	return examples
}

package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
)

// rounds is the number of points on a training curve.
const rounds = 100

// A Round sums up a hundredth of a training run.
type Round struct {
	Step   int     `json:"step"`   // steps done at its end
	Reward float64 `json:"reward"` // mean per action, exploration included: -1 to 1
	Loss   float64 `json:"loss"`   // mean squared error of Q, or a classifier's cross-entropy
}

// Train runs deep Q-learning on recorded experience. After each step it calls
// progress, unless that is nil, with the steps done. It only reads e, and
// several calls may run at once.
func Train(ctx context.Context, e *Experience, s Settings, progress func(done, total int)) (*Network, []Round, error) {
	return fit(ctx, nil, e, s, progress)
}

// Resume is Train, going on from n's weights and optimiser state. It returns
// a new Network, and leaves n as it is.
func (n *Network) Resume(ctx context.Context, e *Experience, s Settings, progress func(done, total int)) (*Network, []Round, error) {
	if e.Width != n.Inputs() {
		return nil, nil, fmt.Errorf("the network takes %d inputs, and the states have %d", n.Inputs(), e.Width)
	}
	return fit(ctx, n, e, s, progress)
}

func fit(ctx context.Context, parent *Network, e *Experience, s Settings, progress func(done, total int)) (*Network, []Round, error) {
	if err := s.validate(); err != nil {
		return nil, nil, err
	}
	if err := e.validate(); err != nil {
		return nil, nil, err
	}
	d, err := newDQN(parent, e, s)
	if err != nil {
		return nil, nil, err
	}
	return d.online.network.descend(s.Steps, nil, func(first, end int) (Round, error) { return d.run(ctx, first, end, progress) })
}

// descend has run do the steps, a Round at a time, and returns n as trained.
func (n *Network) descend(steps int, progress func(done, total int), run func(first, end int) (Round, error)) (_ *Network, curve []Round, err error) {
	curve = make([]Round, min(rounds, steps))
	for i := range curve {
		if curve[i], err = run(i*steps/len(curve), (i+1)*steps/len(curve)); err != nil {
			return nil, nil, err
		}
		if slices.ContainsFunc(n.weights, notFinite) {
			return nil, nil, errors.New("training diverged; try a lower learning rate or smaller inputs")
		}
		if progress != nil {
			progress(curve[i].Step, steps)
		}
	}
	n.optimizer.steps += uint32(steps)
	return n, curve, nil
}

type dqn struct {
	Settings
	random         *rand.Rand
	environment    *environment
	memory         *memory
	online, target *Scorer
	learner        *learner // updates the online network in place
	actsPerStep    int
}

func newDQN(parent *Network, e *Experience, s Settings) (*dqn, error) {
	random := rand.New(rand.NewPCG(s.Seed, 0))
	shape := qShape(s.Design, e.Width)
	if parent != nil {
		shape = parent.shape
	}
	if err := shape.validate(); err != nil {
		return nil, err
	}
	online, target := randomNetwork(shape, random), newNetwork(shape)
	if parent == nil {
		online.ignoreUnused(e)
	} else {
		copy(online.weights, parent.weights)
		online.optimizer = optimizerState{parent.optimizer.steps, slices.Clone(parent.optimizer.moments)}
	}
	copy(target.weights, online.weights)
	learner, err := newLearner(online, s.BatchSize, s.WeightDecay)
	if err != nil {
		return nil, err
	}
	v := &environment{Experience: e, random: random}
	return &dqn{
		Settings:    s,
		random:      random,
		environment: v,
		memory:      newMemory(s.ReplayCapacity, v),
		online:      online.NewScorer(),
		target:      target.NewScorer(),
		learner:     learner,
		// A quarter of a batch is cheap. A large experience needs more to be
		// met in full.
		actsPerStep: min(max(s.BatchSize/4, len(e.Attack)/s.Steps+1), s.BatchSize),
	}, nil
}

// run is the paper's Algorithm 1, for the steps from first up to end.
func (d *dqn) run(ctx context.Context, first, end int, progress func(done, total int)) (Round, error) {
	var reward, loss float64
	batch := make([]int, d.BatchSize)
	for step := first; step < end; step++ {
		if err := ctx.Err(); err != nil {
			return Round{}, err
		}
		for range d.actsPerStep {
			row := d.environment.next()
			action := d.act(d.environment.state(row), d.epsilon(step))
			reward += float64(d.environment.reward(row, action))
			d.memory.store(row)
		}

		d.memory.sample(batch, d.random)
		for i, row := range batch {
			d.learner.set(i, d.environment.state(row), d.targets(row))
		}
		batchLoss, err := d.learner.step(d.rate(step))
		if err != nil {
			return Round{}, err
		}
		loss += batchLoss

		if (step+1)%d.TargetSync == 0 {
			copy(d.target.network.weights, d.online.network.weights)
		}
		if progress != nil {
			progress(step+1, d.Steps)
		}
	}
	steps := float64(end - first)
	return Round{Step: end, Reward: reward / steps / float64(d.actsPerStep), Loss: loss / steps}, nil
}

// act chooses epsilon-greedily.
func (d *dqn) act(state []float32, epsilon float64) (action int) {
	switch {
	case d.random.Float64() < epsilon:
		return d.random.IntN(actions)
	case d.online.Score(state) > 0:
		return alert
	default:
		return normal
	}
}

// targets returns r + discount * max Q'(next state) for both actions. Learning
// only the action taken would leave the other's value, and so the score, stale
// on just those states of which the network is sure.
func (d *dqn) targets(row int) [actions]float32 {
	var future float32
	if d.Discount > 0 && d.environment.hasNext(row) {
		future = float32(d.Discount) * slices.Max(d.target.values(d.environment.state(row+1)))
	}
	return [actions]float32{
		normal: d.environment.reward(row, normal) + future,
		alert:  d.environment.reward(row, alert) + future,
	}
}

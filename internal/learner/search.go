package learner

import (
	"context"

	"icsdqn/agent"
)

// search judges each candidate on the guard set: the last fold, with its
// drills, which no candidate has seen. So it needs no attack labels.
func search(ctx context.Context, taught, guard *experience, base agent.Settings, progress func(done, total int)) (agent.Candidates, error) {
	return agent.Search(ctx, base, progress, func(ctx context.Context, s agent.Settings) (agent.Confusion, error) {
		network, _, err := agent.Train(ctx, &taught.Experience, s, nil)
		if err != nil {
			return nil, err
		}
		class := map[bool]int{true: 1}
		confusion := agent.NewConfusion(2)
		for row, score := range guard.scores(network) {
			confusion[class[guard.Attack[row]]][class[score > minThreshold]] += float64(guard.Weights[row])
		}
		return confusion, nil
	})
}

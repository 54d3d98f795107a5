package gateway

import (
	"path/filepath"
	"testing"

	"icsdqn/agent"
	"icsdqn/checkpoints"
	"icsdqn/internal/learner"
	"icsdqn/internal/testenv"
	"icsdqn/policy"
)

func TestEachNetworkGuardsLiveTraffic(t *testing.T) {
	testenv.Long(t)
	for _, kind := range []agent.Kind{agent.ARN, agent.GRU, agent.MHASConv} {
		t.Run(kind.String(), func(t *testing.T) {
			settings := learner.DefaultSettings().Frugal()
			settings.Agent.Design, settings.Agent.Steps, settings.Agent.BatchSize = agent.Design{Kind: kind, Units: 16}, 1500, 32
			result, err := learner.Train(t.Context(), gasBaseline(), settings, nil)
			must(t, err)
			path := filepath.Join(t.TempDir(), "gas.ckpt")
			must(t, checkpoints.Save(path, &checkpoints.Checkpoint{Model: result.Model, Training: result.Training}))

			s := startSite(t, setup{Mode: policy.Enforce, Model: path})
			s.cycles(t, 30)
			if s.attackArrives(t) {
				t.Error("the attack arrived")
			}
			s.cycles(t, 30) // with the attack still in the window
		})
	}
}

package bench

import (
	"testing"

	"icsdqn/agent"
)

// BenchmarkSequence compares the networks that take a window of states with
// the same networks, on the same weights, in PyTorch: scoring one record, and a
// training step. Our step includes acting and replay, and PyTorch's does not.
func BenchmarkSequence(b *testing.B) {
	const steps = 100
	for _, kind := range []agent.Kind{agent.ARN, agent.GRU, agent.MHASConv} {
		compare := func(task, unit string, job networkJob, ours func(*testing.B, *agent.Experience, *agent.Network) float64) {
			b.Run(kind.String()+"/"+task, func(b *testing.B) {
				python, e := pythonWith(b, "torch"), syntheticWindows(kind.Window(), 0.5)
				network := trainKind(b, kind, e, steps)
				job.Experience, job.Network = e, marshal(b, network)
				seconds, peer := ours(b, e, network), runPeer(b, python, "peers/sequence.py", task, job)
				scores := make([]float32, len(e.Attack))
				network.NewScorer().ScoreAll(scores, e.States)
				checkSameScores(b, scores, peer.Scores)
				reportAgainst(b, "pytorch", unit, seconds, peer.Seconds)
			})
		}
		compare("score", "record", networkJob{Runs: 5}, func(b *testing.B, e *agent.Experience, n *agent.Network) float64 {
			scorer := n.NewScorer()
			return leastCPUTime(b, func() {
				for i := range e.Attack {
					scorer.Score(e.States[i*e.Width:][:e.Width])
				}
			}).Seconds() / float64(len(e.Attack))
		})
		compare("train", "step", networkJob{Batch: agent.DefaultSettings().BatchSize, Steps: steps, Runs: 3}, func(b *testing.B, e *agent.Experience, _ *agent.Network) float64 {
			return leastCPUTime(b, func() { trainKind(b, kind, e, steps) }).Seconds() / steps
		})
	}
}

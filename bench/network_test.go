package bench

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"icsdqn/agent"
	"icsdqn/internal/testenv"
)

// The share of zeros in a state matters, because the kernel skips them.
var stateKinds = []struct {
	name  string
	zeros float64
}{{"half-zeros", 0.5}, {"no-zeros", 0}}

// BenchmarkScore compares scoring with ONNX Runtime on the same weights, one
// record at a time, and with the peer given 256 records at a time.
func BenchmarkScore(b *testing.B) {
	for _, kind := range stateKinds {
		e := syntheticWindows(1, kind.zeros)
		for _, c := range []struct {
			name  string
			batch int
		}{{"one", 1}, {"batch", 256}} {
			b.Run(c.name+"/"+kind.name, func(b *testing.B) {
				python := pythonWith(b, "onnx, onnxruntime")
				network := trainKind(b, agent.MLP, e, 1000)
				scorer, scores := network.NewScorer(), make([]float32, len(e.Attack))
				ours := leastCPUTime(b, func() {
					if c.batch > 1 {
						scorer.ScoreAll(scores, e.States)
						return
					}
					for i := range scores {
						scores[i] = scorer.Score(e.States[i*e.Width:][:e.Width])
					}
				}).Seconds() / float64(len(scores))

				peer := runPeer(b, python, "peers/network.py", "score", networkJob{Experience: e, Network: marshal(b, network), Batch: c.batch, Runs: 40})
				checkSameScores(b, scores, peer.Scores)
				reportAgainst(b, "onnxruntime", "record", ours, peer.Seconds)
			})
		}
	}
}

// BenchmarkTrainStep compares all of Train, with its set-up, acting and replay,
// against PyTorch's forward pass, backward pass and fused Adam alone.
func BenchmarkTrainStep(b *testing.B) {
	const steps = 600
	for _, kind := range stateKinds {
		b.Run(kind.name, func(b *testing.B) {
			python, e := pythonWith(b, "torch"), syntheticWindows(1, kind.zeros)
			var network *agent.Network
			ours := leastCPUTime(b, func() { network = trainKind(b, agent.MLP, e, steps) }).Seconds() / steps
			scores := make([]float32, len(e.Attack))
			network.NewScorer().ScoreAll(scores, e.States)

			peer := runPeer(b, python, "peers/network.py", "train", networkJob{Experience: e, Batch: agent.DefaultSettings().BatchSize, Steps: steps, Runs: 5})
			// Both must have learned: a constant answer gets at most 0.73 right.
			if here, there := shareRight(e, scores), shareRight(e, peer.Scores); min(here, there) < 0.85 {
				b.Fatalf("training got %.3f of the states right here and %.3f in the peer", here, there)
			}
			reportAgainst(b, "pytorch", "step", ours, peer.Seconds)
		})
	}
}

func marshal(b *testing.B, network *agent.Network) []byte {
	stored, err := network.MarshalBinary()
	if err != nil {
		b.Fatal(err)
	}
	return stored
}

func checkSameScores(b *testing.B, here, there []float32) {
	for i, score := range here {
		if math.Abs(float64(score-there[i])) > 1e-4 {
			b.Fatalf("state %d scores %v here and %v in the peer", i, score, there[i])
		}
	}
}

// syntheticWindows has too many states for a branch predictor to learn.
func syntheticWindows(states int, zeros float64) *agent.Experience {
	rows, width := 4096/states, 96*states
	random := rand.New(rand.NewPCG(1, 2))
	e := &agent.Experience{Width: width}
	for range rows {
		state := make([]float32, width)
		for i := range state {
			if random.Float64() >= zeros {
				state[i] = random.Float32()
			}
		}
		e.States = append(e.States, state...)
		e.Attack = append(e.Attack, max(state[0], state[1]) > 0.7)
	}
	return e
}

func trainKind(b *testing.B, kind agent.Kind, e *agent.Experience, steps int) *agent.Network {
	settings := agent.DefaultSettings()
	settings.Design.Kind, settings.Steps = kind, steps
	network, _, err := agent.Train(b.Context(), e, settings, nil)
	if err != nil {
		b.Fatal(err)
	}
	return network
}

func shareRight(e *agent.Experience, scores []float32) float64 {
	right := 0
	for i, attack := range e.Attack {
		if attack == (scores[i] > 0) {
			right++
		}
	}
	return float64(right) / float64(len(e.Attack))
}

// leastCPUTime repeats work on one thread. The least CPU time is the figure
// that other programs on the machine disturb least.
func leastCPUTime(b *testing.B, work func()) time.Duration {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	used := func() time.Duration {
		var t unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t); err != nil {
			b.Fatal(err)
		}
		return time.Duration(t.Nano())
	}
	least := time.Duration(math.MaxInt64)
	for b.Loop() {
		start := used()
		work()
		least = min(least, used()-start)
	}
	return least
}

func reportAgainst(b *testing.B, peer, unit string, ourSeconds, peerSeconds float64) {
	b.ReportMetric(0, "ns/op") // hides it
	b.ReportMetric(ourSeconds*1e6, "us/"+unit)
	b.ReportMetric(peerSeconds*1e6, peer+"-us/"+unit)
	b.ReportMetric(peerSeconds/ourSeconds, "x-"+peer)
}

// pythonWith returns the peers' interpreter, if it can import the modules.
func pythonWith(b *testing.B, modules string) string {
	python := cmp.Or(os.Getenv("ICSDQN_PYTHON"), "python3")
	if exec.CommandContext(b.Context(), python, "-c", "import "+modules).Run() != nil {
		testenv.Missing(b, "%s cannot import %s; set ICSDQN_PYTHON to a Python that can", python, modules)
	}
	return python
}

type networkJob struct {
	*agent.Experience
	Network            []byte
	Batch, Steps, Runs int
}

type networkResult struct {
	Seconds float64
	Scores  []float32
}

func runPeer(b *testing.B, python, script, task string, job networkJob) (result networkResult) {
	input, err := json.Marshal(job)
	if err != nil {
		b.Fatal(err)
	}
	peer := exec.CommandContext(b.Context(), python, "-B", script, task)
	peer.Env = append(os.Environ(), "OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1")
	peer.Stdin, peer.Stderr = bytes.NewReader(input), os.Stderr
	output, err := peer.Output()
	if err != nil {
		b.Fatal(err)
	}
	if err := json.Unmarshal(output, &result); err != nil {
		b.Fatal(err)
	}
	return result
}

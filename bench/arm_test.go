package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"icsdqn/internal/armlog"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/statemonitor"
)

// An svmProblem is the paper's first classifier: standstills at grasp and place
// against the rest, on joint positions, velocities and gripper.
type svmProblem struct {
	points   [][]float32
	positive []bool
}

// newSVMProblem takes every step-th sample, and adds noise.
func newSVMProblem(runs []statemonitor.Run, first, step int, noise float64) (p svmProblem) {
	random := rand.New(rand.NewPCG(uint64(first), 0))
	for _, run := range runs {
		for i := 1 + first; i < len(run.Samples); i += step {
			s, last := run.Samples[i], run.Samples[i-1]
			point := []float32{float32(s.Gripper)}
			for j, q := range s.Position {
				velocity := (q - last.Position[j]) / max(s.Time-last.Time, 0.005)
				point = append(point, float32(q+noise*random.NormFloat64()), float32(5*velocity+noise*random.NormFloat64()))
			}
			p.points = append(p.points, point)
			p.positive = append(p.positive, run.States[i] == statemonitor.Grasp || run.States[i] == statemonitor.Place)
		}
	}
	return p
}

func (p svmProblem) save(tb testing.TB) string {
	var text []byte
	for i, point := range p.points {
		text = append(text, map[bool]string{true: "1", false: "-1"}[p.positive[i]]...)
		for d, x := range point {
			text = fmt.Appendf(text, " %d:%g", d+1, x)
		}
		text = append(text, '\n')
	}
	path := filepath.Join(tb.TempDir(), "problem")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

// runLibsvm returns a program's output and CPU time.
func runLibsvm(tb testing.TB, program string, args ...string) (string, time.Duration) {
	cmd := exec.Command(testenv.Program(tb, program), args...)
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s: %v", program, err)
	}
	return string(out), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// compareWithLibsvm checks that svm-train finds the same machine, and returns
// its CPU time and the share of test points on which the two agree.
func compareWithLibsvm(tb testing.TB, ours *statemonitor.SVM, train, test svmProblem) (cpu time.Duration, agreement float64) {
	model, predictions := filepath.Join(tb.TempDir(), "model"), filepath.Join(tb.TempDir(), "predictions")
	out, cpu := runLibsvm(tb, "svm-train", "-c", fmt.Sprint(ours.C), "-g", fmt.Sprint(ours.Gamma), train.save(tb), model)
	objective, err := strconv.ParseFloat(regexp.MustCompile(`obj = ([^,]+)`).FindStringSubmatch(out)[1], 64)
	if err != nil || math.Abs(ours.Objective/objective-1) > 1e-4 {
		tb.Errorf("the objective is %g, and libsvm's %g (%v)", ours.Objective, objective, err)
	}
	runLibsvm(tb, "svm-predict", test.save(tb), model, predictions)
	text, err := os.ReadFile(predictions)
	if err != nil {
		tb.Fatal(err)
	}
	same := 0
	for i, label := range strings.Fields(string(text)) {
		if ours.Positive(test.points[i]) == (label == "1") {
			same++
		}
	}
	if agreement = float64(same) / float64(len(test.points)); agreement < 0.995 {
		tb.Errorf("%d of %d predictions are libsvm's", same, len(test.points))
	}
	return cpu, agreement
}

func TestSVMMatchesLibsvm(t *testing.T) {
	runs := []statemonitor.Run{sim.NewArm(1, 20).Cycles(20)}
	train, test := newSVMProblem(runs, 0, 2, 0.3), newSVMProblem(runs, 1, 2, 0.3)
	for _, p := range []statemonitor.Params{{C: 0.1, Gamma: 0.02}, {C: 10, Gamma: 0.1}, {C: 300, Gamma: 1}} {
		compareWithLibsvm(t, statemonitor.FitSVM(train.points, train.positive, p), train, test)
	}
}

func ur3eRuns(b *testing.B) []statemonitor.Run {
	task := statemonitor.PickAndPlace()
	recordings, err := armlog.Load([]string{testenv.Data(b, "arm/ur3e-cycles.csv.gz")}, armlog.Options{}, &task)
	if err != nil {
		b.Fatal(err)
	}
	return armlog.Runs(recordings)
}

// BenchmarkFitSVM fits UR3e samples, against svm-train less the time that it
// takes to read them.
func BenchmarkFitSVM(b *testing.B) {
	runs := ur3eRuns(b)
	for _, step := range []int{14, 2} {
		train, test := newSVMProblem(runs, 0, step, 0), newSVMProblem(runs, 1, step, 0)
		for _, p := range []statemonitor.Params{{C: 1, Gamma: 1.0 / 13}, {C: 8.9, Gamma: 0.08}, {C: 300, Gamma: 1}} {
			b.Run(fmt.Sprintf("points=%d/C=%g/gamma=%.2g", len(train.points), p.C, p.Gamma), func(b *testing.B) {
				oneClass := svmProblem{train.points, make([]bool, len(train.points))}
				_, reading := runLibsvm(b, "svm-train", oneClass.save(b), filepath.Join(b.TempDir(), "model"))
				var machine *statemonitor.SVM
				ours := leastCPUTime(b, func() { machine = statemonitor.FitSVM(train.points, train.positive, p) })
				peer, agreement := compareWithLibsvm(b, machine, train, test)
				reportAgainst(b, "libsvm", "fit", ours.Seconds(), (peer - reading).Seconds())
				b.ReportMetric(100*agreement, "%same")
			})
		}
	}
}

// BenchmarkJudgeArm times one sample through the whole monitor.
func BenchmarkJudgeArm(b *testing.B) {
	judge := func(b *testing.B, train []statemonitor.Run, samples []statemonitor.Sample) {
		model, _, err := statemonitor.Train(b.Context(), train, statemonitor.PickAndPlace(), statemonitor.DefaultSearch)
		if err != nil {
			b.Fatal(err)
		}
		monitor := model.NewMonitor()
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			monitor.Judge(samples[i%len(samples)])
		}
	}
	b.Run("simulated-1kHz", func(b *testing.B) {
		judge(b, []statemonitor.Run{sim.NewArm(1, sim.ArmRate).Cycles(30)}, sim.NewArm(2, 1000).Cycles(2).Samples)
	})
	b.Run("UR3e", func(b *testing.B) {
		runs := ur3eRuns(b)
		judge(b, runs[1:], runs[0].Samples)
	})
}

// Package armeval measures the arm monitor on runs that it was not trained on.
package armeval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"icsdqn/internal/armlog"
	"icsdqn/statemonitor"
)

// Settings say how to evaluate.
type Settings struct {
	Task   statemonitor.Task
	Search statemonitor.Search
	// Folds is how many parts the runs are dealt into. Each part is judged by
	// a model trained on the others.
	Folds int
	// Faults are recordings in which every cycle went wrong.
	Faults []armlog.Recording
	// Progress is told how far each stage has come.
	Progress func(stage string, done, total int)
}

// Evaluate cross-validates the monitor on labelled recordings of normal work.
func Evaluate(ctx context.Context, recordings []armlog.Recording, s Settings) (*Result, error) {
	if len(s.Task.States) < 2 {
		return nil, errors.New("a task with one state has no order to evaluate; name the gripper with --gripper, or give labels and --task")
	}
	if len(s.Faults) > 0 && len(s.Faults[0].Samples[0].Position) != len(recordings[0].Samples[0].Position) {
		return nil, errors.New("the faults have another number of joints than the logs; give recordings of one arm")
	}
	result := newResult(s)
	if len(recordings) < s.Folds {
		recordings, result.WholeRuns = cut(recordings, s.Folds), false
	}
	if len(recordings) < s.Folds {
		return nil, fmt.Errorf("%d cycles are too few to hold out %d parts; record more, or lower --folds", len(recordings), s.Folds)
	}
	result.Runs = len(recordings)
	for fold := range s.Folds {
		var train, test []statemonitor.Run
		for i, rec := range recordings {
			if i%s.Folds == fold {
				test = append(test, rec.Run)
			} else {
				train = append(train, rec.Run)
			}
		}
		search := func(method string) statemonitor.Search {
			s.Search.Progress = func(done, total int) {
				s.Progress(fmt.Sprintf("%s, fold %d of %d", method, fold+1, s.Folds), done, total)
			}
			return s.Search
		}
		model, _, err := statemonitor.Train(ctx, train, s.Task, search("PSO-H-SVM"))
		if err != nil {
			return nil, fmt.Errorf("without the held-out part, %w", err)
		}
		plain, tuned, err := model.Baselines(ctx, train, search("PSO-SVM"))
		if err != nil {
			return nil, err
		}
		result.addParams(model, plain, tuned)
		for _, run := range test {
			result.Methods[0].count(run.States, plain.Classify(run.Samples))
			result.Methods[1].count(run.States, tuned.Classify(run.Samples))
			result.judgeNormal(model, run)
			result.judgeLateStarts(model, run)
			result.judgeAttacks(model, run)
		}
		for i, faults := range s.Faults {
			// A fault's run is judged by the model that has not seen that run.
			run := slices.IndexFunc(recordings, func(rec armlog.Recording) bool { return rec.Name != "" && rec.Name == faults.Name })
			if run < 0 {
				run = i
			}
			if run%s.Folds == fold {
				result.judgeFaults(model, faults)
			}
		}
	}
	result.finish()
	return result, nil
}

// cut divides each recording into up to n parts of whole cycles.
func cut(recordings []armlog.Recording, n int) []armlog.Recording {
	var parts []armlog.Recording
	for _, rec := range recordings {
		starts := append(rec.Cycles(), len(rec.Samples))
		cycles := len(starts) - 1
		for part := range n {
			if from, to := starts[part*cycles/n], starts[(part+1)*cycles/n]; from < to {
				parts = append(parts, armlog.Recording{Run: rec.Slice(from, to)})
			}
		}
	}
	return parts
}

// judge streams samples through a new monitor.
func judge(model *statemonitor.Model, samples []statemonitor.Sample) []statemonitor.Verdict {
	monitor, verdicts := model.NewMonitor(), make([]statemonitor.Verdict, len(samples))
	for i, s := range samples {
		verdicts[i] = monitor.Judge(s)
	}
	return verdicts
}

func alerts(v statemonitor.Verdict) bool { return v.Alert != statemonitor.NoAlert }

// countCycles counts the cycles, given by their starts, that hold an alert.
func (s *Share) countCycles(starts []int, verdicts []statemonitor.Verdict) {
	bounds := append(slices.Clip(starts), len(verdicts))
	for c := range starts {
		s.add(slices.ContainsFunc(verdicts[bounds[c]:bounds[c+1]], alerts))
	}
}

func (r *Result) judgeNormal(model *statemonitor.Model, run statemonitor.Run) {
	verdicts := judge(model, run.Samples)
	said := make([]statemonitor.State, len(verdicts))
	for i, v := range verdicts {
		said[i] = v.State
		r.Confusion[run.States[i]-1][v.State-1]++
	}
	r.Methods[2].count(run.States, said)
	r.FalseAlerts.countCycles(run.Cycles(), verdicts)

	// The paper's own rule takes every change of the classifier at its word.
	bare := make([]statemonitor.Verdict, len(said))
	for i := 1; i < len(said); i++ {
		if run.Samples[i].Follows(run.Samples[i-1]) && !r.task.Legal(said[i-1], said[i]) {
			bare[i].Alert = statemonitor.IllegalTransition
		}
	}
	r.PaperRuleFalseAlerts.countCycles(run.Cycles(), bare)
	if len(run.Samples) > len(r.longest.Samples) {
		r.longest, r.longestVerdicts = run, verdicts
	}
}

// judgeLateStarts starts a monitor in the middle of each visit to a state.
func (r *Result) judgeLateStarts(model *statemonitor.Model, run statemonitor.Run) {
	const watched = 10 // seconds
	for from, to := range run.Visits() {
		start := (from + to) / 2
		end := start
		for end < len(run.Samples) && run.Samples[end].Time < run.Samples[start].Time+watched {
			end++
		}
		r.LateStartAlerts.add(slices.ContainsFunc(judge(model, run.Samples[start:end]), alerts))
	}
}

func (r *Result) judgeAttacks(model *statemonitor.Model, run statemonitor.Run) {
	for _, a := range attacksOn(run, r.task) {
		i := slices.IndexFunc(r.Kinds, func(k KindResult) bool { return k.Kind == a.Kind })
		if i < 0 {
			i, r.Kinds = len(r.Kinds), append(r.Kinds, KindResult{Kind: a.Kind, Table3: r.isPapersTask() && slices.Contains(table3, a.Kind)})
		}
		for style, limits := range map[*Detection][]statemonitor.Limits{&r.Kinds[i].Abrupt: nil, &r.Kinds[i].Blended: model.Limits()} {
			if samples, start := a.play(limits); start < len(samples) {
				style.count(samples[start:], judge(model, samples)[start:])
			}
		}
	}
	slices.SortFunc(r.Kinds, func(a, b KindResult) int {
		return cmp.Or(cmp.Compare(a.Overwritten, b.Overwritten), cmp.Compare(a.With, b.With))
	})
}

// judgeFaults takes a recording without cycle marks as one cycle.
func (r *Result) judgeFaults(model *statemonitor.Model, faults armlog.Recording) {
	if faults.Marks == nil {
		faults.Marks = []int{0}
	}
	r.Faults.countCycles(faults.Marks, judge(model, faults.Samples))
}

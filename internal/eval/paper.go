package eval

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"icsdqn/internal/dataset"
)

// The paper's protocol keeps only the complete rows, which are the write
// commands, and tests on a few drawn at random.
const (
	paperTestRows = 1000
	paperRepeats  = 10
	paperFolds    = 6
)

var paperSizes = []int{5000, 10_000, 20_000, 30_000}

// PaperFigures are the paper's other experiments. The Result that holds them
// pools the ten repeats, whose test sets are of one size, so its accuracy is
// their mean.
type PaperFigures struct {
	Rows       int       `json:"rows"`
	Accuracies []float64 `json:"accuracy_by_repeat"`
	FoldAUCs   []float64 `json:"auc_by_fold"`
	BySize     []Size    `json:"by_training_size"`

	folds []curve
}

// A Size is the figures for one number of training rows.
type Size struct {
	Rows int `json:"rows"`
	Metrics
}

func runPaper(ctx context.Context, data *dataset.Dataset, s Settings, progress Progress) (*Result, error) {
	writes := data.Filter(func(row int) bool { r := &data.Records[row]; return !r.Reply && len(r.Values) > 0 })
	rows := len(writes.Records)
	if rows < 2*paperTestRows {
		return nil, fmt.Errorf("the paper's split needs %d write commands, and the dataset has %d; use --split time", 2*paperTestRows, rows)
	}
	s.Learner = s.Learner.AsInPaper()

	var experiments []experiment
	for repeat := range paperRepeats {
		experiments = append(experiments, interleaved(writes, s.random(repeat).Perm(rows), rows-paperTestRows))
	}
	order := s.random(0).Perm(rows)
	for fold := range paperFolds {
		from, to := rows*fold/paperFolds, rows*(fold+1)/paperFolds
		experiments = append(experiments, interleaved(writes, slices.Concat(order[:from], order[to:], order[from:to]), rows-(to-from)))
	}
	sizes := slices.DeleteFunc(slices.Clone(paperSizes), func(size int) bool { return size >= rows-paperTestRows })
	for _, size := range sizes {
		experiments = append(experiments, experiment{training: labelOnly(writes, order[:size]), test: experiments[0].test})
	}
	trials, err := runAll(ctx, experiments, s, progress)
	if err != nil {
		return nil, err
	}

	figures := &PaperFigures{Rows: rows}
	pooled := &trial{trained: trials[0].trained, test: writes}
	for _, t := range trials[:paperRepeats] {
		pooled.rows = append(pooled.rows, t.rows...)
		figures.Accuracies = append(figures.Accuracies, measure(t.rows, alerted).Accuracy)
	}
	for _, t := range trials[paperRepeats:][:paperFolds] {
		c := sweep(t.rows)
		figures.folds, figures.FoldAUCs = append(figures.folds, c), append(figures.FoldAUCs, c.area())
	}
	for i, t := range trials[paperRepeats+paperFolds:] {
		figures.BySize = append(figures.BySize, Size{sizes[i], measure(t.rows, alerted)})
	}
	figures.BySize = append(figures.BySize, Size{rows - paperTestRows, measure(trials[0].rows, alerted)})
	result := pooled.result(s)
	result.Paper = figures
	return result, nil
}

func runAll(ctx context.Context, experiments []experiment, s Settings, progress Progress) ([]*trial, error) {
	trials := make([]*trial, len(experiments))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	var done atomic.Int64
	progress("Experiments", 0, len(experiments))
	for i, e := range experiments {
		group.Go(func() (err error) {
			trials[i], err = e.run(ctx, s, nil)
			progress("Experiments", int(done.Add(1)), len(experiments))
			return err
		})
	}
	return trials, group.Wait()
}

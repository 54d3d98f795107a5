package eval

import (
	"math"
	"slices"
	"testing"
	"time"

	"icsdqn/internal/dataset"
	"icsdqn/record"
)

func TestMetricsAndCurve(t *testing.T) {
	rows := []judged{
		{attack: true, alert: true, suspicion: math.Inf(1)},
		{attack: true, alert: true, suspicion: 0.9},
		{alert: true, suspicion: 0.6},
		{attack: true, suspicion: 0.1},
		{suspicion: 0.1},
		{suspicion: -1},
		{suspicion: -1},
	}
	want := Metrics{TP: 2, FP: 1, FN: 1, TN: 3, Accuracy: 5.0 / 7, Precision: 2.0 / 3, Recall: 2.0 / 3, F1: 2.0 / 3, FPR: 0.25, FNR: 1.0 / 3}
	if got := measure(rows, alerted); got != want {
		t.Errorf("got %+v", got)
	}
	if got := measure(rows, byRule); got.TP != 1 || got.FP != 0 {
		t.Errorf("rules alone: %+v", got)
	}
	// Of the 12 pairs of an attack and a normal row, one is wrong and one a tie.
	if got := sweep(rows).area(); math.Abs(got-10.5/12) > 1e-12 {
		t.Errorf("area %v", got)
	}
}

func TestEpisodesSplitByAttackAndByGap(t *testing.T) {
	tr := &trial{test: new(dataset.Dataset)}
	for i, row := range []struct {
		second, attack int
		alert          bool
	}{{0, 1, false}, {5, 2, false}, {30, 1, true}, {61, 1, true}, {62, 0, true}} {
		tr.test.Append(&record.Record{Time: time.Unix(int64(row.second), 0)}, record.Unlabelled)
		tr.test.Attacks = append(tr.test.Attacks, dataset.Attack{Number: row.attack})
		tr.rows = append(tr.rows, judged{row: i, attack: row.attack > 0, alert: row.alert})
	}
	want := Episodes{Total: 3, Found: 2, Share: 2.0 / 3, AtOnce: 1, MeanDelay: 15, MedianDelay: 30, MaxDelay: 30}
	if got := summarize(tr.episodes()); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestRandomSplitHidesTestLabelsFromTraining(t *testing.T) {
	data := &dataset.Dataset{Window: record.Window{Labels: []record.Label{record.Attack, record.Normal, record.Attack}}}
	e := interleaved(data, []int{2, 1, 0}, 2)
	if !slices.Equal(e.training.Labels, []record.Label{record.Unlabelled, record.Normal, record.Attack}) ||
		!slices.Equal(e.test.Labels, []record.Label{record.Attack, record.Unlabelled, record.Unlabelled}) {
		t.Errorf("training %v, test %v", e.training.Labels, e.test.Labels)
	}
}

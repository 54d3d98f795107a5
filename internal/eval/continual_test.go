package eval

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"icsdqn/internal/dataset"
	"icsdqn/policy"
	"icsdqn/record"
)

// minutes returns a dataset of one row a minute.
func minutes(labels ...record.Label) *dataset.Dataset {
	data := new(dataset.Dataset)
	for i, label := range labels {
		data.Append(&record.Record{Time: time.Unix(int64(60*i), 0)}, label)
		data.Attacks = append(data.Attacks, dataset.Attack{})
	}
	return data
}

func TestOperatorAnswersAGroupLateAndByItsMajority(t *testing.T) {
	data := minutes(append([]record.Label{record.Attack}, slices.Repeat([]record.Label{record.Normal}, 12)...)...)
	for wrong, want := range map[float64]record.Label{0: record.Normal, 1: record.Attack} {
		o := newOperator(data, wrong, rand.New(rand.NewPCG(1, 1)))
		for row := range data.Records {
			lessons := o.watch(row, policy.Verdict{Alert: row < 3})
			if row != 10 && len(lessons) > 0 {
				t.Fatalf("an answer after %d minutes", row)
			}
			if row == 10 && (len(lessons) != 1 || !slices.Equal(lessons[0].Window.Labels, []record.Label{want, want, want})) {
				t.Fatalf("with %v of verdicts wrong: %+v", wrong, lessons)
			}
		}
	}
}

func TestOperatorReportsOneMissedEpisodeInTen(t *testing.T) {
	// Rows a minute apart are an episode each, and the last ten are not due yet.
	data := minutes(slices.Repeat([]record.Label{record.Attack}, 45)...)
	o := newOperator(data, 0, rand.New(rand.NewPCG(1, 1)))
	for row := range data.Records {
		o.watch(row, policy.Verdict{})
	}
	if want := (Verdicts{Missed: 3}); o.Verdicts != want {
		t.Errorf("got %+v", o.Verdicts)
	}
}

package agent

import (
	"math"
	"testing"
)

func TestMarks(t *testing.T) {
	c := Confusion{{6, 2, 0}, {1, 1, 0}, {0, 0, 0}}
	if got, rows := c.Of(1); got != (Marks{Accuracy: 0.7, Precision: 1.0 / 3, Recall: 0.5, F1: 0.4}) || rows != 2 {
		t.Errorf("class 1 has %+v of %v rows", got, rows)
	}
	if got := c.Overall(); got.Accuracy != 0.7 || got.Recall != 0.625 || math.Abs(got.F1-0.6) > 1e-9 {
		t.Errorf("over the two classes that have rows: %+v", got)
	}
}

package eval

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/integrate"

	"icsdqn/agent"
)

// Metrics are the usual figures, with attack as the positive class. A ratio
// with nothing to divide by is 0.
type Metrics struct {
	TP int `json:"tp"`
	FP int `json:"fp"`
	FN int `json:"fn"`
	TN int `json:"tn"`

	Accuracy  float64 `json:"accuracy"`
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
	FPR       float64 `json:"fpr"`
	// FNR is the share of attacks that were missed.
	FNR float64 `json:"fnr"`
}

func (m Metrics) errors() int { return m.FP + m.FN }

func ratio(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

// measure returns the metrics of a detector that alerts where flags says.
func measure(rows []judged, flags func(judged) bool) Metrics {
	var m Metrics
	for _, j := range rows {
		switch alert := flags(j); {
		case alert && j.attack:
			m.TP++
		case alert:
			m.FP++
		case j.attack:
			m.FN++
		default:
			m.TN++
		}
	}
	marks, _ := agent.Confusion{{float64(m.TN), float64(m.FP)}, {float64(m.FN), float64(m.TP)}}.Of(1)
	m.Accuracy, m.Precision, m.Recall, m.F1 = marks.Accuracy, marks.Precision, marks.Recall, marks.F1
	m.FPR, m.FNR = ratio(m.FP, m.FP+m.TN), ratio(m.FN, m.TP+m.FN)
	return m
}

func alerted(j judged) bool { return j.alert }
func byRule(j judged) bool  { return math.IsInf(j.suspicion, 1) }
func never(judged) bool     { return false }

// A curve is what each possible threshold would give, from the highest down.
type curve struct {
	fpr, recall, precision []float64
}

func sweep(rows []judged) curve {
	rows = slices.Clone(rows)
	slices.SortFunc(rows, func(a, b judged) int { return cmp.Compare(b.suspicion, a.suspicion) })
	all := measure(rows, never)
	c := curve{fpr: []float64{0}, recall: []float64{0}, precision: []float64{1}}
	caught := 0
	for i, j := range rows {
		if j.attack {
			caught++
		}
		if i+1 == len(rows) || rows[i+1].suspicion != j.suspicion {
			c.fpr = append(c.fpr, ratio(i+1-caught, all.TN))
			c.recall = append(c.recall, ratio(caught, all.FN))
			c.precision = append(c.precision, ratio(caught, i+1))
		}
	}
	return c
}

// area returns the area under the ROC curve.
func (c curve) area() float64 { return integrate.Trapezoidal(c.fpr, c.recall) }

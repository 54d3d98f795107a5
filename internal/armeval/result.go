package armeval

import (
	"fmt"
	"slices"

	"icsdqn/internal/report"
	"icsdqn/statemonitor"
)

// A Result sums up all folds. Every sample was held out once.
type Result struct {
	Runs  int `json:"runs"`
	Folds int `json:"folds"`
	// WholeRuns is false if there were so few runs that they had to be cut.
	WholeRuns bool `json:"whole_runs"`

	// Accuracy is that of PSO-H-SVM, the last of the Methods.
	Accuracy  float64   `json:"accuracy"`
	Methods   [3]Method `json:"methods"`
	Confusion [][]int   `json:"confusion"`

	FalseAlerts          Share `json:"normal_cycles_alerted"`
	PaperRuleFalseAlerts Share `json:"normal_cycles_alerted_by_paper_rule"`
	LateStartAlerts      Share `json:"mid_cycle_starts_alerted"`

	Attacks Detection    `json:"attacks"`
	Abrupt  Detection    `json:"abrupt_attacks"`
	Blended Detection    `json:"blended_attacks"`
	Kinds   []KindResult `json:"attack_kinds"`
	Faults  Share        `json:"faulty_cycles_alerted"`

	task            statemonitor.Task
	longest         statemonitor.Run
	longestVerdicts []statemonitor.Verdict
}

// A Share is a count out of a total.
type Share struct {
	Count int     `json:"count"`
	Total int     `json:"total"`
	Rate  float64 `json:"rate"`
}

// A Method is a classifier of the paper's Table 2.
type Method struct {
	Name string `json:"name"`
	// Params has the settings of each fold's machines.
	Params [][]statemonitor.Params `json:"params"`
	Right  Share                   `json:"samples_right"`
}

// A Detection is how a set of attacks fared. Delays are in seconds from the
// first injected command.
type Detection struct {
	Share
	// ByOrder counts the attacks that raised an illegal transition, whether or
	// not they also left the envelope.
	ByOrder     int     `json:"by_order"`
	MedianDelay float64 `json:"median_delay"`
	P95Delay    float64 `json:"p95_delay"`
	delays      []float64
}

// A KindResult is how one kind of attack fared.
type KindResult struct {
	Kind
	Table3  bool      `json:"in_table_3"`
	Abrupt  Detection `json:"abrupt"`
	Blended Detection `json:"blended"`
}

func newResult(s Settings) *Result {
	r := &Result{task: s.Task, Folds: s.Folds, WholeRuns: true, Methods: [3]Method{{Name: "SVM"}, {Name: "PSO-SVM"}, {Name: "PSO-H-SVM"}}}
	for range s.Task.States {
		r.Confusion = append(r.Confusion, make([]int, len(s.Task.States)))
	}
	return r
}

func (r *Result) isPapersTask() bool {
	return slices.Equal(r.task.States, statemonitor.PickAndPlace().States)
}

func (r *Result) addParams(model *statemonitor.Model, plain, tuned *statemonitor.Baseline) {
	var nodes []statemonitor.Params
	for _, machine := range model.Machines() {
		nodes = append(nodes, machine.Params)
	}
	for i, params := range [][]statemonitor.Params{{plain.Params}, {tuned.Params}, nodes} {
		r.Methods[i].Params = append(r.Methods[i].Params, params)
	}
}

func (r *Result) finish() {
	r.Accuracy = r.Methods[2].Right.Rate
	for i := range r.Kinds {
		k := &r.Kinds[i]
		r.Abrupt.merge(&k.Abrupt)
		r.Blended.merge(&k.Blended)
	}
	r.Attacks.merge(&r.Abrupt)
	r.Attacks.merge(&r.Blended)
	r.Attacks.summarise()
}

func (s *Share) add(counts bool) {
	if s.Total++; counts {
		s.Count++
	}
	s.Rate = float64(s.Count) / float64(s.Total)
}

func (s Share) percent() string { return report.Percent(float64(s.Count) / float64(s.Total)) }
func (s Share) outOf() string   { return fmt.Sprintf("%d of %d", s.Count, s.Total) }
func (s Share) String() string  { return s.percent() + " (" + s.outOf() + ")" }

func (m *Method) count(labels, said []statemonitor.State) {
	for i, label := range labels {
		m.Right.add(said[i] == label)
	}
}

// count takes an attack's samples and verdicts from its first injected command.
func (d *Detection) count(samples []statemonitor.Sample, verdicts []statemonitor.Verdict) {
	first := slices.IndexFunc(verdicts, alerts)
	if d.add(first >= 0); first >= 0 {
		d.delays = append(d.delays, samples[first].Time-samples[0].Time)
	}
	if slices.ContainsFunc(verdicts, func(v statemonitor.Verdict) bool { return v.Alert == statemonitor.IllegalTransition }) {
		d.ByOrder++
	}
}

// merge adds a part, which is then complete.
func (d *Detection) merge(part *Detection) {
	part.summarise()
	d.Count, d.Total, d.ByOrder = d.Count+part.Count, d.Total+part.Total, d.ByOrder+part.ByOrder
	d.Rate = float64(d.Count) / float64(max(d.Total, 1))
	d.delays = append(d.delays, part.delays...)
}

func (d *Detection) summarise() {
	if slices.Sort(d.delays); len(d.delays) > 0 {
		d.MedianDelay, d.P95Delay = d.delays[len(d.delays)/2], d.delays[len(d.delays)*95/100]
	}
}

func (d Detection) delay() string {
	if d.Count == 0 {
		return "–"
	}
	return fmt.Sprintf("%.2f / %.2f s", d.MedianDelay, d.P95Delay)
}

package eval

import (
	"context"
	"slices"
	"time"

	"icsdqn/internal/dataset"
	"icsdqn/internal/learner"
	"icsdqn/policy"
	"icsdqn/record"
)

// Continual compares a model that learns from an operator's verdicts with the
// one that it started as. Both are measured on the last fifth of the dataset.
type Continual struct {
	Frozen   *Result `json:"frozen"`
	Learning *Result `json:"continual"`
	// ErrorRatio is the learning model's wrong verdicts over the frozen one's.
	ErrorRatio float64  `json:"error_ratio"`
	Verdicts   Verdicts `json:"verdicts"`
	// Candidates counts the networks that the learner made.
	Candidates int `json:"candidates"`
	Adopted    int `json:"candidates_adopted"`
	// Forgetting is the most by which a category's recall ended under its best
	// value in the Steps.
	Forgetting float64 `json:"forgetting"`
	Steps      []Step  `json:"steps"`
}

// A Step is how the model of one moment does on the last fifth, replayed
// without learning. These figures are only reported.
type Step struct {
	Hours            float64            `json:"hours"` // since the stream began
	F1               float64            `json:"f1"`
	FPR              float64            `json:"fpr"`
	RecallByCategory map[string]float64 `json:"recall_by_category"`
}

// learnEvery is how often, in the dataset's time, the learner looks for new
// verdicts. A normal verdict amends the profile without waiting for it.
const learnEvery = time.Hour

// RunContinual trains without labels on the first fifth of the data, and then
// streams the rest: each Record is judged before anything is learned from it.
func RunContinual(ctx context.Context, data *dataset.Dataset, s Settings, progress Progress) (*Continual, error) {
	if err := s.resolve(data); err != nil {
		return nil, err
	}
	rows := len(data.Records)
	from, testFrom := rows/5, rows*4/5
	s.NormalOnly = true
	frozen, err := experiment{training: data.Slice(0, from), test: data.Slice(testFrom, rows)}.run(ctx, s, progress)
	if err != nil {
		return nil, err
	}

	run := &stream{
		Settings: s, frozen: frozen, start: data.Records[from].Time,
		operator: newOperator(data, s.WrongVerdicts, s.random(1)),
		model:    frozen.trained.Model, memory: learner.Remember(frozen.trained.Model, frozen.trained.Memory),
	}
	run.Frozen, run.engine, run.learned = frozen.result(s), policy.NewEngine(run.model, policy.Enforce), run.start
	run.step(run.start)
	live := &trial{trained: frozen.trained, test: frozen.test}
	for row := from; row < rows; row++ {
		r := &data.Records[row]
		verdict := run.engine.Judge(r)
		if row >= testFrom {
			live.add(row-testFrom, verdict)
		}
		if err := run.learn(ctx, r.Time, run.operator.watch(row, verdict)); err != nil {
			return nil, err
		}
		if row%1000 == 0 && progress != nil {
			progress("Streaming", row-from, rows-from)
		}
	}
	return run.conclude(live), nil
}

// A stream is the learning model's run.
type stream struct {
	Continual
	Settings
	frozen   *trial
	operator *operator

	model   *policy.Model
	memory  *policy.Memory
	engine  *policy.Engine
	lessons []learner.Lesson

	start, learned time.Time
	unlearned      bool
}

// learn does what the gateway does with new verdicts.
func (s *stream) learn(ctx context.Context, now time.Time, lessons []learner.Lesson) error {
	s.lessons, s.unlearned = append(s.lessons, lessons...), s.unlearned || len(lessons) > 0
	if slices.ContainsFunc(lessons, func(l learner.Lesson) bool { return slices.Contains(l.Window.Labels, record.Normal) }) {
		s.amend()
	}
	if !s.unlearned || now.Sub(s.learned) < learnEvery {
		return nil
	}
	s.learned, s.unlearned = now, false
	s.amend()
	candidate, err := learner.Improve(ctx, s.model, s.memory, s.lessons, s.Learner, nil)
	if err != nil {
		return err
	}
	if s.Candidates++; candidate.Decision.Accepted {
		s.Adopted++
		s.use(candidate.Model)
	}
	s.step(now)
	return nil
}

func (s *stream) amend() {
	model, contested := learner.Amend(s.model, s.memory, s.lessons)
	s.operator.Contested = len(contested)
	s.use(model)
}

func (s *stream) use(model *policy.Model) {
	s.model, s.engine = model, policy.NewEngine(model, policy.Enforce)
}

func (s *stream) step(now time.Time) {
	t := &trial{test: s.frozen.test}
	t.judge(s.model)
	m := measure(t.rows, alerted)
	s.Steps = append(s.Steps, Step{now.Sub(s.start).Hours(), m.F1, m.FPR, recallBy(t, category)})
}

func (s *stream) conclude(live *trial) *Continual {
	s.NormalOnly = false
	s.Learning, s.Verdicts = live.result(s.Settings), s.operator.Verdicts
	s.Learning.Threshold = s.model.Threshold
	s.ErrorRatio = ratio(s.Learning.errors(), s.Frozen.errors())
	for _, step := range s.Steps {
		for name, recall := range step.RecallByCategory {
			s.Forgetting = max(s.Forgetting, recall-s.Steps[len(s.Steps)-1].RecallByCategory[name])
		}
	}
	return &s.Continual
}

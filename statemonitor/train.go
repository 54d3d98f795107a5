package statemonitor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// Caps on one machine's examples bound the time to train and to judge.
	searchExamples = 6000
	finalExamples  = 24000
	// vectorCost is the error rate that one more support vector must save. It
	// settles ties in favour of the smoother and faster machine.
	vectorCost = 2e-6
)

// A Validation is how a model did on its training cycles while they were held out.
type Validation struct {
	Cycles   int
	Accuracy float64
	// Alerts counts the illegal transitions that those cycles still raise.
	Alerts int
}

// Train learns a task from labelled runs of normal work.
func Train(ctx context.Context, runs []Run, task Task, search Search) (*Model, Validation, error) {
	if search.Particles < 1 || search.Rounds < 1 {
		return nil, Validation{}, errors.New("the search needs at least one particle and one round")
	}
	m, err := learnEnvelope(runs, task)
	if err != nil || len(task.States) == 1 {
		return m, Validation{}, err
	}
	set, err := m.newTrainingSet(runs)
	if err != nil {
		return nil, Validation{}, err
	}
	params, roundDone := make([]Params, len(task.Tree)), search.counter(len(task.Tree))
	for i, split := range task.Tree {
		if params[i], err = search.minimise(ctx, split.loss(set.examples), roundDone); err != nil {
			return nil, Validation{}, err
		}
	}

	// One classifier without each fold, and a last one with them all.
	var classifiers [folds + 1]hierarchy
	var group errgroup.Group
	for fold := range classifiers {
		group.Go(func() error {
			examples := filter(set.examples, func(e example) bool { return e.fold != fold })
			machines := make([]*SVM, len(task.Tree))
			for i, split := range task.Tree {
				machines[i] = split.fit(atMost(finalExamples, split.examples(examples)), params[i])
			}
			classifiers[fold] = newHierarchy(task, machines)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, Validation{}, err
	}
	m.classifier, m.zones = classifiers[folds], learnZones(runs, task, m.scales)

	said := make([][]State, len(runs))
	for r, run := range runs {
		for i, features := range m.featuresOf(run.Samples) {
			said[r] = append(said[r], classifiers[set.foldOf[r][i]].classify(features))
		}
	}
	m.timing = learnTiming(task, runs, said)
	return m, m.validate(runs, said), nil
}

// learnEnvelope returns a model that lacks only its machines.
func learnEnvelope(runs []Run, task Task) (*Model, error) {
	if err := task.Check(); err != nil {
		return nil, err
	}
	limits, scales, err := measure(runs)
	if err != nil {
		return nil, err
	}
	learnMotion(runs, scales, limits)
	return &Model{
		task: task, limits: limits, scales: scales, gripper: learnGripper(runs),
		classifier: newHierarchy(task, nil), timing: learnTiming(task, nil, nil),
	}, nil
}

var errNoMotion = errors.New("no joint moves; record the arm at work")

// measure checks the samples, and returns each joint's range and scale.
func measure(runs []Run) ([]Limits, []scale, error) {
	limits := learnRanges(runs)
	if len(limits) > MaxJoints {
		return nil, nil, fmt.Errorf("the arm has %d joints, and the limit is %d", len(limits), MaxJoints)
	}
	for _, run := range runs {
		for _, s := range run.Samples {
			if len(s.Position) != len(limits) || s.Velocity != nil && len(s.Velocity) != len(limits) {
				return nil, nil, fmt.Errorf("not every sample has %d joints; use recordings of one arm", len(limits))
			}
			if !finite(s.Time, s.Gripper) || !finite(s.Position...) {
				return nil, nil, fmt.Errorf("the sample at %g s holds a value that is not a number; remove it", s.Time)
			}
		}
	}
	scales := measureScales(runs, limits)
	if scales == nil {
		return nil, nil, errNoMotion
	}
	return limits, scales, nil
}

// holdOut returns examples to fit and examples, of other cycles, to score on.
func holdOut(examples []example) (fit, score []example) {
	return atMost(searchExamples, filter(examples, func(e example) bool { return e.fold != folds-1 })),
		atMost(searchExamples, filter(examples, func(e example) bool { return e.fold == folds-1 }))
}

// loss returns the swarm's fitness function: the error rate on held-out cycles.
// The paper's, on the training data, rewards learning them by heart.
func (s Split) loss(all []example) func(Params) float64 {
	fit, score := holdOut(s.examples(all))
	return func(p Params) float64 {
		machine, wrong := s.fit(fit, p), 0
		for _, e := range score {
			if machine.Positive(e.features) != slices.Contains(s.Left, e.state) {
				wrong++
			}
		}
		return float64(wrong)/float64(max(len(score), 1)) + vectorCost*float64(len(machine.Vectors))
	}
}

func (m *Model) validate(runs []Run, said [][]State) Validation {
	var v Validation
	order, right, total := newTracker(m.task, m.timing), 0, 0
	for r, run := range runs {
		v.Cycles += len(run.Cycles())
		total += len(run.Samples)
		for i, s := range run.Samples {
			if said[r][i] == run.States[i] {
				right++
			}
			if i == 0 || !s.Follows(run.Samples[i-1]) {
				order.restart(said[r][i])
			} else if order.next(said[r][i], s.Time-run.Samples[i-1].Time) != 0 {
				v.Alerts++
			}
		}
	}
	v.Accuracy = float64(right) / float64(total)
	return v
}

package learner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"icsdqn/agent"
	"icsdqn/features"
	"icsdqn/policy"
	"icsdqn/record"
)

// A Lesson is the traffic of one verdict. The Records that the verdict covers
// carry its label. The others are unlabelled, and there as history.
type Lesson struct {
	ID uint64
	// Kind is what was alerted on, or "missed".
	Kind   string
	Window record.Window
}

func (l *Lesson) label() record.Label {
	if slices.Contains(l.Window.Labels, record.Attack) {
		return record.Attack
	}
	return record.Normal
}

// Amend returns the model under which the traffic of the normal lessons is
// within the profile. It starts from the baseline each time, so a verdict is
// withdrawn by leaving it out. A normal lesson that would excuse the traffic
// of an attack lesson is not applied, and its ID is returned.
//
// Save the returned model with Remember(model, memory).
func Amend(model *policy.Model, memory *policy.Memory, lessons []Lesson) (amended *policy.Model, contested []uint64) {
	var approved, condemned []record.Window
	var ids []uint64
	for _, l := range lessons {
		if l.label() == record.Attack {
			condemned = append(condemned, l.Window)
		} else {
			approved, ids = append(approved, l.Window), append(ids, l.ID)
		}
	}
	profile, indexes := Remember(model, memory).Baseline.Amend(approved, condemned)
	for _, i := range indexes {
		contested = append(contested, ids[i])
	}
	amended = new(*model)
	amended.Profile = profile
	return amended, contested
}

// Remember returns the memory for the models that are amended from this one:
// it holds the baseline, which they no longer do. Memory may be nil.
func Remember(model *policy.Model, memory *policy.Memory) *policy.Memory {
	kept := *cmp.Or(memory, new(policy.Memory))
	kept.Baseline = cmp.Or(kept.Baseline, model.Profile)
	return &kept
}

// A Candidate is a model that may replace the one it was made from.
type Candidate struct {
	Model    *policy.Model
	Memory   *policy.Memory
	Curve    []agent.Round
	Decision Decision
}

const (
	improveSteps = 1500
	improveRate  = 0.0005
	// One attack lesson of each kind in guardEvery is held out for the guard.
	guardEvery = 5
	// lessonRows bounds what one verdict adds, and maxLessonRows what all do.
	lessonRows    = 256
	maxLessonRows = 60_000
	// A false alarm that a person has pointed out weighs this many Records.
	correctionWeight = 4
	leastPriority    = 0.1
)

// Improve trains the model's network further, on its memory, on the lessons
// and on drills made from the normal ones, and tries the result on the guard
// set. Only labels teach: unlabelled traffic changes nothing, however often
// it comes. Progress may be nil.
func Improve(ctx context.Context, model *policy.Model, memory *policy.Memory, lessons []Lesson, s Settings, progress func(stage string, done, total int)) (*Candidate, error) {
	if memory == nil || len(memory.Rehearsal.Rows) == 0 || memory.Rehearsal.Width != model.Network.Inputs() {
		return nil, errors.New("the model has no memory of its training to learn beside; train a new one")
	}
	if progress == nil {
		progress = func(string, int, int) {}
	}
	parent, contested := Amend(model, memory, lessons)
	random := rand.New(rand.NewPCG(s.Agent.Seed, uint64(len(lessons))))

	var course, guard experience
	course.addAll(&memory.Rehearsal)
	guard.addAll(&memory.Guard)
	for _, shared := range s.Shared {
		course.addAll(shared)
	}
	votes := map[string]tally{}
	for _, l := range lessons {
		t := votes[l.Kind]
		t.count(l.label())
		votes[l.Kind] = t
	}
	budget := maxLessonRows
	for i, l := range slices.Backward(lessons) { // the newest first, should they not all fit
		if slices.Contains(contested, l.ID) || budget <= 0 {
			continue
		}
		into := &course
		examples, t := l.Examples(parent.Profile, random), votes[l.Kind]
		if l.label() == record.Normal {
			// People err. A verdict that goes against many counts for less.
			examples.Scale(float32(t.normal) / float32(t.normal+t.attack))
		} else if l.ID%guardEvery == 0 && t.attack > 1 {
			// The Records of one verdict are one piece of evidence, right or wrong.
			into = &guard
			examples.Scale(1 / examples.Weight())
		}
		into.addAll(&examples)
		budget -= len(examples.Rows)
		progress("Replaying", len(lessons)-i, len(lessons))
	}

	// Lessons are replayed by how wrong the network is about them. Most confirm
	// an alert, and at full weight those would only make it jumpier.
	for row, err := range course.errors(parent.Network) {
		if row >= len(memory.Rehearsal.Rows) {
			course.Weights[row] *= leastPriority + err
		}
	}
	s.Agent.Steps, s.Agent.LearningRate, s.Agent.Seed = improveSteps, improveRate, random.Uint64()
	s.Agent.EpsilonStart = 0.1
	network, curve, err := parent.Network.Resume(ctx, &course.Experience, s.Agent, func(done, total int) { progress("Training", done, total) })
	if err != nil {
		return nil, fmt.Errorf("training the network: %w", err)
	}

	candidate := *parent
	candidate.Network = network
	decision := guard.try(parent, &candidate, memory.Threshold)
	return &Candidate{Model: &candidate, Memory: Remember(model, memory), Curve: curve, Decision: decision}, nil
}

// Examples returns the lesson as labelled states.
func (l *Lesson) Examples(profile *features.Profile, random *rand.Rand) (examples policy.Examples) {
	g, windows := newGathering(profile.Width(), lessonRows), []record.Window{l.Window}
	g.observe(profile, windows, random)
	g.real.each(1, func(state []float32, example policy.Example) {
		if example.Attack != "" {
			example.Attack = "verdict: " + l.Kind
		} else {
			example.Weight *= correctionWeight
		}
		examples.Add(state, example)
	})
	if g.real.normal >= 8 {
		// A new way of working can be attacked like the old.
		g.drill(profile, windows, min(g.real.normal, lessonRows), random)
		g.drilled.each(drillShare, examples.Add)
	}
	return examples
}

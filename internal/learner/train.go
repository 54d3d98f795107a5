// Package learner makes a model from windows of traffic.
package learner

import (
	"context"
	"fmt"
	"math/rand/v2"

	"icsdqn/agent"
	"icsdqn/classifier"
	"icsdqn/features"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/statemonitor"
)

// Settings control Train. Start from DefaultSettings.
type Settings struct {
	// Budget is how many normal Records a day the network may flag.
	Budget   float64
	Features features.Options
	// Agent.Steps is for a large experience; a small one takes fewer.
	Agent  agent.Settings
	Motion Motion
	// Search tries a grid of sizes and rates before the network is trained.
	Search bool

	// Shared is experience from other sites, which Improve learns from too.
	Shared []*policy.Examples

	// foldStates bounds the states of each sort in one fold, and with that
	// the memory that training takes.
	foldStates int
	asInPaper  bool
}

// Frugal returns the settings for training beside a running gateway, in a
// quarter of the memory.
func (s Settings) Frugal() Settings {
	s.foldStates /= 4
	return s
}

// AsInPaper returns the settings for the ICSDQN paper's protocol. The network
// sees the raw values, trains on every labelled Record and on no drills, and
// takes the action that it values more, so nothing is held out for a threshold.
func (s Settings) AsInPaper() Settings {
	s.asInPaper, s.Features.Verbatim = true, true
	s.Agent.WeightDecay = 0.05
	return s
}

// Classifier returns those of the settings that a plain classifier takes.
func (s Settings) Classifier() classifier.Settings {
	return classifier.Settings{Kind: s.Agent.Design.Kind, Seed: s.Agent.Seed, Search: s.Search}
}

// DefaultSettings suit a site about which nothing is known.
func DefaultSettings() Settings {
	s := Settings{Budget: 200, foldStates: 60_000, Features: features.DefaultOptions(), Agent: agent.DefaultSettings()}
	// Attacks come in few episodes, which a less restrained network learns by heart.
	s.Agent.WeightDecay = 0.3
	return s
}

// A Result is a trained model.
type Result struct {
	Model    *policy.Model
	Training policy.Training
	Memory   *policy.Memory
	// Trial can set the threshold for another budget.
	Trial *Trial
	// Arm is how the arm monitor did on cycles that were held out.
	Arm statemonitor.Validation
}

// Train learns a profile from the Records labelled normal, and a network from
// the labelled Records and from drills. Progress may be nil.
func Train(ctx context.Context, windows []record.Window, s Settings, progress func(stage string, done, total int)) (*Result, error) {
	if progress == nil {
		progress = func(string, int, int) {}
	}
	windows, err := s.Motion.prepare(windows, &s.Features)
	if err != nil {
		return nil, err
	}
	if window := s.Agent.Design.Kind.Window(); window > 1 {
		// Windows take more memory, and fewer of them are alike.
		s.Features.Window, s.foldStates = window, s.foldStates/4
	}
	layout, err := features.Survey(windows, s.Features)
	if err != nil {
		return nil, err
	}
	study, err := crossFit(ctx, layout, windows, s, progress)
	if err != nil {
		return nil, err
	}
	taught, drilled := combine(study.gathered...)
	s.Agent.Steps = min(s.Agent.Steps, minSteps+len(taught.Attack)*maxEpochs/s.Agent.BatchSize)
	guard, searched := new(experience), agent.Candidates(nil)
	if !s.asInPaper {
		guard, _ = combine(study.guard)
	}
	if s.Search {
		if searched, err = search(ctx, taught, guard, s.Agent, func(done, total int) { progress("Searching", done, total) }); err != nil {
			return nil, fmt.Errorf("searching: %w", err)
		}
		s.Agent = searched.Best(s.Agent)
	}
	network, curve, err := agent.Train(ctx, &taught.Experience, s.Agent, func(done, total int) { progress("Training", done, total) })
	if err != nil {
		return nil, fmt.Errorf("training the network: %w", err)
	}

	model, trial := &policy.Model{Profile: study.profile, Network: network}, new(Trial)
	memory := new(policy.Memory)
	if !s.asInPaper {
		random := rand.New(rand.NewPCG(s.Agent.Seed, folds))
		memory.Rehearsal, memory.Guard = taught.sample(rehearsalRows, network, random), guard.sample(guardRows, network, random)
		trial = runTrial(study.trialProfile, network, study.heldOut)
		model.Threshold = trial.Threshold(s.Budget)
		memory.Threshold = model.Threshold
	}
	arm, err := s.Motion.learn(ctx, model, windows, progress)
	if err != nil {
		return nil, err
	}
	return &Result{Arm: arm, Model: model, Memory: memory, Trial: trial, Training: policy.Training{
		Normal:    count(windows, record.Normal),
		Attacks:   count(windows, record.Attack),
		Drilled:   drilled,
		Baseline:  model.Profile.Overview(),
		HeldOut:   trial.outcome(model.Threshold),
		Budget:    s.Budget,
		Threshold: model.Threshold,
		Features:  s.Features,
		Agent:     s.Agent,
		Curve:     curve,
		Search:    searched,
	}}, nil
}

const (
	minSteps  = 500
	maxEpochs = 40
)

func count(windows []record.Window, label record.Label) (n int) {
	for _, w := range windows {
		for _, l := range w.Labels {
			if l == label {
				n++
			}
		}
	}
	return n
}

// Package learner makes a model from windows of traffic.
package learner

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"icsdqn/agent"
	"icsdqn/features"
	"icsdqn/policy"
	"icsdqn/record"
)

// Settings control Train. Start from DefaultSettings.
type Settings struct {
	// Budget is how many normal Records a day the network may flag.
	Budget   float64
	Features features.Options
	// Agent.Steps is for a large experience; a small one takes fewer.
	Agent agent.Settings
}

// DefaultSettings suit a site about which nothing is known.
func DefaultSettings() Settings {
	return Settings{Budget: 100, Features: features.DefaultOptions(), Agent: agent.DefaultSettings()}
}

// A Result is a trained model.
type Result struct {
	Model    *policy.Model
	Training policy.Training
	// Trial can set the threshold for another budget.
	Trial *Trial
}

// folds is the number of parts that the traffic is cut into. The states of
// each are computed against a profile of the others, or nothing would ever be
// new in training and everything would in service. The last sets the threshold.
const folds = 6

// Train learns a profile from the Records labelled normal, and a network from
// the labelled Records and from drills. Progress may be nil.
func Train(ctx context.Context, windows []record.Window, s Settings, progress func(stage string, done, total int)) (*Result, error) {
	if progress == nil {
		progress = func(string, int, int) {}
	}
	layout, err := features.Survey(windows, s.Features)
	if err != nil {
		return nil, err
	}
	training := policy.Training{Budget: s.Budget, Features: s.Features}
	training.Normal, training.Attacks = count(windows, record.Normal), count(windows, record.Attack)

	var (
		profile, trialProfile *features.Profile
		heldOut               []record.Window
		gathered              [folds - 1]*gathering
		done                  atomic.Int64
	)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for fold := range folds + 1 {
		group.Go(func() error {
			if err := groupCtx.Err(); err != nil {
				return err
			}
			switch inside, outside := cut(windows, fold); fold {
			case folds:
				profile = layout.Learn(windows)
			case folds - 1:
				trialProfile, heldOut = layout.Learn(outside), inside
			default:
				gathered[fold] = gather(layout.Learn(outside), inside, rand.New(rand.NewPCG(s.Agent.Seed, uint64(fold))))
			}
			progress("Profiling", int(done.Add(1)), folds+1)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if !anyDrilled(gathered[:]) {
		// No operation came twice, so there is nothing to hold out.
		gathered[0] = gather(profile, windows, rand.New(rand.NewPCG(s.Agent.Seed, 0)))
	}

	experience, drilled := combine(gathered[:], profile.Width())
	s.Agent.Steps = min(s.Agent.Steps, minSteps+len(experience.Attack)*maxEpochs/s.Agent.BatchSize)
	network, curve, err := agent.Train(ctx, experience, s.Agent, func(done, total int) { progress("Training", done, total) })
	if err != nil {
		return nil, fmt.Errorf("training the network: %w", err)
	}

	trial := runTrial(trialProfile, network, heldOut)
	model := &policy.Model{Profile: profile, Network: network, Threshold: trial.Threshold(s.Budget)}
	training.Drilled, training.Agent, training.Curve = drilled, s.Agent, curve
	training.Baseline, training.Threshold, training.HeldOut = profile.Overview(), model.Threshold, trial.outcome(model.Threshold)
	return &Result{Model: model, Training: training, Trial: trial}, nil
}

const (
	minSteps  = 500
	maxEpochs = 20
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

// cut returns one fold of the windows, and the rest. It never parts a reply
// from the request just before it.
func cut(windows []record.Window, fold int) (inside, outside []record.Window) {
	total := 0
	for _, w := range windows {
		total += len(w.Records)
	}
	from, to := total*fold/folds, total*(fold+1)/folds
	for _, w := range windows {
		n := len(w.Records)
		edge := func(i int) int {
			i = min(max(i, 0), n)
			for i > 0 && i < n && w.Records[i].Reply {
				i++
			}
			return i
		}
		a, b := edge(from), edge(to)
		inside = append(inside, w.Slice(a, b))
		outside = append(outside, w.Slice(0, a), w.Slice(b, n))
		from, to = from-n, to-n
	}
	return inside, outside
}

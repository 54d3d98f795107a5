package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"icsdqn/agent"
	"icsdqn/ethercat"
	"icsdqn/features"
	"icsdqn/internal/dataset"
	"icsdqn/internal/eval"
	"icsdqn/internal/input"
	"icsdqn/internal/learner"
	"icsdqn/internal/pointmap"
	"icsdqn/record"
)

// trainingFlags are the flags of every command that trains a DQN.
type trainingFlags struct {
	learner  learner.Settings
	pointMap string
	tables   tableFlags
}

func (t *trainingFlags) register(cmd *cobra.Command) {
	t.learner = learner.DefaultSettings()
	s, flags := &t.learner, cmd.Flags()
	flags.StringVar(&t.pointMap, "map", "", "point map `FILE` (YAML or CSV) with names, types, scales and limits")
	flags.Float64Var(&s.Budget, "budget", s.Budget, "falsely flagged records a day that the threshold may allow")
	flags.Float64Var(&s.Features.DriftBound, "drift", s.Features.DriftBound, "how far a reading may drift, in multiples of its learned size")
	flags.TextVar(&s.Agent.Design.Kind, "net", s.Agent.Design.Kind, "the network's `NAME`: mlp (the ICSDQN paper's), arn, gru or mha-sconv")
	flags.BoolVar(&s.Search, "search", false, "choose the network's sizes and rates by a grid search on validation data")
	t.tables.register(cmd)
	flags.Uint64Var(&s.Agent.Seed, "seed", s.Agent.Seed, "seed for every random choice")
}

func (t *trainingFlags) settings() (s learner.Settings, err error) {
	s = t.learner
	for _, v := range []float64{s.Budget, s.Features.DriftBound} {
		if !(v >= 0 && v <= math.MaxFloat32) {
			return s, usageError{errors.New("--budget and --drift take a number from 0 up")}
		}
	}
	if t.pointMap != "" {
		s.Features.Map, err = pointmap.Read(t.pointMap)
	}
	return s, err
}

// checkMap warns where the traffic does not bear out the point map.
func (t *trainingFlags) checkMap(points []features.Declaration, profile *features.Profile, windows []record.Window, bar *progress) error {
	if len(points) == 0 {
		return nil
	}
	for _, unused := range profile.Unused(points) {
		bar.warn(fmt.Sprintf("%s: the traffic never carries %s; addresses count from 0, as on the wire", t.pointMap, unused))
	}
	doubts, err := pointmap.Doubts(profile, windows)
	for _, doubt := range doubts {
		bar.warn(t.pointMap + ": " + doubt)
	}
	return err
}

// load reads a whole capture, dataset or table.
func load(path string, bus *ethercat.Decoder, o dataset.TableOptions, bar *progress) (*dataset.Dataset, error) {
	f, err := input.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return dataset.Load(f, bus, o, bar.warn, func() { bar.update("Reading "+f.Name, int(f.Offset()), int(f.Size)) })
}

func describeSearch(candidates agent.Candidates) (text string) {
	for _, table := range eval.SearchTables(candidates) {
		text += table.String() + "\n"
	}
	return text
}

package agent

import (
	"fmt"
	"math"
)

// Settings control Train and Fit. Start from DefaultSettings.
type Settings struct {
	// Design is the network to make. A state of Experience must be the window
	// that its Kind takes.
	Design Design `json:"network"`
	// Seed fixes every random choice: on one kind of processor, the same seed
	// and experience give the same weights.
	Seed uint64 `json:"seed"`
	// Steps is the number of gradient steps.
	Steps int `json:"steps"`
	// BatchSize is the number of transitions replayed in each step.
	BatchSize int `json:"batch_size"`
	// LearningRate is Adam's peak rate. The rate rises to it over the first
	// fiftieth of the steps, then falls to zero along half a cosine.
	LearningRate float64 `json:"learning_rate"`
	// WeightDecay shrinks the weights by this share of the rate in each step,
	// as in AdamW.
	WeightDecay float64 `json:"weight_decay"`
	// Discount weighs the value of the next state. The paper's is 0.
	Discount float64 `json:"discount"`
	// The chance of a random action goes in a straight line from EpsilonStart
	// to EpsilonEnd over the share ExploreFraction of the steps.
	EpsilonStart    float64 `json:"epsilon_start"`
	EpsilonEnd      float64 `json:"epsilon_end"`
	ExploreFraction float64 `json:"explore_fraction"`
	// TargetSync is the number of steps between copies to the target network.
	TargetSync int `json:"target_sync"`
	// ReplayCapacity is the number of recent transitions that are replayed.
	ReplayCapacity int `json:"replay_capacity"`
}

// DefaultSettings suit an experience of up to about a million rows.
func DefaultSettings() Settings {
	return Settings{
		Seed:            1,
		Steps:           15000,
		BatchSize:       128,
		LearningRate:    0.002,
		WeightDecay:     0.01,
		EpsilonStart:    1,
		EpsilonEnd:      0.01,
		ExploreFraction: 0.3,
		TargetSync:      200,
		ReplayCapacity:  100000,
	}
}

func (s *Settings) validate() error {
	for _, c := range []struct {
		name             string
		value, low, high float64
	}{
		{"steps", float64(s.Steps), 1, 1e9},
		{"batch_size", float64(s.BatchSize), 1, 1 << 14},
		{"learning_rate", s.LearningRate, 1e-9, 1},
		{"weight_decay", s.WeightDecay, 0, 1},
		{"discount", s.Discount, 0, 0.999},
		{"epsilon_start", s.EpsilonStart, 0, 1},
		{"epsilon_end", s.EpsilonEnd, 0, 1},
		{"explore_fraction", s.ExploreFraction, 0, 1},
		{"target_sync", float64(s.TargetSync), 1, 1e9},
		{"replay_capacity", float64(s.ReplayCapacity), 1, 1e7},
	} {
		if !(c.value >= c.low && c.value <= c.high) {
			return fmt.Errorf("the training setting %s is %v; choose from %v to %v", c.name, c.value, c.low, c.high)
		}
	}
	return nil
}

func (s *Settings) epsilon(step int) float64 {
	done := min(float64(step+1)/(s.ExploreFraction*float64(s.Steps)), 1)
	return s.EpsilonStart + done*(s.EpsilonEnd-s.EpsilonStart)
}

func (s *Settings) rate(step int) float64 {
	warm := min(50*float64(step+1)/float64(s.Steps), 1)
	return s.LearningRate * warm * (1 + math.Cos(math.Pi*float64(step)/float64(s.Steps))) / 2
}

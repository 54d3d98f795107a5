package statemonitor

import (
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
)

const (
	// folds is how many parts the cycles are cut into, to hold each out in turn.
	folds = 3
	// exampleSpacing, in seconds, thins fast recordings, whose neighbouring
	// samples teach nothing new.
	exampleSpacing = 0.035
	// positionJitter, as a share of each joint's span, keeps the machines from
	// naming a state by the very spot where it happened to be.
	positionJitter = 0.15
	// coldStartShare of the visits also show the classifier a monitor that
	// starts there, from coldStartAge on. Before that it can only guess.
	coldStartShare, coldStartAge = 0.25, 0.7 * warmUp
)

// An example is a sample's features and label.
type example struct {
	features []float32
	state    State
	fold     int
}

type trainingSet struct {
	examples []example
	foldOf   [][]uint8 // by run and sample
}

func (m *Model) newTrainingSet(runs []Run) (trainingSet, error) {
	if err := checkLabels(runs, m.task); err != nil {
		return trainingSet{}, err
	}
	set := trainingSet{foldOf: assignFolds(runs)}
	random := rand.New(rand.NewPCG(1, 1))
	// add takes examples from a monitor that starts with the run.
	add := func(run Run, foldOf []uint8, fromAge float64) {
		wait := fromAge
		for i, features := range m.featuresOf(run.Samples) {
			if i > 0 {
				wait -= max(run.Samples[i].Time-run.Samples[i-1].Time, 0)
			}
			if wait <= 0 {
				features = slices.Clone(features)
				for j := range m.Joints() {
					features[jointFeatures*j] += float32(positionJitter * random.NormFloat64())
				}
				set.examples, wait = append(set.examples, example{features, run.States[i], int(foldOf[i])}), exampleSpacing
			}
		}
	}
	for r, run := range runs {
		add(run, set.foldOf[r], 0)
		for from, to := range run.Visits() {
			if random.Float64() < coldStartShare {
				start := from + random.IntN(to-from)
				end, s := start+1, run.Samples
				for end < len(s) && s[end].Follows(s[end-1]) && s[end].Time < s[start].Time+coldTime {
					end++
				}
				add(run.Slice(start, end), set.foldOf[r][start:end], coldStartAge)
			}
		}
	}
	return set, nil
}

func checkLabels(runs []Run, task Task) error {
	visits := make([]int, len(task.States))
	for _, run := range runs {
		if len(run.States) != len(run.Samples) {
			return errors.New("not every sample has a state; label them all")
		}
		for from := range stretches(run.States) {
			if !task.Has(run.States[from]) {
				return fmt.Errorf("a sample has state %d, but the task has states 1 to %d; correct the label or the task", run.States[from], len(task.States))
			}
			visits[run.States[from]-1]++
		}
	}
	if fewest := slices.Min(visits); fewest < folds {
		return fmt.Errorf("state %s occurs %d times; record at least %d whole cycles", task.Name(State(slices.Index(visits, fewest)+1)), fewest, folds)
	}
	return nil
}

// assignFolds cuts the cycles into consecutive parts, since neighbouring
// cycles resemble each other more than tomorrow's will.
func assignFolds(runs []Run) [][]uint8 {
	total, cycle := 0, 0
	for _, run := range runs {
		total += len(run.Cycles())
	}
	foldOf := make([][]uint8, len(runs))
	for r, run := range runs {
		bounds := append(run.Cycles(), len(run.Samples))
		for c := range len(bounds) - 1 {
			foldOf[r] = append(foldOf[r], slices.Repeat([]uint8{uint8(cycle * folds / total)}, bounds[c+1]-bounds[c])...)
			cycle++
		}
	}
	return foldOf
}

// featuresOf yields each sample's features as a monitor would compute them.
func (m *Model) featuresOf(samples []Sample) iter.Seq2[int, []float32] {
	return func(yield func(int, []float32) bool) {
		e := newExtractor(m.scales, m.gripper)
		for i, s := range samples {
			if !finite(s.Velocity...) {
				s.Velocity = nil
			}
			var features []float32
			if i > 0 && s.Follows(samples[i-1]) {
				features = e.next(s, s.Time-samples[i-1].Time)
			} else {
				features = e.restart(s)
			}
			if !yield(i, features) {
				return
			}
		}
	}
}

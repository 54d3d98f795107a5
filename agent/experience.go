package agent

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
)

// Experience is labelled states, one row each, in the order they occurred.
type Experience struct {
	Width  int       // values in a state
	States []float32 // row-major
	Attack []bool    // whether alert is the rewarded action
	// Weights, if not nil, says how often each row is met relative to the others.
	Weights []float32
	// Ends, if not nil, marks the rows that the next row does not follow from.
	// It matters only with a discount.
	Ends []bool
}

func (e *Experience) validate() error {
	rows := len(e.Attack)
	switch {
	case rows == 0:
		return errors.New("there are no records to train on")
	case e.Width < 1 || e.Width > MaxInputs:
		return fmt.Errorf("a state has %d values, outside 1 to %d", e.Width, MaxInputs)
	case len(e.States) != rows*e.Width:
		return fmt.Errorf("%d values are not %d states of width %d", len(e.States), rows, e.Width)
	case e.Weights != nil && len(e.Weights) != rows:
		return fmt.Errorf("there are %d weights for %d states", len(e.Weights), rows)
	case e.Ends != nil && len(e.Ends) != rows:
		return fmt.Errorf("there are %d episode marks for %d states", len(e.Ends), rows)
	}
	if i := slices.IndexFunc(e.States, notFinite); i >= 0 {
		return fmt.Errorf("value %d of state %d is %v", i%e.Width, i/e.Width, e.States[i])
	}
	if i := slices.IndexFunc(e.Weights, func(w float32) bool { return w < 0 || notFinite(w) }); i >= 0 {
		return fmt.Errorf("the weight of state %d is %v", i, e.Weights[i])
	}
	if e.Weights != nil && slices.Max(e.Weights) == 0 {
		return errors.New("every state has a weight of 0")
	}
	return nil
}

func (e *Experience) state(row int) []float32 { return e.States[row*e.Width:][:e.Width] }

func (e *Experience) reward(row, action int) float32 {
	if e.Attack[row] == (action == alert) {
		return 1
	}
	return -1
}

func (e *Experience) hasNext(row int) bool {
	return row+1 < len(e.Attack) && (e.Ends == nil || !e.Ends[row])
}

func (e *Experience) weight(row int) float64 {
	if e.Weights == nil {
		return 1
	}
	return float64(e.Weights[row])
}

// An environment deals out the rows of an Experience like a shuffled deck.
// Unlike independent draws, that leaves no row out by chance.
type environment struct {
	*Experience
	random *rand.Rand
	deck   []int
	dealt  int
}

func (v *environment) next() (row int) {
	for v.dealt == len(v.deck) {
		v.shuffle()
	}
	v.dealt++
	return v.deck[v.dealt-1]
}

// shuffle makes a deck as long as the experience, in which each row has its
// weighted share of cards, rounded up or down at random.
func (v *environment) shuffle() {
	var total float64
	for row := range v.Attack {
		total += v.weight(row)
	}
	cardsPerWeight := float64(len(v.Attack)) / total
	v.deck, v.dealt = v.deck[:0], 0
	owed := v.random.Float64()
	for row := range v.Attack {
		for owed += v.weight(row) * cardsPerWeight; owed >= 1; owed-- {
			v.deck = append(v.deck, row)
		}
	}
	v.random.Shuffle(len(v.deck), func(i, j int) { v.deck[i], v.deck[j] = v.deck[j], v.deck[i] })
}

// A memory is a ring of the latest transitions. A row stands for a whole
// transition: its label fixes the reward of both actions, and the next state
// was recorded.
type memory struct {
	rows   []int
	oldest int
}

// newMemory starts full, or the first few rows would be replayed over and over.
func newMemory(capacity int, v *environment) *memory {
	m := &memory{rows: make([]int, capacity)}
	for range capacity {
		m.store(v.next())
	}
	return m
}

func (m *memory) store(row int) {
	m.rows[m.oldest] = row
	m.oldest = (m.oldest + 1) % len(m.rows)
}

func (m *memory) sample(batch []int, random *rand.Rand) {
	for i := range batch {
		batch[i] = m.rows[random.IntN(len(m.rows))]
	}
}

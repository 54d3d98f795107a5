package statemonitor

import (
	"iter"
	"math"
	"slices"
)

// All in seconds.
const (
	// leastPatience is how long any flicker of the classifier is waited out.
	leastPatience = 0.2
	// longestDoubtfulStep keeps one sample after lost ones from alerting alone.
	longestDoubtfulStep = 0.4 * leastPatience
	// recoveryTime of agreement makes up for any flicker.
	recoveryTime = 1.0
	// warmUp is how long after a restart any state may come.
	warmUp = 1.0
	// flickerMargin multiplies the longest flicker seen on held-out cycles.
	flickerMargin = 1.5
	// entryShare of a state's shorter visits, up to longestEntry, must pass
	// before it counts as visited. A blip cannot stand in for a skipped state.
	entryShare, longestEntry = 0.4, 0.15
)

// missedShare of the held-out visits to a state may go unseen, and alert, before
// the monitor stops insisting on that state.
const missedShare = 0.02

// timing is what training learns about how the classifier's output behaves.
// Indices are states less 1.
type timing struct {
	// Patience[s][c] is how long the classifier may say c while the arm is in s.
	Patience [][]float64 `json:"patience"`
	// Entry[s] is how long it must say s for the arm to have been there. It
	// is 0 for a state that it often misses, which may thus be skipped.
	Entry []float64 `json:"entry"`
}

// A tracker checks the order of states. It does not commit to one reading of a
// flickering classifier: it keeps every state that the arm can have reached by
// legal transitions, with a doubt that grows while the classifier disagrees. A
// state is given up at a doubt of 1, and giving up the last one is an alert.
type tracker struct {
	timing
	legal [MaxStates][MaxStates]bool // by states less 1

	doubt []float64
	// evidence is for how long each state was said lately, up to its Entry.
	evidence []float64
	last     int     // what the classifier said
	age      float64 // since the restart
}

func newTracker(task Task, t timing) *tracker {
	order := &tracker{timing: t, doubt: make([]float64, len(task.States)), evidence: make([]float64, len(task.States))}
	for _, pair := range task.Transitions {
		order.legal[pair[0]-1][pair[1]-1] = true
	}
	return order
}

func (t *tracker) restart(said State) {
	clear(t.doubt)
	clear(t.evidence)
	t.last, t.age = int(said-1), 0
}

// next takes the classifier's output. If no legal order explains it any more,
// next returns the state that the arm left, and carries on from the new one.
func (t *tracker) next(said State, dt float64) (illegalFrom State) {
	c := int(said - 1)
	for s := range t.evidence {
		if s != c && s != t.last {
			t.evidence[s] = max(0, t.evidence[s]-dt)
			if t.Entry[s] == 0 {
				t.credit(s, 0)
			}
		}
	}
	// Either end of a step speaks for half of it, which matters where samples were lost.
	t.credit(t.last, dt/2)
	entered := t.credit(c, dt/2)
	t.last = c
	if t.age += dt; t.age < warmUp {
		return 0
	}

	dt = min(dt, longestDoubtfulStep)
	likeliest := slices.Index(t.doubt, slices.Min(t.doubt))
	for s := range t.doubt {
		switch {
		case s == c:
			t.doubt[s] = max(0, t.doubt[s]-dt/recoveryTime)
		case !t.legal[s][c]:
			t.doubt[s] += dt / t.Patience[s][c]
		case entered: // until then, s must live to hand on its doubt
			t.doubt[s] += dt / (t.Patience[s][c] - t.Entry[c])
		}
		if t.doubt[s] >= 1 {
			t.doubt[s] = math.Inf(1)
		}
	}
	if slices.Min(t.doubt) < 1 {
		return 0
	}
	t.doubt[c] = 0
	return State(likeliest + 1)
}

// credit adds to a state's evidence. Once that suffices, the state is as
// credible as the best of those that lead to it.
func (t *tracker) credit(state int, seconds float64) (entered bool) {
	if t.evidence[state] = min(t.evidence[state]+seconds, t.Entry[state]); t.evidence[state] < t.Entry[state] {
		return false
	}
	for from, doubt := range t.doubt {
		if t.legal[from][state] {
			t.doubt[state] = min(t.doubt[state], doubt)
		}
	}
	return true
}

// learnTiming compares labels with what a classifier said that had not been
// trained on them.
func learnTiming(task Task, runs []Run, said [][]State) timing {
	t := timing{Patience: make([][]float64, len(task.States)), Entry: make([]float64, len(task.States))}
	for s := range t.Entry {
		t.Patience[s] = make([]float64, len(task.States))
		for c := range t.Patience[s] {
			t.Patience[s][c] = leastPatience
		}
	}
	visits, seen := make([][]float64, len(task.States)), make([][]float64, len(task.States))
	for r, run := range runs {
		flicker := flickers(run, said[r])
		for from, to := range stretches(run.States) {
			s := run.States[from] - 1
			length := math.Abs(run.Samples[min(to, len(run.Samples)-1)].Time - run.Samples[from].Time)
			if cutShort := (from == 0 || to == len(run.States)) && length < warmUp; !cutShort {
				visits[s] = append(visits[s], length)
				seen[s] = append(seen[s], timeSeen(run, said[r], from, to))
			}
			var wrongFor [MaxStates]float64
			for i := from; i < to; i++ {
				c := said[r][i] - 1
				wrongFor[c] += flicker[i]
				t.Patience[s][c] = max(t.Patience[s][c], leastPatience+flickerMargin*wrongFor[c])
			}
		}
	}
	for s, lengths := range visits {
		t.Entry[s] = min(entryShare*quantile(lengths, 0.1), longestEntry, 0.8*quantile(seen[s], missedShare))
	}
	for _, pair := range task.Blurred {
		a, b := pair[0]-1, pair[1]-1
		t.Patience[a][b] = max(t.Patience[a][b], quantile(visits[b], 0.5))
		t.Patience[b][a] = max(t.Patience[b][a], quantile(visits[a], 0.5))
	}
	return t
}

// timeSeen returns for how long the classifier named a visit's state, counting
// stretches that start early or end late in full.
func timeSeen(run Run, said []State, from, to int) (seconds float64) {
	state := run.States[from]
	for from > 0 && said[from] == state && said[from-1] == state {
		from--
	}
	for to < len(said) && said[to-1] == state && said[to] == state {
		to++
	}
	for i := from; i < to; i++ {
		if said[i] == state {
			seconds += clamp(run.Samples[min(i+1, len(said)-1)].Time-run.Samples[max(i-1, 0)].Time, 0, MaxGap) / 2
		}
	}
	return seconds
}

// quantile sorts the values, and returns 0 if there are none.
func quantile(values []float64, share float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[int(share*float64(len(values)))]
}

// flickers returns each sample's duration if it is part of a flicker, else 0.
// A state said early or late is no flicker: it breaks no order.
func flickers(run Run, said []State) []float64 {
	durations := make([]float64, len(said))
	for from, to := range stretches(said) {
		right := false
		for i := from; i < to; i++ {
			right = right || run.States[i] == said[i]
		}
		for i := max(from, 1); i < to && !right; i++ {
			durations[i] = clamp(run.Samples[i].Time-run.Samples[i-1].Time, 0, longestDoubtfulStep)
		}
	}
	return durations
}

// stretches yields the bounds of each stretch of equal values.
func stretches[T comparable](values []T) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from, to := 0, 1; to <= len(values); to++ {
			if to == len(values) || values[to] != values[from] {
				if !yield(from, to) {
					return
				}
				from = to
			}
		}
	}
}

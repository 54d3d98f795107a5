package statemonitor

import "slices"

// A hierarchy is the H-SVM: one machine for each split of a task's tree, whose
// positive class is the left side.
type hierarchy struct {
	machines []*SVM
	root     branch
	sides    [][2]branch
}

// newHierarchy needs a task that has passed Check.
func newHierarchy(task Task, machines []*SVM) hierarchy {
	root, sides, _ := task.branches()
	return hierarchy{machines, root, sides}
}

func (h *hierarchy) classify(features []float32) State {
	at := h.root
	for at.state == 0 {
		if h.machines[at.split].Positive(features) {
			at = h.sides[at.split][0]
		} else {
			at = h.sides[at.split][1]
		}
	}
	return at.state
}

// examples returns those that the split has to tell apart.
func (s Split) examples(all []example) []example {
	return filter(all, func(e example) bool {
		return slices.Contains(s.Left, e.state) || slices.Contains(s.Right, e.state)
	})
}

// fit needs examples of the split's own states.
func (s Split) fit(examples []example, p Params) *SVM {
	if len(examples) == 0 {
		return &SVM{Params: p}
	}
	points, left := make([][]float32, len(examples)), make([]bool, len(examples))
	for i, e := range examples {
		points[i], left[i] = e.features, slices.Contains(s.Left, e.state)
	}
	return FitSVM(points, left, p)
}

func filter(examples []example, keep func(example) bool) []example {
	var kept []example
	for _, e := range examples {
		if keep(e) {
			kept = append(kept, e)
		}
	}
	return kept
}

// atMost returns up to limit examples, evenly spread.
func atMost(limit int, examples []example) []example {
	if len(examples) <= limit {
		return examples
	}
	kept := make([]example, limit)
	for i := range kept {
		kept[i] = examples[i*len(examples)/limit]
	}
	return kept
}

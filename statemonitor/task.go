package statemonitor

import (
	"errors"
	"fmt"
	"slices"
)

// A State is a step of a task, numbered from 1. Zero is no state.
type State int

// The states of [PickAndPlace].
const (
	Approach State = iota + 1
	Grasp
	Carry
	Place
	Return
)

// Limits on a model.
const (
	MaxStates = 32
	MaxJoints = 64
)

// A Task is the states of an arm's work, the tree of classifiers that tells
// them apart, and the order in which they may come.
type Task struct {
	States []string `json:"states"`
	// Tree splits all the states, and again each side that has several.
	Tree []Split `json:"tree"`
	// Transitions are the legal changes, as {from, to}. Staying is always legal.
	Transitions [][2]State `json:"transitions"`
	// Blurred are the transitions that nothing in the motion marks, so that
	// the classifier may waver over them for as long as a state lasts.
	Blurred [][2]State `json:"blurred,omitempty"`
}

// A Split is one classifier of the hierarchy.
type Split struct {
	Left  []State `json:"left"`
	Right []State `json:"right"`
}

// PickAndPlace returns the task of Zhou, Xie and Pan (2022), with the change
// from the last state to the first that every further cycle needs.
func PickAndPlace() Task {
	return Task{
		States: []string{"approach", "grasp", "carry", "place", "return"},
		Tree: []Split{
			{[]State{Grasp, Place}, []State{Approach, Carry, Return}},
			{[]State{Grasp}, []State{Place}},
			{[]State{Carry}, []State{Approach, Return}},
			{[]State{Approach}, []State{Return}},
		},
		Transitions: [][2]State{{Approach, Grasp}, {Grasp, Carry}, {Carry, Place}, {Place, Return}, {Return, Approach}},
		Blurred:     [][2]State{{Return, Approach}},
	}
}

// AnyMotion returns the task with one state, for drives that work no gripper.
// It needs no labels, and its monitor checks the envelope alone.
func AnyMotion() Task { return Task{States: []string{"motion"}} }

// Legal reports whether one state may follow another.
func (t Task) Legal(from, to State) bool {
	return from == to || slices.Contains(t.Transitions, [2]State{from, to})
}

// Name returns a state's number and name, as in "2 (grasp)".
func (t Task) Name(s State) string { return fmt.Sprintf("%d (%s)", s, t.States[s-1]) }

// Has reports whether s is one of the task's states.
func (t Task) Has(s State) bool { return s >= 1 && int(s) <= len(t.States) }

// Check returns what is wrong with the task, if anything.
func (t Task) Check() error {
	if len(t.States) < 1 || len(t.States) > MaxStates {
		return fmt.Errorf("the task has %d states; list 1 to %d", len(t.States), MaxStates)
	}
	if len(t.States) > 1 && len(t.Transitions) == 0 {
		return errors.New("the task has no transitions; list the legal ones as [from, to]")
	}
	for _, pair := range slices.Concat(t.Transitions, t.Blurred) {
		if !t.Has(pair[0]) || !t.Has(pair[1]) {
			return fmt.Errorf("the transition %v names an unknown state; use 1 to %d", pair, len(t.States))
		}
	}
	_, _, err := t.branches()
	return err
}

// A branch leads to a state or, if that is 0, to another split of the tree.
type branch struct {
	state State
	split int
}

// branches returns the way into the tree, and where each split's sides lead.
func (t Task) branches() (root branch, sides [][2]branch, err error) {
	if len(t.Tree) != len(t.States)-1 {
		return root, nil, fmt.Errorf("the tree has %d splits; %d states need %d", len(t.Tree), len(t.States), len(t.States)-1)
	}
	sides = make([][2]branch, len(t.Tree))
	var follow func(states []State) branch
	follow = func(states []State) branch {
		if len(states) == 1 {
			return branch{state: states[0]}
		}
		states = slices.Sorted(slices.Values(states))
		for i, s := range t.Tree {
			if len(s.Left) > 0 && len(s.Right) > 0 && slices.Equal(states, slices.Sorted(slices.Values(slices.Concat(s.Left, s.Right)))) {
				sides[i] = [2]branch{follow(s.Left), follow(s.Right)}
				return branch{split: i}
			}
		}
		err = fmt.Errorf("the tree has no split for the states %v; add one with some on the left and the rest on the right", states)
		return branch{}
	}
	all := make([]State, len(t.States))
	for i := range all {
		all[i] = State(i + 1)
	}
	root = follow(all)
	return root, sides, err
}

package features

import "icsdqn/record"

// MaxWindow limits the states in a window.
const MaxWindow = 64

// remember adds a state to the window of its own series: one direction of one
// operation of one client. So a verdict does not depend on how other traffic
// happened to fall between, and no intruder can colour a master's window.
func (t *Tracker) remember(op *exchange, r *record.Record, state *State) {
	recent := &t.stray // a Record of no known series has no past
	if op != nil {
		recent = &op.sides[int(flag(r.Reply))].recent
	}
	if *recent == nil {
		*recent = make([]float32, t.window*t.width)
	}
	t.input = *recent
	if op != nil {
		copy(t.input, t.input[t.width:])
	}
	copy(t.input[len(t.input)-t.width:], state[:])
}

// Input returns what the network is given for the state that Observe has just
// written: that state, after the ones before it if the profile has a Window.
// It is valid until the next Observe.
func (t *Tracker) Input(state *State) []float32 {
	if t.window > 1 {
		return t.input
	}
	return state[:t.width]
}

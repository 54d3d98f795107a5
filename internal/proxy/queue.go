package proxy

import (
	"slices"
	"time"

	"icsdqn/modbus"
)

// A call is one request on its way from the client to a reply.
type call struct {
	modbus.Exchange
	state    callState
	clientID uint16    // the transaction id that the client chose
	wireID   uint16    // the one that the device was sent
	deadline time.Time // for the device's reply
	request  []byte    // the PDU, in the client's read buffer until it is sent
	reply    []byte    // the frame that the client gets
}

type callState uint8

const (
	admitted callState = iota // passed by the judge
	sent
	answered // by the device
	refused  // by the proxy
)

func (c *call) refuse(code uint8) {
	c.state = refused
	c.reply = modbus.AppendException(c.reply[:0], c.clientID, c.Unit, c.Op.Function, code)
}

// A queue holds the calls that a client is owed a reply to, oldest first.
type queue struct {
	calls []*call
	spare []*call
}

func (q *queue) add() *call {
	var c *call
	if last := len(q.spare) - 1; last >= 0 {
		c, q.spare = q.spare[last], q.spare[:last]
	} else {
		c = new(call)
	}
	q.calls = append(q.calls, c)
	return c
}

// awaiting returns the call that the device knows by wireID, or nil.
func (q *queue) awaiting(wireID uint16) *call {
	for _, c := range q.calls {
		if c.state == sent && c.wireID == wireID {
			return c
		}
	}
	return nil
}

// oldestSent returns the call whose deadline comes first, or nil.
func (q *queue) oldestSent() *call {
	for _, c := range q.calls {
		if c.state == sent {
			return c
		}
	}
	return nil
}

// refuseAll refuses every call that is in a state.
func (q *queue) refuseAll(state callState, code uint8) {
	for _, c := range q.calls {
		if c.state == state {
			c.refuse(code)
		}
	}
}

// collect removes the replies that may leave, and appends them to out. Replies
// leave in the order of their requests. Only the device may change that order,
// and never among requests that share a transaction id.
func (q *queue) collect(out []byte) []byte {
	waiting := q.calls[:0]
	for _, c := range q.calls {
		sameID := func(earlier *call) bool { return earlier.clientID == c.clientID }
		if c.state == refused && len(waiting) == 0 || c.state == answered && !slices.ContainsFunc(waiting, sameID) {
			out = append(out, c.reply...)
			q.spare = append(q.spare, c)
		} else {
			waiting = append(waiting, c)
		}
	}
	q.calls = waiting
	return out
}

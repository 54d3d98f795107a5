package proxy

import (
	"slices"
	"time"

	"icsdqn/modbus"
)

// A call is one request on its way from the client to a reply.
type call struct {
	modbus.Exchange
	session  *session
	clientID uint16 // the transaction id that the client chose
	request  []byte // the PDU
	urgent   bool

	// Its line's lock guards these.
	turn     uint64    // the order in which waiting calls are sent
	deadline time.Time // to be sent, and then to be answered
	wireID   uint16    // the transaction id that the device was sent

	// Its session's lock guards these. Once the call is no longer pending it
	// may be reused at any moment, so its line must not look at it again.
	state callState
	reply []byte // the frame that the client gets, if any
}

type callState uint8

const (
	pending  callState = iota
	answered           // by the device
	refused            // by the proxy
)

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

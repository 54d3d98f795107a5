package modbus

import (
	"slices"
	"sync/atomic"
	"time"

	"icsdqn/record"
)

// An Exchange is what must be kept of a request to understand its reply.
type Exchange struct {
	Op   record.Operation
	Unit uint8

	id      uint64
	written uint32 // the value that a reply to function 5 or 6 must repeat
}

var lastExchange atomic.Uint64

// Begin decodes a request into r, and gives it an Exchange number that is
// unique in this process. The caller sets r's time, addresses and origin.
func Begin(r *record.Record, unit uint8, pdu []byte) Exchange {
	DecodeRequest(r, pdu)
	r.Device.Unit, r.Exchange = unit, lastExchange.Add(1)
	return Exchange{Op: r.Op, Unit: unit, id: r.Exchange, written: singleValue(pdu)}
}

// Finish decodes the request's reply into r. One that acknowledges another
// value is malformed. Its unit is the request's, since some devices do not
// echo it.
func (e *Exchange) Finish(r *record.Record, pdu []byte) {
	DecodeReply(r, e.Op, pdu)
	r.Device.Unit, r.Exchange = e.Unit, e.id
	if r.Exception == 0 && singleValue(pdu) != e.written {
		r.Faults, r.Values = record.Malformed, r.Values[:0]
	}
}

func singleValue(pdu []byte) uint32 {
	if len(pdu) != 5 || pdu[0] != WriteCoil && pdu[0] != WriteRegister {
		return 0
	}
	return word(pdu[3:])
}

const (
	// maxUnanswered bounds a Conversation, which forgets its oldest request.
	maxUnanswered = 1024
	// Some clients give every request the same transaction id. One that uses
	// an id again after this long has given up on the earlier request; sooner,
	// it is pipelining.
	giveUpAfter = 100 * time.Millisecond
)

// A Conversation pairs the requests and replies of one connection as a
// bystander sees them, by transaction id. The zero value is ready to use.
type Conversation struct {
	unanswered []question // oldest first
}

type question struct {
	Exchange
	transaction uint16
	asked       int64 // Unix nanoseconds
}

// Request decodes f into r, whose Time must be set, and waits for its reply.
func (c *Conversation) Request(r *record.Record, f Frame) {
	q := question{Begin(r, f.Unit(), f.PDU()), f.Transaction(), r.Time.UnixNano()}
	if i := c.find(q.transaction, 0); i >= 0 && q.asked-c.unanswered[i].asked >= int64(giveUpAfter) {
		c.forget(q.transaction, len(c.unanswered))
	}
	if len(c.unanswered) == maxUnanswered {
		c.unanswered = slices.Delete(c.unanswered, 0, maxUnanswered/2)
	}
	c.unanswered = append(c.unanswered, q)
}

// Reply decodes f into r as the answer to the oldest request with its
// transaction id that it fits, or else to the oldest with that id.
func (c *Conversation) Reply(r *record.Record, f Frame) {
	transaction := f.Transaction()
	oldest := c.find(transaction, 0)
	if oldest < 0 {
		DecodeUnpaired(r, f.PDU())
		r.Device.Unit = f.Unit()
		return
	}
	for i := oldest; i >= 0; i = c.find(transaction, i+1) {
		if c.unanswered[i].Finish(r, f.PDU()); r.Faults == 0 && c.unanswered[i].Unit == f.Unit() {
			c.forget(transaction, i+1)
			return
		}
	}
	c.unanswered[oldest].Finish(r, f.PDU())
	c.forget(transaction, oldest+1)
}

func (c *Conversation) find(transaction uint16, from int) int {
	for i := from; i < len(c.unanswered); i++ {
		if c.unanswered[i].transaction == transaction {
			return i
		}
	}
	return -1
}

// forget drops the requests with a transaction id from the oldest n.
func (c *Conversation) forget(transaction uint16, n int) {
	kept := c.unanswered[:0]
	for i := range c.unanswered[:n] {
		if c.unanswered[i].transaction != transaction {
			kept = append(kept, c.unanswered[i])
		}
	}
	c.unanswered = append(kept, c.unanswered[n:]...)
}

package proxy

import (
	"cmp"
	"net/netip"
	"time"

	"icsdqn/record"
)

// Settings is all that a Proxy can be told. Apply keeps it, so it must not
// change afterwards.
type Settings struct {
	Devices []Device
	// TProxy and Redirect, if not empty, are where the firewall's rules of
	// those names send connections that were meant for a device's own address.
	TProxy, Redirect string

	Actions Actions
	Limits  Limits

	// Urgent, if not nil, picks the requests that go ahead of others and that
	// no overload refuses, and MayBeUrgent the clients that can send them.
	Urgent      func(*record.Record) bool
	MayBeUrgent func(client netip.Addr) bool
}

// A Device is one connection's worth of units, and how to treat them.
type Device struct {
	Name   string
	Listen []string // host:port
	Master SerialMaster
	// KnownAs is the device's address in Records.
	KnownAs netip.Addr
	Endpoint

	// Shared puts all clients on one connection, in place of one each.
	Shared bool
	// InFlight is how many requests one connection to the device may carry.
	InFlight int
	// Timeout is how long the device may take to accept or to reply.
	Timeout time.Duration
	// Nothing is sent for ConnectDelay after a connection is made, nor for
	// Pause after a request or a reply. Where replies do not say what they
	// answer, nothing is sent for Quiet after a timeout.
	ConnectDelay, Pause, Quiet time.Duration
}

// A SerialMaster is a client on a serial port. There is none without a Port.
type SerialMaster struct {
	Endpoint
	// KnownAs is the client's address in Records.
	KnownAs netip.Addr
}

// An Endpoint is what a connection to a device depends on.
type Endpoint struct {
	Address netip.AddrPort // zero for a serial port
	Serial  Serial
	Framing Framing
	// AnyTransaction and AnyUnit tolerate a device that does not echo them.
	AnyTransaction, AnyUnit bool
}

// Serial is a serial port's settings.
type Serial struct {
	Port   string
	Baud   int
	Format string // data bits, parity and stop bits, as in 8E1
}

// A Framing is how messages to a device are delimited.
type Framing uint8

// The framings. RTU and ASCII also run over TCP, to a serial converter.
const (
	TCP Framing = iota + 1
	RTU
	ASCII
)

// Place returns the device's address or serial port.
func (e Endpoint) Place() string {
	if e.Address.IsValid() {
		return e.Address.String()
	}
	return e.Serial.Port
}

// OneAtATime reports whether replies say too little to tell two requests apart.
func (e Endpoint) OneAtATime() bool { return e.Framing != TCP || e.AnyTransaction || e.AnyUnit }

// withSerialDefaults fills in the defaults of the serial line standard.
func (e Endpoint) withSerialDefaults() Endpoint {
	if e.Serial.Port != "" {
		e.Framing, e.Serial.Baud = cmp.Or(e.Framing, RTU), cmp.Or(e.Serial.Baud, 19200)
		e.Serial.Format = cmp.Or(e.Serial.Format, map[Framing]string{RTU: "8E1", ASCII: "7E1"}[e.Framing])
	}
	return e
}

// WithDefaults returns d with what was left out filled in.
func (d Device) WithDefaults() Device {
	d.Endpoint, d.Master.Endpoint = d.withSerialDefaults(), d.Master.withSerialDefaults()
	if d.Master.Serial.Port != "" {
		d.Master.KnownAs = cmp.Or(d.Master.KnownAs, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	}
	d.Framing = cmp.Or(d.Framing, TCP)
	d.Name = cmp.Or(d.Name, d.Place())
	d.KnownAs = cmp.Or(d.KnownAs, d.Address.Addr().WithZone(""))
	d.Shared = d.Shared || d.Framing != TCP
	d.Timeout = cmp.Or(d.Timeout, DefaultTimeout)
	if d.positional() {
		d.Quiet = cmp.Or(d.Quiet, d.Timeout)
	}
	if d.OneAtATime() {
		d.InFlight = 1
	} else if d.Shared {
		// A device that takes one connection seldom takes two requests.
		d.InFlight = cmp.Or(d.InFlight, 1)
	}
	d.InFlight = cmp.Or(d.InFlight, MaxInFlight)
	return d
}

// Actions says what happens when something fails. The zero value is the default.
type Actions struct {
	Blocked, Overload, DeviceDown Refusal
	// BlockMalformed blocks malformed messages whatever the judge says.
	BlockMalformed bool
	// ReconnectOnUnpaired gives up a connection that brings a reply to no
	// request. The reply is dropped either way.
	ReconnectOnUnpaired bool
}

// A Refusal is what a client gets in place of the device's reply.
type Refusal uint8

// The refusals.
const (
	Exception Refusal = iota
	Drop              // silence
	Reset             // its connection is reset
)

// Limits bounds what clients can make the proxy hold.
type Limits struct {
	// Connections past these are closed at once. The second keeps one address
	// from locking the others out.
	Connections, ConnectionsPerClient int
	// Waiting is how many requests may wait for one connection to a device.
	Waiting int
	// A connection is closed after Idle without a request, and when a frame
	// takes longer than HalfSentFrame to arrive or to leave.
	Idle, HalfSentFrame time.Duration
}

// DefaultLimits are above what a plant brings.
var DefaultLimits = Limits{Connections: 4096, ConnectionsPerClient: 1024, Waiting: 4096, Idle: time.Hour, HalfSentFrame: 5 * time.Second}

const (
	// DefaultTimeout is a Device's Timeout, unless one is given.
	DefaultTimeout = 3 * time.Second
	// MaxInFlight is how many requests of one client's connection may await
	// their replies. Further ones wait their turn, unread.
	MaxInFlight = 128
)

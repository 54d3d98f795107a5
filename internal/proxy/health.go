package proxy

import (
	"sync/atomic"
	"time"
)

// Health is a Proxy's state at one moment. Counts run from its start.
type Health struct {
	Devices []DeviceHealth `json:"devices"`
	// Unrouted counts the diverted connections that were meant for no
	// configured device, and were closed.
	Unrouted uint64 `json:"unrouted"`
}

// DeviceHealth is one device's part of Health.
type DeviceHealth struct {
	Name    string   `json:"name"`
	Address string   `json:"address"`
	Listen  []string `json:"listen"` // with the ports that were really bound
	// Trouble is why the device was last found down. It is empty once the
	// device has replied again.
	Trouble   string    `json:"trouble,omitempty"`
	LastReply time.Time `json:"last_reply,omitzero"`

	Connections int    `json:"connections"` // from clients, now
	Requests    uint64 `json:"requests"`    // from clients
	Replies     uint64 `json:"replies"`     // from the device, in time
	// Failures has an entry for every kind, zero or not.
	Failures map[Failure]uint64 `json:"failures"`
}

// A Failure is a way in which a message or a connection did not get through.
type Failure string

// The failures. Their names are labels in reports, so they do not change.
const (
	Blocked            Failure = "blocked"
	Malformed          Failure = "malformed"
	BadChecksum        Failure = "bad_checksum"
	UnpairedReply      Failure = "unpaired_reply"
	LateReply          Failure = "late_reply"
	Timeout            Failure = "timeout"
	DeviceDown         Failure = "device_down"
	Overload           Failure = "overload"
	NotModbus          Failure = "not_modbus"
	HalfSentFrame      Failure = "half_sent_frame"
	Idle               Failure = "idle"
	SlowClient         Failure = "slow_client"
	TooManyConnections Failure = "too_many_connections"
)

var allFailures = []Failure{
	Blocked, Malformed, BadChecksum, UnpairedReply, LateReply, Timeout, DeviceDown, Overload,
	NotModbus, HalfSentFrame, Idle, SlowClient, TooManyConnections,
}

// vitals is what a device's sessions and lines count.
type vitals struct {
	requests, replies atomic.Uint64
	lastReply         atomic.Int64 // Unix nanoseconds
	trouble           atomic.Pointer[string]
	failures          map[Failure]*atomic.Uint64
}

func newVitals() *vitals {
	v := &vitals{failures: map[Failure]*atomic.Uint64{}}
	for _, kind := range allFailures {
		v.failures[kind] = new(atomic.Uint64)
	}
	return v
}

func (v *vitals) count(kind Failure) { v.failures[kind].Add(1) }

func (v *vitals) replied(now time.Time) {
	v.replies.Add(1)
	v.lastReply.Store(now.UnixNano())
	if v.trouble.Load() != nil {
		v.trouble.Store(nil)
	}
}

// down notes why the device is down, and reports whether that is news.
func (v *vitals) down(err error) bool {
	why := err.Error()
	before := v.trouble.Swap(&why)
	return before == nil || *before != why
}

// Health returns the state of every device, in the order of the Settings.
func (p *Proxy) Health() Health {
	p.mu.Lock()
	defer p.mu.Unlock()
	health := Health{Unrouted: p.unrouted.Load()}
	connections := map[*device]int{}
	for s := range p.sessions {
		connections[s.device]++
	}
	for _, d := range p.devices {
		settings := d.settings.Load()
		h := DeviceHealth{
			Name: settings.Name, Address: settings.Place(), Connections: connections[d],
			Requests: d.requests.Load(), Replies: d.replies.Load(), Failures: map[Failure]uint64{},
		}
		for _, l := range p.listeners {
			if l.device == d {
				h.Listen = append(h.Listen, l.Addr().String())
			}
		}
		if why := d.trouble.Load(); why != nil {
			h.Trouble = *why
		}
		if at := d.lastReply.Load(); at != 0 {
			h.LastReply = time.Unix(0, at)
		}
		for kind, count := range d.failures {
			h.Failures[kind] = count.Load()
		}
		health.Devices = append(health.Devices, h)
	}
	return health
}

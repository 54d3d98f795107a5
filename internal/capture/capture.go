// Package capture reads the industrial traffic in pcap and pcapng files as
// Records, streaming and in bounded memory, and writes such files. A Tap reads
// a network interface in the same way.
//
// A packet goes from file.go (the container) through dissect.go (link, IP
// and transport headers) and discover.go (which endpoints are Modbus servers)
// to connection.go, where stream.go orders its bytes and framer.go cuts them
// into messages. EtherCAT needs none of that, and goes to ethercat.go.
package capture

import (
	"errors"
	"fmt"
	"io"
	"time"

	"icsdqn/internal/input"
	"icsdqn/modbus"
	"icsdqn/record"
)

// A Message is a Record beside the bytes that it was decoded from.
type Message struct {
	record.Record
	Modbus modbus.Frame
}

// Read is Records for callers that want the bytes too: it yields Modbus
// messages and EtherCAT frames.
func Read(f *input.File, warn func(string), yield func(*Message) error, yieldFrame func(*BusFrame) error) error {
	packets, err := openPackets(f)
	if err != nil {
		return input.Explain(f.Name, err)
	}
	pipe := newPipeline(yield, yieldFrame)
	var p packet
	for pipe.connections.err == nil {
		if err = packets.next(&p); err != nil {
			break
		}
		pipe.add(&p)
	}
	pipe.flush()

	switch {
	case pipe.connections.err != nil:
		return pipe.connections.err
	case errors.Is(err, io.ErrUnexpectedEOF):
		warn(fmt.Sprintf("%s: the capture is cut short after frame %d, and was read up to there", f.Name, p.frame))
	case !errors.Is(err, io.EOF):
		return input.Explain(f.Name, err)
	}
	for _, warning := range pipe.tally.warnings(p.frame) {
		warn(f.Name + ": " + warning)
	}
	return nil
}

// A pipeline turns packets into messages.
type pipeline struct {
	tally       tally
	dissector   *dissector
	discovery   *discovery
	connections *connections
	segment     segment
	bus         busReader
	yieldFrame  func(*BusFrame) error
}

func newPipeline(yield func(*Message) error, yieldFrame func(*BusFrame) error) *pipeline {
	pipe := &pipeline{yieldFrame: yieldFrame}
	pipe.dissector, pipe.connections = newDissector(&pipe.tally), newConnections(&pipe.tally, yield)
	pipe.discovery = newDiscovery(pipe.connections.add)
	return pipe
}

func (pipe *pipeline) add(p *packet) {
	if pipe.bus.read(p, &pipe.tally) {
		pipe.connections.err = pipe.yieldFrame(&pipe.bus.frame)
	} else if pipe.dissector.dissect(p, &pipe.segment) {
		pipe.discovery.add(&pipe.segment)
	}
}

// expire lets go of what has waited long enough, although no packet came.
func (pipe *pipeline) expire(now time.Time) {
	pipe.discovery.expire(now)
	pipe.connections.expire(now)
}

func (pipe *pipeline) flush() {
	pipe.dissector.fragments.flush()
	pipe.discovery.flush()
	pipe.connections.flush()
}

// Package capture reads the industrial traffic in pcap and pcapng files as
// Records, streaming and in bounded memory, and writes such files.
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

	"icsdqn/ethercat"
	"icsdqn/internal/input"
	"icsdqn/modbus"
	"icsdqn/record"
)

// A Message is a Record beside the bytes that it was decoded from.
type Message struct {
	record.Record
	Modbus modbus.Frame
}

// Records calls yield with each message of a capture, in capture order, and
// stops at the first error that yield returns. The Record is reused. Whatever
// could not be read is told to warn, in lines that name the file.
func Records(f *input.File, warn func(string), yield func(*record.Record) error) error {
	return BusRecords(f, ethercat.NewLearningDecoder(nil), warn, yield)
}

// Messages is Records for callers that want Modbus messages with their bytes.
func Messages(f *input.File, warn func(string), yield func(*Message) error) error {
	return Read(f, warn, yield, func(*BusFrame) error { return nil })
}

// Read is Messages that also yields EtherCAT frames.
func Read(f *input.File, warn func(string), yield func(*Message) error, yieldFrame func(*BusFrame) error) error {
	packets, err := openPackets(f)
	if err != nil {
		return input.Explain(f.Name, err)
	}
	var (
		tally       tally
		dissector   = newDissector(&tally)
		connections = newConnections(&tally, yield)
		discovery   = newDiscovery(connections.add)
		p           packet
		s           segment
		bus         busReader
	)
	for connections.err == nil {
		if err = packets.next(&p); err != nil {
			break
		}
		if bus.read(&p, &tally) {
			connections.err = yieldFrame(&bus.frame)
		} else if dissector.dissect(&p, &s) {
			discovery.add(&s)
		}
	}
	discovery.flush()
	connections.flush()

	switch {
	case connections.err != nil:
		return connections.err
	case errors.Is(err, io.ErrUnexpectedEOF):
		warn(fmt.Sprintf("%s: the capture is cut short after frame %d, and was read up to there", f.Name, p.frame))
	case !errors.Is(err, io.EOF):
		return input.Explain(f.Name, err)
	}
	for _, warning := range tally.warnings(p.frame) {
		warn(f.Name + ": " + warning)
	}
	return nil
}

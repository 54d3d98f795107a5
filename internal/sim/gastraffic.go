package sim

import (
	"encoding/binary"
	"iter"
	"math/rand/v2"
	"net/netip"
	"time"

	"icsdqn/modbus"
	"icsdqn/record"
)

// GasTraffic describes a recording of normal traffic between a GasMaster and
// a GasDevice. It is made without sockets, on a simulated clock.
type GasTraffic struct {
	Seed           uint64
	Master, Device netip.AddrPort
	Start          time.Time
	Period         time.Duration // of a cycle, which is four messages
	Cycles         int
}

// A GasMessage is one message of GasTraffic. Frame is reused for the next.
type GasMessage struct {
	Time  time.Time
	Reply bool
	Frame modbus.Frame
}

// A script starts a plant, and returns what gives the PDUs of each cycle: a
// read, its reply, a write, and its reply. They are reused for the next.
type script func(seed uint64) (cycle func() [4][]byte)

func gasScript(seed uint64) func() [4][]byte {
	pipe, operator := newGasPipe(seed), newGasOperator(seed)
	read := appendWords([]byte{modbus.ReadHoldingRegisters}, GasPressure, gasReadings)
	acknowledge := appendWords([]byte{modbus.WriteRegisters}, GasMode, gasSettings)
	var readings, write []byte
	return func() [4][]byte {
		pipe.step()
		readings = appendWords(append(readings[:0], modbus.ReadHoldingRegisters, 2*gasReadings), pipe.registers[GasPressure:][:gasReadings]...)
		settings := operator.next()
		copy(pipe.registers[GasMode:], settings)
		write = appendWords(append(append(write[:0], acknowledge...), 2*gasSettings), settings...)
		return [4][]byte{read, readings, write, acknowledge}
	}
}

// Messages yields the traffic as it would be on the wire.
func (g GasTraffic) Messages() iter.Seq[GasMessage] { return g.play(GasUnit, gasScript) }

func (g GasTraffic) play(unit uint8, start script) iter.Seq[GasMessage] {
	return func(yield func(GasMessage) bool) {
		next, jitter := start(g.Seed), rand.New(rand.NewPCG(g.Seed, 3))
		var m GasMessage
		var transaction uint16
		for cycle := range g.Cycles {
			m.Time = g.Start.Add(time.Duration(cycle) * g.Period)
			for i, pdu := range next() {
				if m.Reply = i%2 == 1; !m.Reply {
					transaction++
				}
				m.Time = m.Time.Add(time.Duration(float64(g.Period) * (1 + jitter.Float64()) / 50))
				if m.Frame = modbus.AppendFrame(m.Frame[:0], transaction, unit, pdu); !yield(m) {
					return
				}
			}
		}
	}
}

// Records yields the traffic as the gateway would judge it.
func (g GasTraffic) Records() iter.Seq[*record.Record] { return g.records(g.Messages()) }

func (g GasTraffic) records(messages iter.Seq[GasMessage]) iter.Seq[*record.Record] {
	return func(yield func(*record.Record) bool) {
		r := record.Record{
			Client: g.Master.Addr(),
			Device: record.Device{Addr: g.Device.Addr()},
			Origin: record.Origin{ClientPort: g.Master.Port(), DevicePort: g.Device.Port()},
		}
		var exchange modbus.Exchange
		for m := range messages {
			r.Time = m.Time
			if m.Reply {
				exchange.Finish(&r, m.Frame.PDU())
			} else {
				exchange = modbus.Begin(&r, m.Frame.Unit(), m.Frame.PDU())
			}
			if !yield(&r) {
				return
			}
		}
	}
}

func appendWords(b []byte, words ...uint16) []byte {
	for _, w := range words {
		b = binary.BigEndian.AppendUint16(b, w)
	}
	return b
}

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

// Messages yields the traffic as it would be on the wire.
func (g GasTraffic) Messages() iter.Seq[GasMessage] {
	return func(yield func(GasMessage) bool) {
		pipe, operator := newGasPipe(g.Seed), newGasOperator(g.Seed)
		jitter := rand.New(rand.NewPCG(g.Seed, 3))
		var m GasMessage
		var transaction uint16
		send := func(reply bool, pdu []byte) bool {
			if !reply {
				transaction++
			}
			m.Time = m.Time.Add(time.Duration(float64(g.Period) * (1 + jitter.Float64()) / 50))
			m.Reply, m.Frame = reply, modbus.AppendFrame(m.Frame[:0], transaction, GasUnit, pdu)
			return yield(m)
		}
		read := appendWords([]byte{modbus.ReadHoldingRegisters}, GasPressure, gasReadings)
		acknowledge := appendWords([]byte{modbus.WriteRegisters}, GasMode, gasSettings)
		var readings, write []byte
		for cycle := range g.Cycles {
			m.Time = g.Start.Add(time.Duration(cycle) * g.Period)
			pipe.step()
			readings = appendWords(append(readings[:0], modbus.ReadHoldingRegisters, 2*gasReadings), pipe.registers[GasPressure:][:gasReadings]...)
			settings := operator.next()
			copy(pipe.registers[GasMode:], settings)
			write = appendWords(append(append(write[:0], acknowledge...), 2*gasSettings), settings...)
			if !send(false, read) || !send(true, readings) || !send(false, write) || !send(true, acknowledge) {
				return
			}
		}
	}
}

// Records yields the traffic as the gateway would judge it.
func (g GasTraffic) Records() iter.Seq[*record.Record] {
	return func(yield func(*record.Record) bool) {
		r := record.Record{
			Client: g.Master.Addr(),
			Device: record.Device{Addr: g.Device.Addr()},
			Origin: record.Origin{ClientPort: g.Master.Port(), DevicePort: g.Device.Port()},
		}
		var exchange modbus.Exchange
		for m := range g.Messages() {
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

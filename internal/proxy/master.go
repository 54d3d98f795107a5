package proxy

import (
	"bufio"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"icsdqn/internal/pause"
	"icsdqn/modbus"
)

// masterPatience is how often a silent or missing port is looked at.
const masterPatience = 200 * time.Millisecond

// A master is a client on a serial port. Its requests become Modbus/TCP on a
// pipe to a session, so that all else is as for any client.
type master struct {
	SerialMaster
	proxy  *Proxy
	device *device
	port   *serialPort

	session   net.Conn // nil until the first request
	answering sync.WaitGroup
	// latest is the transaction id of the one request that the master awaits
	// an answer to. It would take any other answer for that one's.
	latest atomic.Uint32
}

// serveMaster outlasts a port that is unplugged, or changed by a reload.
func (p *Proxy) serveMaster(d *device) {
	var told string
	for d.stopped.Err() == nil {
		if settings := d.settings.Load(); settings.Master.Serial.Port != "" {
			m := &master{SerialMaster: settings.Master, proxy: p, device: d}
			if err := m.serve(); err != nil && (m.port != nil || err.Error() != told) {
				told = err.Error()
				p.log.warn("cannot use the master's serial port", "device", settings.Name, "error", err)
			}
		}
		pause.For(d.stopped, masterPatience)
	}
}

func (m *master) serve() (err error) {
	if m.port, err = m.Serial.open(); err != nil {
		return err
	}
	defer m.port.Close()
	defer m.hangUp()
	var inbox []byte
	buffer := make([]byte, readBufferSize)
	for m.device.stopped.Err() == nil && m.device.settings.Load().Master == m.SerialMaster {
		patience := masterPatience
		if len(inbox) > 0 {
			patience = m.silence()
		}
		n, err := m.port.readWithin(buffer, patience)
		if err != nil {
			return err
		}
		if inbox = append(inbox, buffer[:n]...); n > 0 && len(inbox) > modbus.MaxNoise {
			m.latest.Add(1) // the master is talking, so it has stopped listening
		}
		inbox = append(inbox[:0], m.takeRequests(inbox, n == 0)...)
	}
	return nil
}

// takeRequests returns what is left of stream.
func (m *master) takeRequests(stream []byte, silent bool) []byte {
	for len(stream) > 0 {
		var t modbus.Telegram
		var size int
		if m.Framing == ASCII {
			t, size = modbus.NextASCII(stream)
		} else if t, size = modbus.NextRTURequest(stream, silent); size == 0 && silent {
			size = len(stream) // or the next request would be read as the rest of it
		}
		switch {
		case size == 0:
			return stream
		case t.Intact:
			m.ask(modbus.AppendFrame(nil, uint16(m.latest.Add(1)), t.Unit, t.PDU))
		default:
			m.device.count(BadChecksum)
			m.proxy.log.warn("dropped bytes that are no request; check the framing, the baud rate, the parity and the wiring", "port", m.Serial.Port)
		}
		stream = stream[size:]
	}
	return nil
}

// ask starts another session if the last has ended, as an idle one does.
func (m *master) ask(request modbus.Frame) {
	if m.session != nil {
		if n, _ := m.session.Write(request); n > 0 {
			return
		}
	}
	m.hangUp()
	near, far := net.Pipe()
	m.proxy.mu.Lock()
	m.proxy.startSession(m.device, far, netip.AddrPortFrom(m.KnownAs, 0))
	m.proxy.mu.Unlock()
	m.session = near
	m.answering.Go(func() { m.answer(near) })
	_, _ = near.Write(request) // it fails only if the device is retired
}

func (m *master) hangUp() {
	if m.session != nil {
		_ = m.session.Close()
		m.answering.Wait()
	}
}

func (m *master) answer(session net.Conn) {
	replies := bufio.NewScanner(session)
	replies.Split(func(stream []byte, _ bool) (int, []byte, error) {
		f, err := modbus.NextFrame(stream)
		return len(f), f, err
	})
	for replies.Scan() {
		time.Sleep(m.gap()) // a refusal can be ready before the master has turned the line round
		if f := modbus.Frame(replies.Bytes()); f.Transaction() != uint16(m.latest.Load()) {
			m.device.count(LateReply)
		} else if f.Unit() != modbus.Broadcast {
			_, _ = m.port.Write(m.appendTelegram(nil, f.Unit(), f.PDU())) // if this fails, so does Read
		}
	}
}

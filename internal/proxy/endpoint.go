package proxy

import (
	"context"
	"io"
	"net"
	"time"

	"icsdqn/modbus"
)

// turnaround is how long devices get to carry out a broadcast.
const turnaround = 200 * time.Millisecond

func (e *Endpoint) open(ctx context.Context, timeout time.Duration) (io.ReadWriteCloser, error) {
	if e.Address.IsValid() {
		return (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", e.Address.String())
	}
	return e.Serial.open()
}

// positional reports whether replies do not say which request they answer.
func (e *Endpoint) positional() bool { return e.Framing != TCP || e.AnyTransaction }

// transmission returns how long some characters take on a serial port.
func (e *Endpoint) transmission(characters int) time.Duration {
	if e.Serial.Baud == 0 {
		return 0
	}
	const bits = 11 // start, 8 of data, parity, stop
	return time.Duration(characters) * bits * time.Second / time.Duration(e.Serial.Baud)
}

// silence is the pause that ends a frame of unknown length. The standard's 3.5
// characters are lost in a USB adapter, which holds bytes back for 16 ms.
func (e *Endpoint) silence() time.Duration { return 20*time.Millisecond + e.transmission(4) }

// gap is the least silence between two frames.
func (e *Endpoint) gap() time.Duration {
	if e.Framing != RTU || e.Serial.Baud == 0 {
		return 0
	}
	// The standard asks for 3.5 characters, and for 1.75 ms above 19,200 baud.
	return max(e.transmission(7)/2, 1750*time.Microsecond)
}

// pause is how long the line rests between two messages.
func (d *Device) pause() time.Duration { return max(d.Pause, d.gap()) }

// appendTelegram appends a frame of a serial line.
func (e *Endpoint) appendTelegram(dst []byte, unit uint8, pdu []byte) []byte {
	if e.Framing == ASCII {
		return modbus.AppendASCII(dst, unit, pdu)
	}
	return modbus.AppendRTU(dst, unit, pdu)
}

package proxy

import (
	"net"
	"time"

	"icsdqn/modbus"
)

const readBufferSize = 4 << 10

// A peer is a connection that carries frames. One goroutine may read from it
// while another writes.
type peer struct {
	net.Conn

	buffer []byte
	unread []byte // the part of buffer that has been received and not yet taken

	patience time.Duration // how long a write may stall
	extendAt time.Time
}

func newPeer(conn net.Conn, patience time.Duration) *peer {
	return &peer{Conn: unmonitored(conn), buffer: make([]byte, readBufferSize), patience: patience}
}

// receive waits for more bytes. It invalidates the frames taken so far.
func (p *peer) receive() error {
	kept := copy(p.buffer, p.unread)
	n, err := p.Read(p.buffer[kept:])
	p.unread = p.buffer[:kept+n]
	return err
}

// take returns the next frame, or nil if no whole one has been received.
func (p *peer) take() (modbus.Frame, error) {
	frame, err := modbus.NextFrame(p.unread)
	p.unread = p.unread[len(frame):]
	return frame, err
}

// send writes frames in one piece. It closes a peer that does not take them,
// which the goroutine that reads from it then notices.
func (p *peer) send(frames []byte, now time.Time) error {
	if len(frames) == 0 {
		return nil
	}
	if now.After(p.extendAt) { // moving a deadline costs too much to do it every time
		p.extendAt = now.Add(p.patience)
		_ = p.SetWriteDeadline(p.extendAt.Add(p.patience)) // if this fails, so does Write
	}
	_, err := p.Write(frames)
	if err != nil {
		_ = p.Close()
	}
	return err
}

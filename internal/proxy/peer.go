package proxy

import (
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const readBufferSize = 4 << 10

// A taker is given what has been read, in a buffer that is reused. It reports
// whether the peer now owes nothing.
type taker func(data []byte) (settled bool, err error)

// readEach returns at the first error, be it take's.
func readEach(r io.Reader, take taker) error {
	for buffer := make([]byte, readBufferSize); ; {
		n, err := r.Read(buffer)
		if err == nil {
			_, err = take(buffer[:n])
		}
		if err != nil {
			return err
		}
	}
}

// A peer is a connection to which sending never waits, so that one that is slow
// to read holds up no other. One goroutine may receive from it meanwhile.
type peer struct {
	socket
	proxy   *Proxy
	stalled atomic.Bool // it was closed for not taking what was sent
	// close waits for a taker to return, so whoever that may be waiting for
	// calls abandon instead.
	close func()

	mu      sync.Mutex
	backlog []byte        // what the kernel has had no room for
	flushed chan struct{} // closed by flush, and nil unless that runs
}

func (p *Proxy) newPeer(conn io.ReadWriteCloser) *peer {
	peer := &peer{proxy: p, close: sync.OnceFunc(func() { _ = conn.Close() })}
	peer.attach(conn)
	return peer
}

func (p *peer) abandon() { p.proxy.running.Go(p.close) }

// send writes frames in one piece. It closes a peer that does not take them,
// which the goroutine that reads from it then notices. If it returns true, the
// connection was broken before, and no byte of frames has left or ever will.
func (p *peer) send(frames []byte) (unsent bool) {
	if len(frames) == 0 {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.flushed == nil {
		n, broken := p.writeNow(frames)
		if broken {
			p.abandon()
			return true
		}
		if frames = frames[n:]; len(frames) == 0 {
			return false
		}
		p.flushed = make(chan struct{})
		p.proxy.running.Go(p.flush)
	}
	p.backlog = append(p.backlog, frames...)
	return false
}

func (p *peer) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.backlog) > 0 {
		frames := p.backlog
		p.backlog = nil
		p.mu.Unlock()
		giveUp := time.AfterFunc(p.proxy.settings.Load().Limits.HalfSentFrame, func() {
			p.stalled.Store(true)
			p.close()
		})
		if _, err := p.Write(frames); err != nil {
			p.abandon()
		}
		giveUp.Stop()
		p.mu.Lock()
	}
	close(p.flushed)
	p.flushed = nil
}

// awaitFlush returns when what was sent so far has left, or never will.
func (p *peer) awaitFlush() (waited bool) {
	p.mu.Lock()
	flushed := p.flushed
	p.mu.Unlock()
	if flushed != nil {
		<-flushed
	}
	return flushed != nil
}

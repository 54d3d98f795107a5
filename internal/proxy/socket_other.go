//go:build !linux || race || 386

package proxy

import "io"

// The race detector has to see system calls to know what they put in order.
type socket struct{ io.ReadWriteCloser }

func (s *socket) attach(conn io.ReadWriteCloser) { s.ReadWriteCloser = conn }

func (s *socket) writeNow([]byte) (n int, broken bool) { return 0, false }

func (s *socket) receive(take taker) error { return readEach(s, take) }

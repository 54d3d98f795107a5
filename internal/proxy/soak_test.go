package proxy

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"icsdqn/modbus"
	"icsdqn/record"
)

var soakRequests = flag.Int("soak", 24_000, "the requests of each TestSoak")

// A soak numbers its requests. The odd ones are writes that carry their number.
type soak struct {
	arrived  []atomic.Int32 // how often each write reached the device
	served   atomic.Int64
	refused  atomic.Int64
	halfway  chan struct{}
	handlers sync.WaitGroup
}

func soakExchange(n int) (request, reply modbus.Frame) {
	id, address := uint16(n%2), uint16(n%65_000) // every client uses the same two ids
	if n%2 == 0 {
		return read(id, address), reading(id, address)
	}
	head := []byte{modbus.WriteRegisters, byte(address >> 8), byte(address), 0, 2}
	return words(id, append(head, 4), uint16(n>>16), uint16(n)), words(id, head)
}

// boot starts the device, and returns what pulls its plug.
func (s *soak) boot(l *net.TCPListener) (unplug func()) {
	accepted := make(chan []*net.TCPConn)
	go func() {
		var conns []*net.TCPConn
		for conn, err := l.AcceptTCP(); err == nil; conn, err = l.AcceptTCP() {
			conns = append(conns, conn)
			s.handlers.Go(func() { s.serve(conn) })
		}
		accepted <- conns
	}()
	return func() {
		_ = l.Close()
		for _, conn := range <-accepted {
			_, _ = conn.SetLinger(0), conn.Close()
		}
		s.handlers.Wait()
	}
}

func (s *soak) serve(conn net.Conn) {
	in := bufio.NewReader(conn)
	for request, err := readFrame(in); err == nil; request, err = readFrame(in) {
		reply := answer(request)
		if pdu := request.PDU(); request.Function() == modbus.WriteRegisters {
			s.arrived[binary.BigEndian.Uint32(pdu[6:])].Add(1)
			reply = words(request.Transaction(), pdu[:5])
		}
		if s.served.Add(1) == int64(len(s.arrived)/2) {
			close(s.halfway)
		}
		_, _ = conn.Write(reply) // if this fails, so does the next read
	}
}

// ask sends requests in one segment, and holds each answer against the device's log.
func (s *soak) ask(client *end, first, count int) error {
	var requests []byte
	for n := range count {
		request, _ := soakExchange(first + n)
		requests = append(requests, request...)
	}
	_ = client.SetDeadline(time.Now().Add(time.Minute))
	if _, err := client.Write(requests); err != nil {
		return err
	}
	for n := first; n < first+count; n++ {
		request, want := soakExchange(n)
		got, err := readFrame(client.in)
		refusedWith := func(code uint8) bool {
			return bytes.Equal(got, exception(request.Transaction(), request.Function(), code))
		}
		switch arrived := s.arrived[n].Load(); {
		case bytes.Equal(got, want) && arrived == int32(n%2):
		case refusedWith(modbus.NoPath) && arrived == 0, refusedWith(modbus.NoAnswer):
			s.refused.Add(1)
		default:
			return errors.Join(err, fmt.Errorf("% x got % x, and arrived %d times", request, got, arrived))
		}
	}
	return nil
}

func TestSoak(t *testing.T) {
	const clients = 1000
	for _, d := range []Device{{Name: "a connection each"}, {Name: "shared", Shared: true, InFlight: 16}} {
		t.Run(d.Name, func(t *testing.T) {
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
			each := *soakRequests / clients
			s := &soak{arrived: make([]atomic.Int32, clients*each), halfway: make(chan struct{})}
			// On an address of its own, no outgoing connection takes its port while it is off.
			l := listen(t, "127.0.0.77:0")
			unplug := s.boot(l)
			defer func() { unplug() }()
			r := &rig{t: t, timeout: 3 * patient, device: l, proxy: New(func(*record.Record) bool { return false }, nil)}
			defer r.proxy.Close()
			r.apply(func(_ *Settings, usual *Device) { usual.Shared, usual.InFlight = d.Shared, d.InFlight })
			r.proxy.Start(t.Context())

			var group errgroup.Group
			var ends []*end
			for range clients {
				ends = append(ends, r.dial())
			}
			for i, client := range ends {
				group.Go(func() (err error) {
					for n, depth := 0, 1+i%4; n < each && err == nil; n += depth {
						err = s.ask(client, i*each+n, min(depth, each-n))
					}
					return err
				})
			}
			done := make(chan error, 1)
			go func() { done <- group.Wait() }()
			select {
			case <-s.halfway:
			case err := <-done:
				done <- err
			}
			unplug()
			time.Sleep(20 * time.Millisecond)
			unplug = s.boot(listen(t, l.Addr().String()))
			if err := <-done; err != nil {
				t.Fatal(err)
			}
			for _, client := range ends { // none has lost its connection
				_ = client.SetDeadline(time.Now().Add(time.Minute))
				client.send(read(1, 10))
				client.want(reading(1, 10))
			}
			for n := range s.arrived {
				if arrived := s.arrived[n].Load(); arrived > 1 {
					t.Fatalf("write %d arrived %d times", n, arrived)
				}
			}
			t.Logf("%d requests, of which the restart failed %d", len(s.arrived), s.refused.Load())
		})
	}
}

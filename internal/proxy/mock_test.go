package proxy

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"icsdqn/modbus"
	"icsdqn/record"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	unit      = 4
	forbidden = 666 // the judge blocks writes of this value, and readings of it
	patient   = 10 * time.Second
	hasty     = 300 * time.Millisecond
)

// A rig is a proxy whose device the test plays, one connection at a time.
type rig struct {
	t       *testing.T
	proxy   *Proxy
	timeout time.Duration
	address string
	device  *net.TCPListener
	stop    func() string // returns the log

	mu     sync.Mutex
	judged []record.Record
}

func listen(t *testing.T, address string) *net.TCPListener {
	t.Helper()
	l, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l.(*net.TCPListener)
}

// A change is how a test's settings differ from the usual.
type change func(*Settings, *Device)

func (r *rig) settings(changes ...change) Settings {
	s := Settings{Limits: DefaultLimits}
	s.Limits.HalfSentFrame = r.timeout + time.Second
	d := Device{Name: "plc", Listen: []string{"127.0.0.1:0"}, Endpoint: Endpoint{Address: addrPort(r.device.Addr())}, Timeout: r.timeout}
	for _, change := range changes {
		change(&s, &d)
	}
	s.Devices = []Device{d.WithDefaults()}
	return s
}

func (r *rig) apply(changes ...change) {
	r.t.Helper()
	if err := r.proxy.Apply(r.settings(changes...)); err != nil {
		r.t.Fatal(err)
	}
	r.address = r.proxy.Health().Devices[0].Listen[0]
}

func newRig(t *testing.T, timeout time.Duration, changes ...change) *rig {
	t.Helper()
	r := &rig{t: t, timeout: timeout, device: listen(t, "127.0.0.1:0")}
	var log bytes.Buffer
	r.proxy = New(r.judge, slog.New(slog.NewTextHandler(&log, nil)))
	r.proxy.Start(t.Context()) // without a device, so that it probes none
	r.apply(changes...)
	r.stop = sync.OnceValue(func() string {
		r.proxy.Close()
		return log.String()
	})
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *rig) judge(rec *record.Record) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.judged = append(r.judged, rec.Clone())
	return len(rec.Values) > 0 && rec.Values[0] == forbidden
}

func (r *rig) wantLog(message string, times int) {
	r.t.Helper()
	if log := r.stop(); strings.Count(log, message) != times {
		r.t.Errorf("want %q %d times in the log:\n%s", message, times, log)
	}
}

// wantCount waits for a counter to get somewhere.
func (r *rig) wantCount(kind Failure, want uint64) {
	r.t.Helper()
	count := func() uint64 { return r.proxy.Health().Devices[0].Failures[kind] }
	for giveUp := time.Now().Add(patient); count() < want && time.Now().Before(giveUp); {
		time.Sleep(time.Millisecond)
	}
	if got := count(); got != want {
		r.t.Fatalf("%s counts %d, want %d", kind, got, want)
	}
}

// An end is the client's or the device's end of a connection.
type end struct {
	t *testing.T
	net.Conn
	in *bufio.Reader
}

func (r *rig) newEnd(conn net.Conn, err error) *end {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(3 * patient))
	return &end{r.t, conn, bufio.NewReader(conn)}
}

func (r *rig) dial() *end { return r.newEnd(net.Dial("tcp", r.address)) }

func (r *rig) dialFrom(ip string) *end {
	return r.newEnd((&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}).Dial("tcp", r.address))
}

func (r *rig) accept() *end {
	_ = r.device.SetDeadline(time.Now().Add(patient))
	return r.newEnd(r.device.Accept())
}

func (e *end) send(frames ...[]byte) {
	e.t.Helper()
	if _, err := e.Write(bytes.Join(frames, nil)); err != nil {
		e.t.Fatal(err)
	}
}

func readFrame(in io.Reader) (modbus.Frame, error) {
	frame := make([]byte, 6, modbus.MaxFrameSize)
	if _, err := io.ReadFull(in, frame); err != nil {
		return nil, err
	}
	frame = frame[:6+int(frame[5])]
	_, err := io.ReadFull(in, frame[6:])
	return frame, err
}

func (e *end) next() modbus.Frame {
	e.t.Helper()
	frame, err := readFrame(e.in)
	if err != nil {
		e.t.Fatal(err)
	}
	return frame
}

func (e *end) want(frames ...[]byte) {
	e.t.Helper()
	for _, want := range frames {
		if got := e.next(); !bytes.Equal(got, want) {
			e.t.Fatalf("got % x, want % x", got, want)
		}
	}
}

func (e *end) wantNothing() {
	e.t.Helper()
	_ = e.SetReadDeadline(time.Now().Add(30 * time.Millisecond))
	if got, err := e.in.Peek(1); !errors.Is(err, os.ErrDeadlineExceeded) {
		e.t.Fatalf("got % x and %v, want silence", got, err)
	}
	_ = e.SetReadDeadline(time.Now().Add(3 * patient))
}

func (e *end) wantClosed() {
	e.t.Helper()
	rest, err := io.ReadAll(e.in)
	if len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		e.t.Fatalf("got % x and %v, want a close", rest, err)
	}
}

func words(id uint16, start []byte, values ...uint16) []byte {
	pdu, _ := binary.Append(start, binary.BigEndian, values)
	return modbus.AppendFrame(nil, id, unit, pdu)
}

func read(id, address uint16) []byte  { return words(id, []byte{3}, address, 1) }
func reading(id, value uint16) []byte { return words(id, []byte{3, 2}, value) }
func write(id, value uint16) []byte   { return words(id, []byte{6}, 1, value) }

func exception(id uint16, function, code uint8) []byte {
	return modbus.AppendException(nil, id, unit, function, code)
}

// answer replies to a read with the register's own address.
func answer(request modbus.Frame) []byte {
	return reading(request.Transaction(), binary.BigEndian.Uint16(request.PDU()[1:]))
}

// serveReads answers every read on every connection until the test ends.
func (r *rig) serveReads() {
	go func() {
		for {
			conn, err := r.device.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for in := bufio.NewReader(conn); ; {
					request, err := readFrame(in)
					if err != nil {
						return
					}
					_, _ = conn.Write(answer(request))
				}
			}()
		}
	}()
}

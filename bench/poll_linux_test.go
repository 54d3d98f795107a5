package bench

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"icsdqn/internal/capture"
	"icsdqn/modbus"
)

// A poll is one request, and the replies that a simulated device gives to it.
// They differ, so that the gateway cannot reuse the last one's score.
type poll struct {
	request modbus.Frame
	// learned replies are in the training capture, and the rest come live.
	learned int
	replies []modbus.Frame
}

func newPoll(function uint8, points uint16, learned int, next func(*rand.Rand) []byte) *poll {
	p := &poll{request: modbus.AppendFrame(nil, 1, 1, binary.BigEndian.AppendUint16([]byte{function, 0, 0}, points)), learned: learned}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2 * learned {
		data := next(random)
		p.replies = append(p.replies, modbus.AppendFrame(nil, 1, 1, append([]byte{function, byte(len(data))}, data...)))
	}
	return p
}

// tenRegisters are all noisy measurements.
func tenRegisters() *poll {
	return newPoll(modbus.ReadHoldingRegisters, 10, 50_000, func(random *rand.Rand) (data []byte) {
		for i := range 10 {
			data = binary.BigEndian.AppendUint16(data, uint16(math.Round(1000*float64(i+1)+3*random.NormFloat64())))
		}
		return data
	})
}

// allCoils are 2,000, of which 250 are in use, and two change between polls.
func allCoils() *poll {
	data := make([]byte, 250)
	return newPoll(modbus.ReadCoils, 2000, 5000, func(random *rand.Rand) []byte {
		data[random.IntN(len(data))] ^= 1
		data[random.IntN(len(data))] ^= 1
		return data
	})
}

// train returns a checkpoint that has seen the client poll at a benchmark's pace.
func (p *poll) train(b *testing.B, program string, client netip.Addr) string {
	var file bytes.Buffer
	w, err := capture.NewWriter(&file)
	must(b, err)
	master, device := netip.AddrPortFrom(client, 40000), netip.MustParseAddrPort("192.0.2.10:502")
	for i, reply := range p.replies[:p.learned] {
		at := time.Unix(1e9, int64(i)*20_000)
		must(b, w.Write(at, master, device, capture.ToServer, p.request))
		must(b, w.Write(at.Add(10*time.Microsecond), master, device, capture.ToClient, reply))
	}
	normal, model := filepath.Join(b.TempDir(), "normal.pcap"), filepath.Join(b.TempDir(), "model.ckpt")
	must(b, os.WriteFile(normal, file.Bytes(), 0o600))
	timeCommand(b, program, "train", normal, "--out", model)
	return model
}

// serve is the device. Each connection starts elsewhere in the live replies,
// and goes through them forwards and backwards.
func (p *poll) serve(l net.Listener) {
	live := p.replies[p.learned:]
	for start := 0; ; start += 101 {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			request, reply := make([]byte, len(p.request)), []byte(nil)
			for n := start; ; n++ {
				if _, err := io.ReadFull(conn, request); err != nil {
					return
				}
				i := n % (2 * len(live))
				reply = append(append(reply[:0], request[:2]...), live[min(i, 2*len(live)-1-i)][2:]...)
				_, _ = conn.Write(reply) // if this fails, so does the next Read
			}
		}()
	}
}

// A route is one way from the clients to the device.
type route struct {
	name    string
	request modbus.Frame
	dial    func() (net.Conn, error)
	polls   atomic.Int64
	finish  func() // the gateway's, which reports what it judged
}

type poller struct {
	*route
	net.Conn
	reply [modbus.MaxFrameSize]byte
}

func (r *route) connect(b *testing.B) *poller {
	conn, err := r.dial()
	must(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	return &poller{route: r, Conn: conn}
}

// poll takes an exception for a reply too. The gateway's log counts those.
func (p *poller) poll() error {
	p.polls.Add(1)
	_, err := p.Write(p.request)
	var frame modbus.Frame
	for size := 0; err == nil && frame == nil; {
		var n int
		if n, err = p.Read(p.reply[size:]); err == nil {
			size += n
			frame, err = modbus.NextFrame(p.reply[:size])
		}
	}
	return err
}

func (r *route) pollOnce() error {
	conn, err := r.dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	return (&poller{route: r, Conn: conn}).poll()
}

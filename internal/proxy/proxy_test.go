package proxy

import (
	"bytes"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"icsdqn/modbus"
	"icsdqn/record"
)

func TestPassesUnchangedAndJudgesBothDirections(t *testing.T) {
	r := newRig(t, patient)
	client := r.dial()
	vendor := modbus.AppendFrame(nil, 8, 0, append([]byte{90}, make([]byte, 253)...))
	client.send(read(7, 100), vendor)
	device := r.accept()
	device.want(read(7, 100), vendor)
	device.send(reading(7, 42), vendor)
	client.want(reading(7, 42), vendor)

	if log := r.stop(); log != "" {
		t.Errorf("logged %s", log)
	}
	request, reply := r.judged[0], r.judged[2]
	loopback := netip.MustParseAddr("127.0.0.1")
	if len(r.judged) != 4 || request.Reply || !reply.Reply || reply.Exchange != request.Exchange ||
		reply.Op.Read.Start != 100 || !slices.Equal(reply.Values, []float64{42}) || reply.Time.IsZero() ||
		reply.Client != loopback || reply.Device != (record.Device{Addr: loopback, Unit: unit}) {
		t.Errorf("judged %+v", r.judged)
	}
}

func TestBlocksInOrderAndStaysConnected(t *testing.T) {
	r := newRig(t, patient)
	client := r.dial()
	client.send(write(1, forbidden))
	client.want(exception(1, 6, modbus.IllegalFunction))

	malformed := words(2, []byte{16}, 1)
	client.send(malformed, write(3, forbidden), read(4, forbidden), write(5, 1))
	device := r.accept()
	device.want(malformed, read(4, forbidden), write(5, 1))
	device.send(exception(2, 16, 0x55), reading(4, forbidden), write(5, 1))
	client.want(exception(2, 16, 0x55), exception(3, 6, modbus.IllegalFunction),
		exception(4, 3, modbus.DeviceFailure), write(5, 1))
	r.stop()
	device.wantClosed()
}

func TestSegmentationDoesNotMatter(t *testing.T) {
	r := newRig(t, patient)
	r.serveReads()
	client := r.dial()
	for _, b := range slices.Concat(read(1, 5), write(2, forbidden), read(3, 6)) {
		client.send([]byte{b})
		time.Sleep(time.Millisecond)
	}
	client.want(reading(1, 5), exception(2, 6, modbus.IllegalFunction), reading(3, 6))
}

func TestPipelinedFramesLeaveInOneWrite(t *testing.T) {
	r := newRig(t, patient)
	var requests, replies [][]byte
	for i := range uint16(19) {
		requests, replies = append(requests, read(i, i)), append(replies, reading(i, i))
	}
	inOneRead := func(e *end, frames [][]byte) {
		got := make([]byte, 4096)
		if n, _ := e.Read(got); !bytes.Equal(got[:n], bytes.Join(frames, nil)) {
			t.Errorf("one read gave % x", got[:n])
		}
	}
	client := r.dial()
	client.send(requests...)
	device := r.accept()
	inOneRead(device, requests)
	device.send(replies...)
	inOneRead(client, replies)
}

func TestDeviceMayReplyOutOfOrder(t *testing.T) {
	r := newRig(t, patient)
	client := r.dial()
	client.send(read(1, 10), read(2, 20))
	device := r.accept()
	first, second := device.next(), device.next()
	device.send(answer(second))
	client.want(reading(2, 20))
	device.send(answer(first))
	client.want(reading(1, 10))
}

func TestDuplicateIDsCannotConfusePairing(t *testing.T) {
	r := newRig(t, patient)
	client := r.dial()
	client.send(read(1, 10), read(1, forbidden), read(1, 30))
	device := r.accept()
	a, b, c := device.next(), device.next(), device.next()
	device.send(answer(c), answer(b), answer(b), answer(a))
	client.want(reading(1, 10), exception(1, 3, modbus.DeviceFailure), reading(1, 30))
	r.stop()
	for _, reply := range r.judged[3:] {
		if reply.Faults == 0 && reply.Values[0] != float64(reply.Op.Read.Start) {
			t.Errorf("%v was judged as the reading of %v", reply.Values, reply.Op.Read)
		}
	}
	client.wantClosed()
}

func TestLateReplyIsDropped(t *testing.T) {
	r := newRig(t, hasty)
	client := r.dial()
	client.send(read(1, 10))
	device := r.accept()
	late := device.next()
	client.want(exception(1, 3, modbus.NoAnswer))
	client.send(read(1, 20))
	device.send(answer(late), answer(device.next()))
	client.want(reading(1, 20))
	r.wantCount(LateReply, 1)
	r.wantCount(Timeout, 1)
	r.wantLog("came after the timeout", 1)
}

func TestDeviceThatDoesNotEcho(t *testing.T) {
	r := newRig(t, hasty)
	client := r.dial()
	client.send(read(1, 10))
	device := r.accept()
	device.next()
	device.send(reading(0, 10))
	client.want(exception(1, 3, modbus.NoAnswer))

	otherUnit := modbus.AppendFrame(nil, 2, unit+1, []byte{3, 2, 0, 10})
	client.send(read(2, 10))
	device.next()
	device.send(otherUnit)
	client.want(otherUnit)
	r.wantLog("set tolerate: transaction", 1)
	r.wantLog("does not echo the unit", 1)
	if r.judged[1].Faults != record.Unpaired || r.judged[3].Faults != 0 || r.judged[3].Device.Unit != unit {
		t.Errorf("judged %+v", r.judged)
	}
}

func TestFailingDeviceIsRedialledAndNothingIsResent(t *testing.T) {
	for name, fail := range map[string]func(*end){
		"reboots":          func(device *end) { _ = device.Close() },
		"stalls mid-reply": func(device *end) { device.send(write(1, 5)[:9]) },
		"talks HTTP":       func(device *end) { device.send([]byte("HTTP/1.1 400\r\n")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, hasty)
			client := r.dial()
			client.send(write(1, 5))
			device := r.accept()
			device.want(write(1, 5))
			fail(device)
			client.want(exception(1, 6, modbus.NoAnswer))

			client.send(read(2, 10))
			device = r.accept()
			device.want(read(2, 10))
			device.send(reading(2, 10))
			client.want(reading(2, 10))
		})
	}
}

func TestSilentLinkIsReplaced(t *testing.T) {
	r := newRig(t, hasty)
	client := r.dial()
	for id := range uint16(maxSilences) {
		client.send(read(id, 10))
		client.want(exception(id, 3, modbus.NoAnswer))
	}
	r.accept()
	client.send(read(9, 10))
	r.accept().want(read(9, 10))
}

func TestDeviceDownThenBack(t *testing.T) {
	r := newRig(t, patient)
	_ = r.device.Close()
	client := r.dial()
	for id := range uint16(3) {
		client.send(write(id, 5))
		client.want(exception(id, 6, modbus.NoPath))
	}
	r.device = listen(t, r.device.Addr().String())
	client.send(read(9, 10))
	r.accept().want(read(9, 10))
	r.wantLog("cannot reach the device", 1)
}

func TestClosesWhatIsNotModbus(t *testing.T) {
	for name, c := range map[string]struct{ bytes, event string }{
		"HTTP":          {"GET / HTTP/1.1\r\n\r\n", "closed a connection that is not Modbus"},
		"TLS":           {"\x16\x03\x01\x00\x85\x01\x00\x00\x81", "closed a connection that is not Modbus"},
		"huge frame":    {"\x00\x01\x00\x00\xff\xff\x01\x03", "closed a connection that is not Modbus"},
		"endless frame": {"\x00\x01\x00\x00\x00\x06\x01", "never ended"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, hasty)
			r.serveReads()
			client := r.dial()
			client.send(read(1, 10), []byte(c.bytes))
			client.want(reading(1, 10))
			client.wantClosed()
			r.wantLog(c.event, 1)
			r.wantLog("\n", 1)
		})
	}
}

func TestHalfClosedClientGetsItsReplies(t *testing.T) {
	r := newRig(t, patient)
	r.serveReads()
	client := r.dial()
	client.send(read(1, 10))
	_ = client.Conn.(*net.TCPConn).CloseWrite()
	client.want(reading(1, 10))
	client.wantClosed()
}

func TestStopDoesNotWaitForASilentDevice(t *testing.T) {
	r := newRig(t, time.Hour)
	client := r.dial()
	client.send(bytes.Repeat(read(1, 10), 2*MaxInFlight))
	device := r.accept()
	for range MaxInFlight {
		device.next()
	}
	r.stop()
	device.wantClosed()
}

func TestManyPipelinedClientsGetTheirOwnReplies(t *testing.T) {
	r := newRig(t, patient)
	r.serveReads()
	var clients sync.WaitGroup
	for n := range uint16(16) {
		client := r.dial()
		var requests, replies []byte
		for i := range uint16(5 * MaxInFlight) {
			address := 1000*(n+1) + i
			requests, replies = append(requests, read(i%3, address)...), append(replies, reading(i%3, address)...)
		}
		client.send(requests)
		clients.Go(func() {
			for want := range slices.Chunk(replies, len(reading(0, 0))) {
				if got, err := readFrame(client.in); !bytes.Equal(got, want) {
					t.Errorf("client %d got % x and %v, want % x", n, got, err, want)
					return
				}
			}
		})
	}
	clients.Wait()
}

func TestClientThatNeverReadsIsClosed(t *testing.T) {
	r := newRig(t, hasty)
	client := r.dial()
	_ = client.Conn.(*net.TCPConn).SetReadBuffer(1)
	// Each refusal is 9 bytes, and the kernel buffers a few megabytes of them.
	flood := bytes.Repeat(write(1, forbidden), 10_000)
	for range 500 {
		r.mu.Lock()
		r.judged = r.judged[:0]
		r.mu.Unlock()
		if _, err := client.Write(flood); err != nil {
			break
		}
	}
	r.wantLog("did not take its replies", 1)
}

func TestConnectionLimit(t *testing.T) {
	r := newRig(t, patient, func(s *Settings, _ *Device) { s.Limits.ConnectionsPerClient = 10 })
	r.serveReads()
	first := r.dial()
	for range 9 {
		r.dial()
	}
	for range 2 * logBurst {
		r.dial().wantClosed()
	}
	first.send(read(1, 10))
	first.want(reading(1, 10))
	r.wantLog("too many connections", logBurst)
}

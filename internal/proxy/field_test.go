package proxy

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"testing"
	"time"

	"icsdqn/modbus"
	"icsdqn/record"
)

func shared(_ *Settings, d *Device) { d.Shared = true }

func TestTwoClientsShareTheOneConnection(t *testing.T) {
	r := newRig(t, patient, shared)
	a, b := r.dial(), r.dial()
	a.send(read(1, 10))
	device := r.accept()
	_ = r.device.Close() // it takes no second one
	first := device.next()
	b.send(read(1, 20))
	device.send(answer(first))
	second := device.next()
	device.send(answer(first), answer(second)) // the duplicate is for nobody
	a.want(reading(1, 10))
	b.want(reading(1, 20))
	r.wantCount(UnpairedReply, 1)
}

func TestSharedConnectionStaysPipelined(t *testing.T) {
	r := newRig(t, patient, func(_ *Settings, d *Device) { d.Shared, d.InFlight = true, 3 })
	client := r.dial()
	client.send(read(1, 10), read(2, 20), read(3, 30), read(4, 40))
	device := r.accept()
	a, b, c := device.next(), device.next(), device.next()
	device.wantNothing()
	device.send(answer(a), answer(b), answer(c))
	device.send(answer(device.next()))
	client.want(reading(1, 10), reading(2, 20), reading(3, 30), reading(4, 40))
}

func TestConnectDelayAndPacing(t *testing.T) {
	const delay, pause = 200 * time.Millisecond, 100 * time.Millisecond
	r := newRig(t, patient, func(_ *Settings, d *Device) { d.ConnectDelay, d.Pause, d.InFlight = delay, pause, 1 })
	client, since := r.dial(), time.Now()
	client.send(read(1, 10), read(2, 20))
	device := r.accept()
	for _, least := range []time.Duration{delay, pause} {
		request := device.next()
		if waited := time.Since(since); waited < least {
			t.Errorf("a request came after %v, want %v", waited, least)
		}
		since = time.Now()
		device.send(answer(request))
	}
	client.want(reading(1, 10), reading(2, 20))
}

func TestToleratesADeviceThatEchoesNothing(t *testing.T) {
	r := newRig(t, patient, func(_ *Settings, d *Device) { d.AnyTransaction, d.AnyUnit = true, true })
	client := r.dial()
	client.send(read(7, 10), read(8, 20))
	device := r.accept()
	for _, value := range []byte{10, 20} {
		device.next()
		device.wantNothing()
		device.send(modbus.AppendFrame(nil, 0, 255, []byte{3, 2, 0, value}))
	}
	client.want(reading(7, 10), reading(8, 20))
	r.wantLog("\n", 0)
}

func TestActions(t *testing.T) {
	for name, c := range map[string]struct {
		actions  func(Refusal) Actions
		down     bool
		requests [][]byte
		counted  Failure
	}{
		"blocked":   {func(r Refusal) Actions { return Actions{Blocked: r} }, false, [][]byte{write(1, forbidden)}, Blocked},
		"malformed": {func(r Refusal) Actions { return Actions{Blocked: r, BlockMalformed: true} }, false, [][]byte{words(1, []byte{6}, 1)}, Malformed},
		"down":      {func(r Refusal) Actions { return Actions{DeviceDown: r} }, true, [][]byte{write(1, 5)}, DeviceDown},
		"overload":  {func(r Refusal) Actions { return Actions{Overload: r} }, false, [][]byte{read(0, 9), write(1, 5)}, Overload},
	} {
		for _, refusal := range []Refusal{Exception, Drop, Reset} {
			r := newRig(t, patient, func(s *Settings, _ *Device) { s.Actions, s.Limits.Waiting = c.actions(refusal), 1 })
			code := uint8(modbus.NoPath)
			if c.counted == Blocked || c.counted == Malformed {
				code = modbus.IllegalFunction
			}
			if r.serveReads(); c.down {
				_ = r.device.Close()
			}
			client := r.dial()
			if client.send(c.requests...); len(c.requests) > 1 {
				client.want(reading(0, 9))
			}
			switch refusal {
			case Exception:
				client.want(exception(1, 6, code))
			case Drop:
				client.wantNothing()
			case Reset:
				if rest, err := io.ReadAll(client.in); len(rest) > 0 || !errors.Is(err, syscall.ECONNRESET) {
					t.Errorf("%s: got % x and %v, want a reset", name, rest, err)
				}
			}
			r.wantCount(c.counted, 1)
		}
	}
}

func TestReconnectsAfterAnUnpairedReply(t *testing.T) {
	r := newRig(t, patient, func(s *Settings, _ *Device) { s.Actions.ReconnectOnUnpaired = true })
	client := r.dial()
	client.send(read(1, 10))
	device := r.accept()
	device.next()
	device.send(reading(9, 10))
	client.want(exception(1, 3, modbus.NoAnswer))
	device.wantClosed()
}

const shutdown = 999

func withShutdown(s *Settings, d *Device) {
	d.Shared, s.Limits.Waiting = true, 8
	s.Urgent = func(r *record.Record) bool { return slices.Equal(r.Values, []float64{shutdown}) }
	s.MayBeUrgent = func(client netip.Addr) bool { return client == netip.MustParseAddr("127.0.0.1") }
}

func TestOverloadFallsOnTheGreedyAndNeverOnAShutdown(t *testing.T) {
	r := newRig(t, patient, withShutdown)
	greedy, modest, master := r.dialFrom("127.0.0.2"), r.dialFrom("127.0.0.3"), r.dial()
	greedy.send(read(1, 10))
	device := r.accept()
	held := device.next()
	greedy.send(bytes.Repeat(read(1, 10), 99))
	r.wantCount(Overload, 99-8)
	modest.send(read(2, 20))
	r.wantCount(Overload, 99-7)
	r.dial().send(write(3, 1)) // from the master's host, and not to be overtaken
	r.wantCount(Overload, 99-6)
	master.send(write(4, shutdown))
	r.wantCount(Overload, 99-5)

	device.send(answer(held))
	for _, want := range []modbus.Frame{write(0, 1), write(0, shutdown), read(0, 10), read(0, 20)} {
		got := device.next()
		if !bytes.Equal(got.PDU(), want.PDU()) {
			t.Fatalf("the device got % x, want % x", got.PDU(), want.PDU())
		}
		if got.Function() == modbus.ReadHoldingRegisters {
			got = answer(got)
		}
		device.send(got)
	}
	master.want(write(4, shutdown))
	modest.want(reading(2, 20))
}

func TestStaleRequestIsNeverSent(t *testing.T) {
	r := newRig(t, hasty, withShutdown, func(_ *Settings, d *Device) { d.Pause = 3 * hasty })
	client := r.dial()
	client.send(read(1, 10))
	device := r.accept()
	device.next()
	client.send(write(2, 5), write(3, shutdown))
	client.want(exception(1, 3, modbus.NoAnswer), exception(2, 6, modbus.NoPath))
	if got := device.next(); !bytes.Equal(got.PDU(), modbus.Frame(write(0, shutdown)).PDU()) {
		t.Errorf("the device got % x", got)
	}
}

func TestShutdownClientGetsInPastTheLimits(t *testing.T) {
	r := newRig(t, patient, withShutdown, func(s *Settings, _ *Device) { s.Limits.Connections, s.Limits.ConnectionsPerClient = 2, 1 })
	r.serveReads()
	served := func(client *end) *end {
		client.send(read(1, 10))
		client.want(reading(1, 10))
		return client
	}
	oldest, newer := served(r.dialFrom("127.0.0.2")), served(r.dialFrom("127.0.0.3"))
	r.dialFrom("127.0.0.4").wantClosed()
	master := served(r.dial())
	oldest.wantClosed()
	served(r.dial())
	master.wantClosed()
	served(newer)
}

func TestIdleConnectionsCloseUnlessKeptForAShutdown(t *testing.T) {
	r := newRig(t, patient, withShutdown, func(s *Settings, _ *Device) { s.Limits.Idle = hasty / 4 })
	r.serveReads()
	master := r.dial()
	r.dialFrom("127.0.0.2").wantClosed()
	r.dialFrom("127.0.0.2").wantClosed()
	master.send(read(1, 10))
	master.want(reading(1, 10))
	r.wantCount(Idle, 2)
}

func TestReloadKeepsClientsWhateverChanges(t *testing.T) {
	r := newRig(t, patient)
	client := r.dial()
	client.send(read(1, 10))
	old := r.accept()
	inFlight := old.next()

	r.device = listen(t, "127.0.0.1:0")
	r.apply(shared)
	client.send(read(2, 20))
	old.send(answer(inFlight))
	device := r.accept()
	device.send(answer(device.next()))
	client.want(reading(1, 10), reading(2, 20))
	old.wantClosed()

	// A listener that cannot open leaves all as it was.
	taken := r.settings(func(_ *Settings, d *Device) { d.Listen = append(d.Listen, r.device.Addr().String()) })
	if err := r.proxy.Apply(taken); err == nil {
		t.Error("listened on a port that is in use")
	}
	r.apply(shared, func(_ *Settings, d *Device) { d.Name = "renamed" })
	client.send(read(3, 30))
	device.send(answer(device.next()))
	client.want(reading(3, 30))
	if h := r.proxy.Health().Devices[0]; h.Requests != 3 || h.Replies != 3 || h.Connections != 1 || h.Trouble != "" || h.LastReply.IsZero() {
		t.Errorf("health is %+v", h)
	}

	if err := r.proxy.Apply(Settings{Limits: DefaultLimits}); err != nil {
		t.Fatal(err)
	}
	client.wantClosed()
	device.wantClosed()
	if _, err := net.Dial("tcp", r.address); err == nil {
		t.Error("the removed device's listener is still open")
	}
}

// A close that comes with the last message makes no wake-up of its own.
func TestCloseOnTheHeelsOfAMessageIsNoticed(t *testing.T) {
	r := newRig(t, patient)
	for range 20 {
		client := r.dial()
		client.send(read(1, 10))
		device := r.accept()
		for range 40 {
			device.send(answer(device.next()))
			client.want(reading(1, 10))
			client.send(read(1, 10))
		}
		device.send(answer(device.next()))
		_ = device.Conn.(*net.TCPConn).CloseWrite()
		client.want(reading(1, 10))
		device.wantClosed()

		client.send(read(2, 20))
		_ = client.Conn.(*net.TCPConn).CloseWrite()
		device = r.accept()
		device.send(answer(device.next()))
		client.want(reading(2, 20))
		client.wantClosed()
	}
}

func TestStoppingIsNoFailure(t *testing.T) {
	r := newRig(t, patient)
	r.serveReads()
	silent, served := r.dial(), r.dial()
	served.send(read(1, 10))
	served.want(reading(1, 10))
	r.wantLog("\n", 0)
	silent.wantClosed()
}

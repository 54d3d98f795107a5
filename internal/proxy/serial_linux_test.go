package proxy

import (
	"bytes"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"icsdqn/internal/testenv"
	"icsdqn/modbus"
	"icsdqn/record"
)

// A cable is the device's end of a serial line, or of a converter's connection.
type cable struct {
	t *testing.T
	io.ReadWriter
	frame func(dst []byte, unit uint8, pdu []byte) []byte
}

func (c *cable) encode(f modbus.Frame) []byte { return c.frame(nil, f.Unit(), f.PDU()) }

func (c *cable) want(f modbus.Frame) {
	c.t.Helper()
	want := c.encode(f)
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c, got); !bytes.Equal(got, want) {
		c.t.Fatalf("got % x and %v, want % x", got, err, want)
	}
}

func (c *cable) send(pieces ...[]byte) {
	c.t.Helper()
	for _, piece := range pieces {
		if _, err := c.Write(piece); err != nil {
			c.t.Fatal(err)
		}
		time.Sleep(time.Millisecond)
	}
}

// onEveryCable runs a test whose client has sent first, and whose device has received it.
func onEveryCable(t *testing.T, timeout time.Duration, first []byte, test func(t *testing.T, r *rig, client *end, device *cable)) {
	for name, framing := range map[string]Framing{"rtu": RTU, "ascii": ASCII} {
		for _, medium := range []string{"serial", "tcp"} {
			t.Run(name+" on "+medium, func(t *testing.T) {
				t.Parallel()
				device := &cable{t: t, frame: map[Framing]func([]byte, uint8, []byte) []byte{RTU: modbus.AppendRTU, ASCII: modbus.AppendASCII}[framing]}
				r := newRig(t, timeout, func(_ *Settings, d *Device) {
					if d.Framing, d.Quiet = framing, patient; medium == "serial" {
						path, far := testenv.SerialPort(t)
						_ = far.SetDeadline(time.Now().Add(3 * patient))
						d.Endpoint, device.ReadWriter = Endpoint{Serial: Serial{Port: path}, Framing: framing}, far
					}
				})
				client := r.dial()
				if client.send(first); medium == "tcp" {
					device.ReadWriter = r.accept().Conn
				}
				device.want(first)
				test(t, r, client, device)
			})
		}
	}
}

func TestSerialExchanges(t *testing.T) {
	onEveryCable(t, patient, read(1, 10), func(t *testing.T, r *rig, client *end, device *cable) {
		vendor, broadcast := modbus.AppendFrame(nil, 3, unit, []byte{65, 1, 2, 3}), modbus.AppendFrame(nil, 4, 0, []byte{6, 0, 1, 0, 1})
		client.send(write(2, forbidden), vendor, broadcast, read(5, 20), read(6, 30))
		device.send(bytes.SplitAfter(device.encode(reading(0, 10)), []byte{0})...)
		device.want(vendor)
		device.send(device.encode(vendor))
		device.want(broadcast)

		device.want(read(5, 20))
		damaged := device.encode(reading(0, 20))
		damaged[len(damaged)-3] ^= 1
		device.send(damaged)
		device.want(read(6, 30))
		device.send(append([]byte{0}, device.encode(reading(0, 30))...))

		client.want(reading(1, 10), exception(2, 6, modbus.IllegalFunction), vendor, exception(5, 3, modbus.NoAnswer), reading(6, 30))
		r.wantCount(BadChecksum, 1)
		r.stop()
		if judged := r.judged[len(r.judged)-2]; judged.Faults != record.BadChecksum || len(judged.Values) > 0 {
			t.Errorf("the damaged reply was judged as %+v", judged)
		}
	})
}

func TestLateSerialReplyFallsInTheQuietPeriod(t *testing.T) {
	onEveryCable(t, 3*hasty, read(1, 10), func(_ *testing.T, r *rig, client *end, device *cable) {
		client.want(exception(1, 3, modbus.NoAnswer))
		client.send(read(2, 20))
		time.Sleep(hasty / 4) // long enough for that request to leave, were the line not quiet
		device.send(device.encode(reading(0, 10)))
		device.want(read(2, 20))
		device.send(device.encode(reading(0, 20)))
		client.want(reading(2, 20))
		r.wantCount(LateReply, 1)
	})
}

func TestSerialReplyOfAnotherUnitIsNotPassedOn(t *testing.T) {
	onEveryCable(t, patient, read(1, 10), func(_ *testing.T, r *rig, client *end, device *cable) {
		device.send(device.frame(nil, unit+1, []byte{3, 2, 0, 99}), device.encode(reading(0, 10)))
		client.want(reading(1, 10))
		r.wantLog("set tolerate: unit", 1)
	})
}

// A gateway with a thousand clients has no low descriptor left.
func TestSerialPortOpensAmongManyFiles(t *testing.T) {
	path, far := testenv.SerialPort(t)
	for range 1024 {
		file, err := os.Open(os.DevNull)
		if err != nil {
			testenv.Missing(t, "needs over 1024 open files: %v", err)
		}
		t.Cleanup(func() { _ = file.Close() })
	}
	r := newRig(t, patient, func(_ *Settings, d *Device) { d.Endpoint = Endpoint{Serial: Serial{Port: path}, Framing: RTU} })
	client, device := r.dial(), &cable{t, far, modbus.AppendRTU}
	client.send(read(1, 10))
	device.want(read(1, 10))
	device.send(device.encode(reading(1, 10)))
	client.want(reading(1, 10))
}

func TestCloseEndsAWriteToAStuckSerialPort(t *testing.T) {
	path, far := testenv.SerialPort(t)
	port, err := Serial{Port: path, Baud: 9600, Format: "8N1"}.open()
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		_, _ = far.Read(make([]byte, 1))
		_ = port.Close()
	}()
	if _, err := port.Write(make([]byte, 1<<20)); !errors.Is(err, os.ErrClosed) {
		t.Errorf("got %v, want the port closed", err)
	}
}

func TestMissingSerialPort(t *testing.T) {
	r := newRig(t, patient, func(_ *Settings, d *Device) { d.Endpoint = Endpoint{Serial: Serial{Port: t.TempDir() + "/ttyUSB0"}} })
	client := r.dial()
	client.send(read(1, 10))
	client.want(exception(1, 3, modbus.NoPath))
	r.wantLog("check the port", 1)
}

func TestSerialMaster(t *testing.T) {
	for name, framing := range map[string]Framing{"rtu": RTU, "ascii": ASCII} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path, far := testenv.SerialPort(t)
			_ = far.SetDeadline(time.Now().Add(3 * patient))
			port := Endpoint{Serial: Serial{Port: path}, Framing: framing}
			withMaster := func(_ *Settings, d *Device) { d.Master.Endpoint = port }
			r, master := newRig(t, patient, withMaster), &cable{t, far, port.appendTelegram}
			// What is sent before the port is open is lost, so this waits for noise to be noticed.
			for i := 0; i < 100 && r.proxy.Health().Devices[0].Failures[BadChecksum] == 0; i++ {
				master.send([]byte(":noise\r\n"))
				time.Sleep(hasty / 3)
			}
			time.Sleep(hasty / 3)

			master.send(master.encode(write(0, forbidden)))
			master.want(exception(0, 6, modbus.IllegalFunction))
			broadcast := modbus.AppendFrame(nil, 0, 0, []byte{6, 0, 1, 0, 1})
			master.send(master.encode(broadcast))
			device := r.accept()
			device.send(device.next())

			// The master gives up on one request, and must not get its reply for the next.
			master.send(master.encode(read(0, 10)))
			abandoned := device.next()
			master.send(master.encode(read(0, 20)))
			awaited := device.next()
			master.send([]byte{0}) // its driver turns off
			device.send(answer(abandoned), answer(awaited))
			master.want(reading(0, 20))

			r.apply(withMaster, func(s *Settings, _ *Device) { s.Actions.Blocked = Reset })
			master.send(master.encode(write(0, forbidden)))
			device.wantClosed()
			vendor := modbus.AppendFrame(nil, 0, unit, []byte{65, 1, 2, 3})
			master.send(master.encode(vendor))
			device = r.accept()
			device.send(device.next())
			master.want(vendor)
		})
	}
}

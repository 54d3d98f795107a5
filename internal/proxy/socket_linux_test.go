//go:build !race && !386

package proxy

import (
	"net"
	"testing"
	"time"
)

// A reset that comes with the last reply shows only at the next write.
func TestRequestAfterAResetGoesOutOnceOnANewConnection(t *testing.T) {
	r := newRig(t, patient)
	client := r.dial()
	client.send(read(1, 10))
	device := r.accept()
	for range 2 * provenAfter {
		device.send(answer(device.next()))
		client.want(reading(1, 10))
		client.send(read(1, 10))
	}
	client.send(read(2, 20))
	first, last := device.next(), device.next()

	r.mu.Lock() // the judge keeps the link's reader busy, so that it finds both at once
	device.send(answer(first))
	time.Sleep(20 * time.Millisecond)
	device.send(answer(last))
	_ = device.Conn.(*net.TCPConn).SetLinger(0)
	_ = device.Close()
	time.Sleep(20 * time.Millisecond)
	r.mu.Unlock()
	client.want(reading(1, 10), reading(2, 20))

	client.send(write(3, 5), read(4, 40))
	device = r.accept()
	device.want(write(3, 5), read(4, 40))
	device.send(write(3, 5), reading(4, 40))
	client.want(write(3, 5), reading(4, 40))
	device.wantNothing()
	r.wantCount(DeviceDown, 0)
}

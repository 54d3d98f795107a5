package proxy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"go.bug.st/serial"
)

// A serialPort is set up and kept exclusive by package serial, but read and
// written as a file. That package's Read panics on a descriptor above 1023, and
// its Write outlasts Close, and then reaches whatever has got that descriptor.
type serialPort struct {
	*os.File
	settings serial.Port
}

func (p *serialPort) Close() error { return errors.Join(p.File.Close(), p.settings.Close()) }

// readWithin returns 0 if the line was silent for so long.
func (p *serialPort) readWithin(buffer []byte, patience time.Duration) (n int, err error) {
	if err := p.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	if n, err = p.Read(buffer); !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	// On a busy machine the deadline can pass although bytes have come.
	raw, err := p.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) }) // the next Read finds any error
	}
	return max(n, 0), err
}

func (s Serial) open() (*serialPort, error) {
	// The file comes first, since nothing can open the port once it is exclusive.
	file, err := os.OpenFile(s.Port, os.O_RDWR|syscall.O_NOCTTY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, s.explain(err)
	}
	settings, err := serial.Open(s.Port, &serial.Mode{
		BaudRate: s.Baud,
		DataBits: int(s.Format[0] - '0'),
		Parity:   map[byte]serial.Parity{'N': serial.NoParity, 'E': serial.EvenParity, 'O': serial.OddParity}[s.Format[1]],
		StopBits: map[byte]serial.StopBits{'1': serial.OneStopBit, '2': serial.TwoStopBits}[s.Format[2]],
	})
	if err != nil {
		return nil, errors.Join(s.explain(err), file.Close())
	}
	port := &serialPort{file, settings}
	// What came while the port was closed answers nothing.
	if err := settings.ResetInputBuffer(); err != nil {
		return nil, errors.Join(s.explain(err), port.Close())
	}
	return port, nil
}

func (s Serial) explain(err error) error {
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err
	}
	return fmt.Errorf("%s: %w; check the port, its settings, that nothing else has it open, and that this user is in its group", s.Port, err)
}

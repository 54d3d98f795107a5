//go:build !linux

package bridge

import (
	"context"
	"errors"
)

// A Bridge needs Linux.
type Bridge struct{ counters }

// Open fails: only Linux has packet sockets.
func Open(Config) (*Bridge, error) {
	return nil, errors.New("the EtherCAT bridge needs Linux; captures can be decoded, trained on and scanned here")
}

// Run does nothing.
func (*Bridge) Run(context.Context, Inspector) error { return nil }

// Close does nothing.
func (*Bridge) Close() error { return nil }

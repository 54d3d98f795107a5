package config

import (
	"context"
	"errors"
	"net"
)

// A mangled address is a host name, which no test may ask a name server about.
func init() {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("no name server in tests")
	}}
}

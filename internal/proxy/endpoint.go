package proxy

import (
	"context"
	"io"
	"net"
	"time"
)

func (e *Endpoint) open(ctx context.Context, timeout time.Duration) (io.ReadWriteCloser, error) {
	return (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", e.Address.String())
}

package fleet

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"icsdqn/internal/input"
)

const (
	// ServerName is in the certificate that a hub makes. A gateway trusts that
	// one certificate, so the server may have any address.
	ServerName = "icsdqn-hub"
	// DefaultPort is NATS's.
	DefaultPort = "4222"
	// Timeout bounds one request to NATS.
	Timeout = 10 * time.Second
)

// Servers says how to reach NATS.
type Servers struct {
	// URLs are as ParseURL returns them.
	URLs []string
	// CA, if not empty, names a PEM file of the authorities that signed the
	// servers' own certificates. Otherwise they must have the hub's.
	CA string
}

// ParseURL reads a server's address. Whatever its scheme, TLS is required.
func ParseURL(text string) (string, error) {
	if strings.Contains(text, "@") {
		return "", errors.New("a NATS address takes no user or password; the credential signs in")
	}
	full := strings.TrimSpace(text)
	if !strings.Contains(full, "://") {
		full = "tls://" + full
	}
	u, err := url.Parse(full)
	if err == nil && (u.Scheme == "tls" || u.Scheme == "nats") && u.Hostname() != "" && !strings.Contains(u.Host, ",") && strings.Trim(u.RequestURI(), "/") == "" {
		if port, err := strconv.ParseUint(cmp.Or(u.Port(), DefaultPort), 10, 16); err == nil && port > 0 {
			return "tls://" + net.JoinHostPort(u.Hostname(), fmt.Sprint(port)), nil
		}
	}
	return "", fmt.Errorf("%.60q is not the address of one NATS server; write it as host:port, such as hub.example:4222", text)
}

func pinned(certificate string) (*tls.Config, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(certificate)) {
		return nil, errors.New("it holds no certificate; give a PEM file")
	}
	return &tls.Config{RootCAs: roots, ServerName: ServerName, MinVersion: tls.VersionTLS12}, nil
}

// TLS returns how to check the servers, given the hub's certificate.
func (s Servers) TLS(certificate string) (*tls.Config, error) {
	if s.CA == "" {
		return pinned(certificate)
	}
	authorities, err := os.ReadFile(s.CA)
	if err != nil {
		return nil, input.Explain(s.CA, err)
	}
	config, err := pinned(string(authorities))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.CA, err)
	}
	config.ServerName = "" // so that each is checked against its own address
	return config, nil
}

// Connect returns a connection that comes back by itself for as long as it is open.
func (s Servers) Connect(options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(strings.Join(s.URLs, ","), append([]nats.Option{
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(), // a cluster may be given the account later
		nats.CustomReconnectDelay(reconnectDelay),
		nats.Timeout(Timeout),
		nats.PingInterval(Timeout),
		nats.ReconnectBufSize(-1), // what must wait, waits on disk
		nats.NoCallbacksAfterClientClose(),
	}, options...)...)
}

// reconnectDelay is spread out, so that a fleet does not come back all at once.
func reconnectDelay(attempts int) time.Duration {
	limit := min(time.Duration(attempts)*250*time.Millisecond, 30*time.Second)
	return limit/2 + rand.N(limit/2+1)
}

package hub

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"

	"icsdqn/internal/fleet"
)

// startServer runs NATS in this process, trusting what a cluster is told to
// trust. No other file of the program imports the server.
func startServer(k *keys, roster []Enrolment, dir string, listen netip.AddrPort, log *slog.Logger) (*server.Server, error) {
	operator, system, badTrust := k.trust()
	operatorClaims, badOperator := jwt.DecodeOperatorClaims(operator)
	account, badAccount := k.accountClaims(roster)
	certificate, badCertificate := tls.X509KeyPair([]byte(k.Certificate), []byte(k.CertificateKey))
	resolver, badResolver := server.NewDirAccResolver(filepath.Join(dir, "accounts"), 0, 0, server.NoDelete)
	if err := errors.Join(badTrust, badOperator, badAccount, badCertificate, badResolver); err != nil {
		return nil, err
	}
	// A gateway that was revoked while the hub was down must never get in.
	if err := errors.Join(resolver.SaveAcc(k.System.public(), system), resolver.SaveAcc(k.Account.public(), account)); err != nil {
		return nil, err
	}
	options := &server.Options{
		ServerName: fleet.ServerName, Host: listen.Addr().String(), Port: int(listen.Port()), NoSigs: true,
		TLSConfig:  &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13},
		TLSTimeout: fleet.Timeout.Seconds(), AuthTimeout: fleet.Timeout.Seconds(),
		TrustedOperators: []*jwt.OperatorClaims{operatorClaims}, SystemAccount: k.System.public(), AccountResolver: resolver,
		// With no second copy, a message is safe only once it is synced.
		JetStream: true, StoreDir: dir, SyncAlways: true,
	}
	if listen.Port() == 0 {
		options.Port = server.RANDOM_PORT
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("NATS cannot start: %w", err)
	}
	logger := &serverLog{log: log}
	s.SetLogger(logger, false, false)
	s.Start() // returns once it listens, or has failed
	if fatal := logger.fatal.Load(); fatal != nil {
		s.Shutdown()
		return nil, fmt.Errorf("NATS cannot start (%s); choose another address with --listen, or another folder with --data", *fatal)
	}
	logger.started.Store(true)
	if !s.ReadyForConnections(time.Minute) {
		s.Shutdown()
		return nil, errors.New("NATS did not start within a minute; see the log above")
	}
	return s, nil
}

// A serverLog passes on what the server refuses, and what goes wrong in it.
type serverLog struct {
	log     *slog.Logger
	started atomic.Bool
	fatal   atomic.Pointer[string]
}

func (l *serverLog) Fatalf(format string, v ...any) {
	if l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, v...))); l.started.Load() {
		l.Errorf(format, v...)
	}
}

func (l *serverLog) Errorf(format string, v ...any) {
	l.log.Warn("NATS", "says", fmt.Sprintf(format, v...))
}

func (l *serverLog) Warnf(format string, v ...any) { l.Errorf(format, v...) }
func (*serverLog) Noticef(string, ...any)          {}
func (*serverLog) Debugf(string, ...any)           {}
func (*serverLog) Tracef(string, ...any)           {}

package access

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"

	"icsdqn/internal/disk"
)

const (
	// SignInPath takes a key, as the parameter "key".
	SignInPath = "/signin"
	// addressFile tells the commands where the console last listened.
	addressFile = "console.url"

	// maxConnections leaves the process's descriptors to the plant's traffic.
	maxConnections = 256
	maxBodyBytes   = 64 << 10
)

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "same-origin",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cache-Control":                "no-store",
}

// A Server is a console's listener, with its sessions.
type Server struct {
	settings    Settings
	keys        Keys
	log         *slog.Logger
	refusals    rate.Sometimes
	listener    net.Listener
	http        http.Server
	serving     sync.WaitGroup
	url, cookie string
	certificate atomic.Pointer[tls.Certificate] // nil without TLS

	mu        sync.Mutex
	sessions  map[string]*Session
	byAccount map[string][]string // the IDs of sessions, oldest first
}

// Listen opens the port of a console whose keys are kept in dir.
func Listen(settings Settings, dir string, log *slog.Logger) (*Server, error) {
	s := &Server{
		settings: settings, keys: Keys{dir}, log: log, refusals: rate.Sometimes{Interval: 10 * time.Second},
		sessions: map[string]*Session{}, byAccount: map[string][]string{},
	}
	if err := settings.Check(); err != nil {
		return nil, err
	}
	if err := s.ReloadCertificate(); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(settings.Listen))
	if err != nil {
		return nil, fmt.Errorf("the console cannot listen on %s (%w); choose another address", settings.Listen, errors.Unwrap(err))
	}
	s.listener = netutil.LimitListener(listener, maxConnections)
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	// Cookies do not tell ports apart, and one machine may have several consoles.
	s.cookie = fmt.Sprint("icsdqn-", port)
	scheme, host := "http://", settings.Listen.Addr().String()
	if settings.Listen.Addr().IsUnspecified() {
		host = "localhost"
	}
	if certificate := s.certificate.Load(); certificate != nil {
		scheme, s.cookie = "https://", "__Host-"+s.cookie
		if leaf := certificate.Leaf; leaf.VerifyHostname(host) != nil && len(leaf.DNSNames) > 0 && !strings.Contains(leaf.DNSNames[0], "*") {
			host = leaf.DNSNames[0]
		}
		s.listener = tls.NewListener(s.listener, &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.Load(), nil },
		})
	}
	s.url = scheme + net.JoinHostPort(host, fmt.Sprint(port))
	return s, nil
}

// ReloadCertificate reads the certificate again. After an error the old one stays.
func (s *Server) ReloadCertificate() error {
	if s.settings.Certificate == "" {
		return nil
	}
	certificate, err := s.settings.loadCertificate()
	if err == nil {
		s.certificate.Store(certificate)
	}
	return err
}

// URL returns the console's address, without a path.
func (s *Server) URL() string { return s.url }

// OperatorLink returns the link of the first operator, or the bare URL if there is none.
func (s *Server) OperatorLink() string {
	accounts, _ := s.keys.Accounts() // Start has reported a bad file
	if i := slices.IndexFunc(accounts, func(a Account) bool { return a.Role == Operator }); i >= 0 {
		return accounts[i].Link(s.url)
	}
	return s.url
}

// Address returns the URL that the console of this folder last had.
func (k Keys) Address() (string, error) {
	address, err := os.ReadFile(filepath.Join(k.Dir, addressFile))
	return strings.TrimSpace(string(address)), err
}

// Link returns what signs the account in to the console at an address.
func (a Account) Link(address string) string {
	return address + SignInPath + "?key=" + url.QueryEscape(a.Key)
}

// Start makes the keys, the first time. It then serves the requests that are
// meant for this host and that no other site has made a browser send. Who may
// see what is up to handler: see Require.
func (s *Server) Start(handler http.Handler) {
	// Neither is a reason for a plant to lose its gateway.
	if err := s.keys.create(); err != nil {
		s.log.Error("nobody can sign in to the console", "error", err)
	}
	if err := disk.Write(filepath.Join(s.keys.Dir, addressFile), []byte(s.url+"\n")); err != nil {
		s.log.Warn("'icsdqn console' may print an old address", "error", err)
	}
	handler = http.MaxBytesHandler(http.NewCrossOriginProtection().Handler(handler), maxBodyBytes)
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		if !s.isOwnHost(r) {
			http.Error(w, "The console does not answer to this name; use its IP address, or a name in its certificate.", http.StatusMisdirectedRequest)
			return
		}
		handler.ServeHTTP(w, r)
	})
	s.http.ReadHeaderTimeout, s.http.ReadTimeout, s.http.IdleTimeout = 5*time.Second, 30*time.Second, 30*time.Second
	s.http.WriteTimeout = 10 * time.Minute // leaving learn mode trains first
	s.http.MaxHeaderBytes = 32 << 10
	// A port scan fails many handshakes, and must not fill the log.
	s.http.ErrorLog = slog.NewLogLogger(sparse{s.log.Handler(), &s.refusals}, slog.LevelWarn)
	s.serving.Go(func() { _ = s.http.Serve(s.listener) }) // it ends only at Close
}

// isOwnHost stops a site that has pointed its own name at the console's address.
func (s *Server) isOwnHost(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	if certificate := s.certificate.Load(); certificate != nil && certificate.Leaf.VerifyHostname(host) == nil {
		return true
	}
	ip, _ := netip.ParseAddr(host)
	local := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).AddrPort().Addr()
	return strings.EqualFold(host, "localhost") || ip.IsLoopback() || ip == local.Unmap()
}

// Close gives the requests in progress a moment to finish.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // cancels them
	}
	_ = s.listener.Close() // in case it never started
	s.serving.Wait()
}

// sparse passes on only some of a log's records.
type sparse struct {
	slog.Handler
	some *rate.Sometimes
}

func (h sparse) Handle(ctx context.Context, r slog.Record) (err error) {
	h.some.Do(func() { err = h.Handler.Handle(ctx, r) })
	return err
}

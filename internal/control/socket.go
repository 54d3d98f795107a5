package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	socketName = "control.sock"
	// maxSocketPath is the least that any system allows.
	maxSocketPath = 103
	// userHeader is believed on the socket alone, which only its owner can open.
	userHeader = "Icsdqn-User"
)

// atSocket calls use with an address for the socket in dir. A path too long
// for a socket address is reached through a descriptor of the folder.
func atSocket[T any](dir string, use func(address string) (T, error)) (result T, err error) {
	path := filepath.Join(dir, socketName)
	if len(path) <= maxSocketPath {
		return use(path)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return result, err
	}
	defer folder.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketName))
}

// A Server answers on the socket in a data folder.
type Server struct {
	http http.Server
	path string
	done chan struct{} // the accepting goroutine closes it
}

// Listen serves handler on the socket in dir, for this user alone. The caller
// holds the folder's lock, so a socket that is already there is a dead one.
func Listen(dir string, handler http.Handler) (*Server, error) {
	s := &Server{path: filepath.Join(dir, socketName), done: make(chan struct{})}
	if err := os.Remove(s.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// On Linux the file takes the socket's mode, so it is never open to others.
	private := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { _ = syscall.Fchmod(int(fd), 0o600) })
	}}
	listener, err := atSocket(dir, func(address string) (net.Listener, error) {
		return private.Listen(context.Background(), "unix", address)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot make the control socket in %s: %w", dir, err)
	}
	listener.(*net.UnixListener).SetUnlinkOnClose(false) // its address may be a closed descriptor's
	if err := os.Chmod(s.path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s.http.ReadHeaderTimeout = 10 * time.Second
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, _ := url.PathUnescape(r.Header.Get(userHeader)) // without a name, changes are refused
		handler.ServeHTTP(w, r.WithContext(WithUser(r.Context(), name)))
	})
	go func() {
		defer close(s.done)
		_ = s.http.Serve(listener) // it ends only at Close
	}()
	return s, nil
}

// Close gives the requests in progress a moment to finish, and removes the socket.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // cancels them
	}
	<-s.done
	return os.RemoveAll(s.path)
}

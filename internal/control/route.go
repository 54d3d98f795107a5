// Package control is the API that operates a running gateway: typed requests
// and answers as HTTP and JSON. The commands reach it on a Unix socket, and a
// console can mount the same Mux behind its own authentication.
//
// To add a route, declare it in a file of this package, and call its Serve
// method where the gateway lists its routes.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// maxRequestBytes leaves room for the largest checkpoint, in base64.
const maxRequestBytes = 384 << 20

// A Route is one thing that can be asked, with the types of the request and
// of the answer. Both are structs.
type Route[In, Out any] struct {
	method, path string
}

// None is a request or an answer that says nothing.
type None struct{}

// Read declares a route that changes nothing. It is a GET, whose query holds
// the request's fields under their JSON names.
func Read[In, Out any](path string) Route[In, Out] { return Route[In, Out]{http.MethodGet, path} }

// Change declares a route that changes something. It is a POST of JSON.
func Change[In, Out any](path string) Route[In, Out] { return Route[In, Out]{http.MethodPost, path} }

// A Mux is an http.Handler for the routes that are served on it. It checks no
// rights: whoever mounts it does, and names the user with WithUser.
type Mux struct{ routes http.ServeMux }

func (m *Mux) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.routes.ServeHTTP(w, r) }

// Handles reports whether a request is for a route that is served.
func (m *Mux) Handles(r *http.Request) bool {
	_, pattern := m.routes.Handler(r)
	return pattern != ""
}

// Serve makes answer the handler of the route.
func (r Route[In, Out]) Serve(m *Mux, answer func(context.Context, In) (Out, error)) {
	m.routes.HandleFunc(r.method+" "+r.path, func(w http.ResponseWriter, request *http.Request) {
		var in In
		var out Out
		err := r.decode(w, request, &in)
		if err == nil {
			out, err = answer(request.Context(), in)
		}
		var body []byte
		if err == nil {
			body, err = json.Marshal(out)
		}
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			failure := Error{http.StatusInternalServerError, err.Error()}
			if known, ok := errors.AsType[*Error](err); ok {
				failure.Status = known.Status
			}
			w.WriteHeader(failure.Status)
			body, _ = json.Marshal(failure) // a string always encodes
		}
		_, _ = w.Write(append(body, '\n')) // a caller that left needs no answer
	})
}

func (r Route[In, Out]) decode(w http.ResponseWriter, request *http.Request, in *In) (err error) {
	switch {
	case r.method == http.MethodGet:
		err = decodeQuery(request.URL.Query(), in)
	case User(request.Context()) == "":
		return &Error{http.StatusForbidden, "a change needs a user's name, for the audit log"}
	default:
		body := json.NewDecoder(http.MaxBytesReader(w, request.Body, maxRequestBytes))
		body.DisallowUnknownFields()
		err = body.Decode(in)
	}
	if err != nil {
		return Refuse("the request cannot be read: %v", err)
	}
	return nil
}

// An Error is an answer that says no.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// Refuse returns the error for a request that cannot be met as it stands.
func Refuse(format string, args ...any) error {
	return &Error{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

// NotFound returns the error for a request that names something unknown.
func NotFound(format string, args ...any) error {
	return &Error{http.StatusNotFound, fmt.Sprintf(format, args...)}
}

type userKey struct{}

// WithUser returns a context whose changes are logged under name.
func WithUser(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, userKey{}, name)
}

// User returns the name given to WithUser, or "".
func User(ctx context.Context) string {
	name, _ := ctx.Value(userKey{}).(string)
	return name
}

package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
)

// ErrNotRunning tells that nothing listens in a data folder.
var ErrNotRunning = errors.New("no gateway is running")

// A Client reaches the gateway that runs in a data folder.
type Client struct {
	user string
	http http.Client
}

// NewClient returns a Client whose changes are logged under the user's name.
func NewClient(dir, user string) *Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := atSocket(dir, func(address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", address)
		})
		switch {
		case errors.Is(err, fs.ErrPermission):
			return nil, &Error{Message: fmt.Sprintf("the gateway in %s belongs to another user; run this as that user, or as root", dir)}
		case err != nil:
			return nil, fmt.Errorf("%w in %s; start it, or name its folder with --data or --config", ErrNotRunning, dir)
		}
		return conn, nil
	}
	return &Client{user, http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}}
}

// Call asks the gateway. If that says no, the error is an *Error.
func (r Route[In, Out]) Call(ctx context.Context, c *Client, in In) (out Out, err error) {
	request, err := r.request(ctx, &in)
	if err != nil {
		return out, err
	}
	request.Header.Set(userHeader, url.PathEscape(c.user))
	response, err := c.http.Do(request)
	if unreachable, ok := errors.AsType[*Error](err); ok {
		return out, errors.New(unreachable.Message)
	} else if errors.Is(err, ErrNotRunning) {
		return out, errors.Unwrap(err)
	} else if err != nil {
		return out, fmt.Errorf("the gateway did not answer (%w); see its log, and check whether the request took effect", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		err = json.NewDecoder(response.Body).Decode(&out)
		return out, err
	}
	refusal := &Error{Status: response.StatusCode}
	if json.NewDecoder(response.Body).Decode(refusal) != nil {
		refusal.Message = "the running gateway does not know this request; restart it, so that it is the same version as this command"
	}
	return out, refusal
}

func (r Route[In, Out]) request(ctx context.Context, in *In) (*http.Request, error) {
	address := "http://gateway" + r.path
	if r.method == http.MethodGet {
		query, err := encodeQuery(in)
		if err != nil {
			return nil, err
		}
		return http.NewRequestWithContext(ctx, r.method, address+"?"+query.Encode(), nil)
	}
	body, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	return http.NewRequestWithContext(ctx, r.method, address, bytes.NewReader(body))
}

package control

import (
	"net/http"
	"net/http/httptest"
)

// Direct returns a Client that calls handler in this process. Its changes are
// logged under the name that each call's context has from WithUser.
func Direct(handler http.Handler) *Client {
	return &Client{http: http.Client{Transport: direct{handler}}}
}

type direct struct{ handler http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	d.handler.ServeHTTP(answer, r.Clone(r.Context()))
	return answer.Result(), nil
}

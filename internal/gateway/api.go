package gateway

import "net/http"

// Handler returns the API that the control socket serves. It checks no
// rights: see control.Mux.
func (g *Gateway) Handler() http.Handler { return &g.api }

// serveRoutes lists what the API answers, one route a line.
func (g *Gateway) serveRoutes() {
}

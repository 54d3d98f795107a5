package gateway

import (
	"net/http"

	"icsdqn/internal/control"
)

// Handler returns the API that the control socket serves. It checks no
// rights: see control.Mux.
func (g *Gateway) Handler() http.Handler { return &g.api }

// serveRoutes lists what the API answers, one route a line.
func (g *Gateway) serveRoutes() {
	g.steward.Serve(&g.api)
	control.GetArm.Serve(&g.api, g.getArm)
	control.GetFrames.Serve(&g.api, g.getFrames)
	control.Release.Serve(&g.api, g.release)
	control.Approve.Serve(&g.api, g.approveLayout)
}

// Package appliance is a gateway as it is installed: with its event log, its
// console and metrics, and a word to systemd.
package appliance

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"

	"icsdqn/internal/access"
	"icsdqn/internal/config"
	"icsdqn/internal/console"
	"icsdqn/internal/control"
	"icsdqn/internal/events"
	"icsdqn/internal/gateway"
)

// eventFile is the event log's name in the data folder, unless it has another.
const eventFile = "eve.json"

// An Appliance is a Gateway and what watches it.
type Appliance struct {
	*gateway.Gateway
	// Console is nil if there is none.
	Console *access.Server

	log      *slog.Logger
	settings config.Appliance
	events   *events.Log
	pulse    pulse
}

// Open is gateway.Open, with alerts going to stream and to the event log. The
// caller must then call Serve.
func Open(c gateway.Config, stream io.Writer) (_ *Appliance, err error) {
	a := &Appliance{log: c.Log, settings: c.Appliance}
	if c.Console.Listen.IsValid() {
		if a.Console, err = access.Listen(c.Console, c.Data, c.Log); err != nil {
			return nil, err
		}
	}
	c.Events.File = cmp.Or(c.Events.File, filepath.Join(c.Data, eventFile))
	a.events = events.OpenLog(c.Events, stream, c.Log)
	delays := newDelays()
	c.Alerts, c.Timed = a.events.Take, delays.observe
	if a.Gateway, err = gateway.Open(c); err != nil {
		a.close()
		return nil, err
	}
	a.pulse.probe = a.Probe
	if a.Console != nil {
		api, pages := control.Direct(a.Handler()), http.NewServeMux()
		pages.Handle("GET /metrics", metrics(&collector{api, a.Gateway, a.events}, delays))
		pages.Handle("/", console.Pages(api, console.Site{}))
		console.Serve(a.Console, pages, a.pulse.beats)
		a.log.Info("the console is up; 'icsdqn console' prints the links that sign in", "url", a.Console.URL(), "data", c.Data)
	}
	return a, nil
}

// Serve is the Gateway's, with the console up for as long as that forwards.
func (a *Appliance) Serve(ctx context.Context) error {
	defer a.close()
	defer tellSystemd(ctx, a.pulse.beats)()

	// No page may ask a gateway that has closed its stores.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		if a.Console != nil {
			a.Console.Close()
		}
		stop()
	})()
	return a.Gateway.Serve(serving)
}

// Reload is the Gateway's, and also reads the console's certificate again.
func (a *Appliance) Reload(c config.Config) error {
	if err := a.Gateway.Reload(c); err != nil {
		return err
	}
	if c.Appliance != a.settings {
		a.log.Warn("the changes under console and events wait for a restart")
	}
	if a.Console != nil {
		if err := a.Console.ReloadCertificate(); err != nil {
			a.log.Warn("the console keeps its old certificate", "error", err)
		}
	}
	return nil
}

func (a *Appliance) close() {
	if a.Console != nil {
		a.Console.Close()
	}
	a.events.Close()
}

package gateway

import (
	"context"
	"log/slog"
	"strings"

	"icsdqn/internal/config"
	"icsdqn/internal/proxy"
	"icsdqn/record"
)

// links is the half of a Gateway that touches the wires. Of the other half it
// knows only the function that judges.
type links struct {
	log   *slog.Logger
	proxy *proxy.Proxy
}

// Health is the state of every link at one moment.
type Health struct {
	proxy.Health
}

func newLinks(judge func(*record.Record) (block bool), log *slog.Logger) *links {
	return &links{log: log, proxy: proxy.New(judge, log)}
}

// apply opens what c adds and closes what it drops, or returns an error and
// changes nothing.
func (l *links) apply(c *config.Config) error {
	return l.proxy.Apply(c.Modbus)
}

func (l *links) announce(c *config.Config) {
	if e := c.EtherCAT; e != nil {
		l.log.Info("bridging EtherCAT", "master", e.Bridge.Master, "slaves", e.Bridge.Slaves, "mode", c.Mode)
	}
	for _, d := range l.health().Devices {
		if len(d.Listen) > 0 {
			l.log.Info("listening", "address", strings.Join(d.Listen, ","), "device", d.Name, "mode", c.Mode)
		} else {
			l.log.Info("taking diverted connections", "device", d.Name, "mode", c.Mode)
		}
	}
}

// start begins to call the judge, and close returns after the last call.
func (l *links) start(ctx context.Context) { l.proxy.Start(ctx) }
func (l *links) close()                    { l.proxy.Close() }

func (l *links) health() Health { return Health{Health: l.proxy.Health()} }

// Health returns the state of the devices and the counts of what failed.
func (g *Gateway) Health() Health { return g.links.health() }

// Addr returns the first address that clients connect to, if there is one.
func (g *Gateway) Addr() string {
	for _, d := range g.Health().Devices {
		if len(d.Listen) > 0 {
			return d.Listen[0]
		}
	}
	return ""
}

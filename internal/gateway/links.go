package gateway

import (
	"context"
	"log/slog"
	"strings"

	"icsdqn/internal/capture"
	"icsdqn/internal/config"
	"icsdqn/internal/proxy"
	"icsdqn/record"
)

// links is the half of a Gateway that touches the wires. Of the other half it
// knows only the function that judges. That is told whether the message is
// inline, and so can be blocked.
type links struct {
	log   *slog.Logger
	proxy *proxy.Proxy
	taps  taps
}

// Health is the state of every link at one moment.
type Health struct {
	proxy.Health
	Passive []capture.TapHealth `json:"passive,omitempty"`
}

func newLinks(judge func(r *record.Record, inline bool) (block bool), log *slog.Logger) *links {
	return &links{
		log:   log,
		proxy: proxy.New(func(r *record.Record) bool { return judge(r, true) }, log),
		taps:  taps{log: log, watch: func(r *record.Record) { judge(r, false) }},
	}
}

// apply opens what c adds and closes what it drops, or returns an error and
// changes nothing.
func (l *links) apply(c *config.Config) error {
	return l.taps.apply(c.Passive, func() error { return l.proxy.Apply(c.Modbus) })
}

func (l *links) announce(c *config.Config) {
	if e := c.EtherCAT; e != nil {
		l.log.Info("bridging EtherCAT", "master", e.Bridge.Master, "slaves", e.Bridge.Slaves, "mode", c.Mode)
	}
	for i, d := range l.health().Devices {
		if port := c.Modbus.Devices[i].Master.Serial.Port; port != "" {
			d.Listen = append(d.Listen, port)
		}
		if len(d.Listen) > 0 {
			l.log.Info("listening", "address", strings.Join(d.Listen, ","), "device", d.Name, "mode", c.Mode)
		} else {
			l.log.Info("taking diverted connections", "device", d.Name, "mode", c.Mode)
		}
	}
	for _, name := range c.Passive {
		l.log.Info("watching; nothing here can be blocked", "interface", name, "mode", c.Mode)
	}
}

// start begins to call the judge.
func (l *links) start(ctx context.Context) {
	l.taps.start()
	l.proxy.Start(ctx)
}

// close returns after the last call.
func (l *links) close() {
	l.proxy.Close()
	l.taps.close()
}

func (l *links) health() Health { return Health{Health: l.proxy.Health(), Passive: l.taps.health()} }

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

package appliance

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"icsdqn/internal/control"
	"icsdqn/internal/events"
	"icsdqn/internal/gateway"
	"icsdqn/policy"
	"icsdqn/record"
)

func metrics(c *collector, d *delays) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(c, d.histograms, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// delays is a histogram for each protocol, looked up once.
type delays struct {
	histograms *prometheus.HistogramVec
	byProtocol [record.EtherCAT + 1]prometheus.Observer
}

func newDelays() *delays {
	d := &delays{histograms: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "icsdqn_delay_seconds",
		Help:    "Time from reading a message to its verdict, for a sample of messages.",
		Buckets: []float64{1e-6, 2e-6, 5e-6, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 1e-3, 1e-2, 1e-1},
	}, []string{"protocol"})}
	for p := range d.byProtocol {
		d.byProtocol[p] = d.histograms.WithLabelValues(record.Protocol(p).String())
	}
	return d
}

func (d *delays) observe(p record.Protocol, delay time.Duration) {
	d.byProtocol[p].Observe(delay.Seconds())
}

// A collector reads the gateway's own counts at each scrape.
type collector struct {
	api     *control.Client
	gateway *gateway.Gateway
	events  *events.Log
}

// Describe is silent, as the devices can change.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	s := scrape{out}
	status, err := control.GetStatus.Call(context.Background(), c.api, control.None{})
	var arm control.Arm
	if err == nil {
		arm, err = control.GetArm.Call(context.Background(), c.api, control.None{})
	}
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	s.verdicts(&status)
	s.links(c.gateway.Health())
	s.learning(&status)
	s.motion(&arm)
	s.counter("events_suppressed", "Alerts that the rate limit left out of the event log.", c.events.Suppressed())
	for output, count := range c.events.Dropped() {
		s.counter("events_dropped", "Alerts that an output was too slow or broken to take.", count, "output", output)
	}
}

type scrape struct{ out chan<- prometheus.Metric }

func (s scrape) verdicts(status *control.Status) {
	for _, mode := range []policy.Mode{policy.Learn, policy.Monitor, policy.Enforce} {
		s.flag("mode", "1 for the mode in force.", mode == status.Mode, "mode", mode.String())
	}
	s.counter("messages", "Messages seen.", status.Messages)
	s.counter("flagged", "Messages that raised an alert.", status.Flagged)
	s.counter("blocked", "Messages withheld.", status.Blocked)
	s.counter("alerts_dropped", "Alerts that came too fast to be grouped.", status.DroppedAlerts)
	s.gauge("open_alert_groups", "Groups of alerts that await a verdict.", float64(status.OpenAlerts.Groups))
	s.gauge("change_windows", "Change windows that are open or undecided.", float64(len(status.Windows)))
	s.gauge("troubles", "Troubles that 'icsdqn status' lists.", float64(len(status.Troubles)))
}

func (s scrape) links(health gateway.Health) {
	for _, d := range health.Devices {
		s.flag("device_up", "0 from a failure to reach the device until it replies again.", d.Trouble == "", "device", d.Name)
		s.gauge("device_connections", "Clients connected.", float64(d.Connections), "device", d.Name)
		s.counter("device_requests", "Requests from clients.", d.Requests, "device", d.Name)
		s.counter("device_replies", "Replies that came in time.", d.Replies, "device", d.Name)
		for kind, count := range d.Failures {
			s.counter("failures", "Messages and connections that did not get through.", count, "device", d.Name, "kind", string(kind))
		}
	}
	for _, tap := range health.Passive {
		s.flag("mirror_up", "0 while a mirror port cannot be read.", tap.Trouble == "", "interface", tap.Interface)
		s.counter("mirror_packets", "Packets read from a mirror port.", tap.Packets, "interface", tap.Interface)
		s.counter("mirror_dropped_packets", "Packets that the kernel had no room for.", tap.Dropped, "interface", tap.Interface)
	}
	s.counter("unrouted", "Diverted connections that were meant for no configured device.", health.Unrouted)
}

func (s scrape) learning(status *control.Status) {
	pool := status.Pool
	for class, bytes := range map[string]int64{"baseline": pool.Baseline, "recent": pool.Recent, "thinned": pool.Thinned} {
		s.gauge("pool_bytes", "Traffic in the experience pool.", float64(bytes), "class", class)
	}
	s.gauge("pool_limit_bytes", "What the experience pool may hold.", float64(pool.MaxBytes))
	s.counter("pool_shed", "Messages that were forwarded but not recorded.", pool.Shed)

	s.flag("learner_busy", "1 while the learner trains.", status.Learner.Stage != "")
	if last := status.Learner.Last; last != nil {
		s.gauge("learner_decision_timestamp_seconds", "When the learner last tried a candidate.", float64(last.Time.Unix()))
		s.flag("learner_decision_accepted", "1 if that candidate was accepted.", last.Accepted)
	}
	if c := status.Checkpoint; c != nil {
		s.gauge("checkpoint", "The number of the checkpoint in use.", float64(c.Number))
		s.gauge("checkpoint_verdicts", "The operators' verdicts that stand in it.", float64(len(c.Verdicts)))
	}
}

func (s scrape) motion(arm *control.Arm) {
	if arm.Configured || arm.Segment != nil {
		s.flag("arm_held", "1 while the arm is held.", arm.Hold != nil)
	}
	if bus := arm.Segment; bus != nil {
		s.counter("ethercat_frames", "EtherCAT frames forwarded.", bus.Forwarded)
		s.counter("ethercat_lost_frames", "EtherCAT frames that the other interface did not take.", bus.Lost)
	}
}

func (s scrape) counter(name, help string, value uint64, labels ...string) {
	s.send(prometheus.CounterValue, name+"_total", help, float64(value), labels)
}

func (s scrape) gauge(name, help string, value float64, labels ...string) {
	s.send(prometheus.GaugeValue, name, help, value, labels)
}

func (s scrape) flag(name, help string, set bool, labels ...string) {
	s.gauge(name, help, map[bool]float64{true: 1}[set], labels...)
}

// send takes labels as pairs of a name and a value.
func (s scrape) send(kind prometheus.ValueType, name, help string, value float64, pairs []string) {
	labels := prometheus.Labels{}
	for i := 0; i < len(pairs); i += 2 {
		labels[pairs[i]] = pairs[i+1]
	}
	description := prometheus.NewDesc("icsdqn_"+name, help, nil, labels)
	metric, err := prometheus.NewConstMetric(description, kind, value)
	if err != nil {
		metric = prometheus.NewInvalidMetric(description, err)
	}
	s.out <- metric
}

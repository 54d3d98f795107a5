// Package proxy relays Modbus between clients and devices, and lets a
// judge stop any request or reply. It knows nothing of how the judge decides.
//
// A listener (listen.go) gives each client a session (session.go), with a queue
// of the requests that it is owed a reply to (queue.go). Those that pass go to
// a line (line.go), which is the session's own or shared by all. A line decides
// what is sent when, over one connection to the device at a time (dial.go,
// link.go). A client on a serial port (master.go) gets a session too.
//
// Locks are taken in the order Proxy, line, session, peer.
package proxy

import (
	"context"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"icsdqn/record"
)

// stopGrace lets a write that the device is executing be acknowledged.
const stopGrace = 250 * time.Millisecond

// A Proxy serves any number of devices. Its settings can change while it runs.
type Proxy struct {
	judge    func(*record.Record) (block bool)
	log      *eventLog
	settings atomic.Pointer[Settings]
	unrouted atomic.Uint64
	running  sync.WaitGroup // every goroutine but the log's

	mu        sync.Mutex
	started   bool
	devices   []*device
	listeners []*listener
	sessions  map[*session]struct{}
	perClient map[netip.Addr]int
}

// A device is the part of a Device that outlives a change of its settings.
type device struct {
	*vitals
	settings  atomic.Pointer[Device]
	shared    *line
	hasMaster bool // serveMaster runs; guarded by the Proxy's lock
	// When stopping ends no more requests are taken, and when stopped ends no
	// more replies are awaited.
	stopping, stopped context.Context
	stop, kill        context.CancelFunc
}

// New returns a Proxy without devices, which must be closed.
//
// The judge sees every request and every reply, also the late and unsolicited
// ones that are dropped whatever it says. It is called from many goroutines,
// and the Record is reused. The log gets trouble, at a bounded rate.
func New(judge func(*record.Record) (block bool), log *slog.Logger) *Proxy {
	return &Proxy{judge: judge, log: newEventLog(log), sessions: map[*session]struct{}{}, perClient: map[netip.Addr]int{}}
}

// Apply puts s in force, or returns an error and changes nothing. It ends only
// the connections of devices that s no longer has. Calls must not overlap.
func (p *Proxy) Apply(s Settings) error {
	listeners, err := p.openListeners(&s)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settings.Store(&s)
	p.replaceDevices(s.Devices)
	for _, l := range p.listeners {
		if !slices.Contains(listeners, l) {
			_ = l.Close()
		}
	}
	p.listeners = listeners
	for s := range p.sessions {
		s.own.wake()
	}
	for _, d := range p.devices {
		d.shared.wake()
		for _, key := range d.settings.Load().listenerKeys() {
			find(listeners, key).device = d
		}
	}
	if p.started {
		p.startListeners()
	}
	return nil
}

// replaceDevices keeps a device that has kept its address or else its name.
func (p *Proxy) replaceDevices(wanted []Device) {
	old, next := p.devices, make([]*device, len(wanted))
	for _, identity := range []func(*Device) string{
		func(d *Device) string { return d.Place() },
		func(d *Device) string { return d.Name },
	} {
		for i := range wanted {
			j := slices.IndexFunc(old, func(d *device) bool { return identity(d.settings.Load()) == identity(&wanted[i]) })
			if j >= 0 && next[i] == nil {
				next[i] = old[j]
				old = slices.Delete(old, j, j+1)
			}
		}
	}
	for _, d := range old {
		p.retire(d)
	}
	for i := range next {
		if next[i] == nil {
			next[i] = p.newDevice()
		}
		next[i].settings.Store(&wanted[i])
	}
	p.devices = next
}

func (p *Proxy) newDevice() *device {
	d := &device{vitals: newVitals()}
	d.stopping, d.stop = context.WithCancel(context.Background())
	d.stopped, d.kill = context.WithCancel(context.Background())
	d.shared = newLine(p, d, true)
	return d
}

// retire ends a device's sessions, once they have had their replies.
func (p *Proxy) retire(d *device) {
	d.stop()
	var ended []chan struct{}
	for s := range p.sessions {
		if s.device == d {
			ended = append(ended, s.ended)
		}
	}
	p.running.Go(func() {
		defer d.shared.close()
		defer d.kill()
		defer time.AfterFunc(stopGrace, d.kill).Stop()
		for _, session := range ended {
			<-session
		}
	})
}

// Start begins to take clients. Until then they wait in the listeners' backlogs.
// It first tries each device, so that a wrong address is told of at once. That
// is no reason to stop: after a power cut the gateway may be up first.
func (p *Proxy) Start(ctx context.Context) {
	p.mu.Lock()
	var probes sync.WaitGroup
	for _, d := range p.devices {
		probes.Go(func() { p.probe(ctx, d) })
	}
	p.mu.Unlock()
	probes.Wait() // before any client, as some devices take one connection

	p.mu.Lock()
	defer p.mu.Unlock()
	p.started = true
	p.startListeners()
}

func (p *Proxy) probe(ctx context.Context, d *device) {
	const patience = 3 * time.Second
	settings := d.settings.Load()
	conn, err := settings.open(ctx, min(settings.Timeout, patience))
	if err == nil {
		_ = conn.Close() // nothing was written
	} else if ctx.Err() == nil {
		d.down(err)
		p.log.warn("the device is unreachable; check its address and that it is on", "device", settings.Name, "error", err)
	}
}

// Close stops the Proxy, and returns when its goroutines are gone.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.started = false
	for _, l := range p.listeners {
		_ = l.Close()
	}
	for _, d := range p.devices {
		p.retire(d)
	}
	p.mu.Unlock()
	p.running.Wait()
	p.log.close()
}

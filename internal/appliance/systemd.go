package appliance

import (
	"context"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// patience is how long the forwarding path may take to show that it is alive.
const patience = 5 * time.Second

// A pulse tells whether probe returns. However many ask, only one probe is ever stuck.
type pulse struct {
	probe func()

	mu       sync.Mutex
	returned chan struct{} // nil unless a probe is out, which closes it
}

func (p *pulse) beats() bool {
	p.mu.Lock()
	if p.returned == nil {
		p.returned = make(chan struct{})
		go func() {
			p.probe()
			p.mu.Lock()
			defer p.mu.Unlock()
			close(p.returned)
			p.returned = nil
		}()
	}
	returned := p.returned
	p.mu.Unlock()
	select {
	case <-returned:
		return true
	case <-time.After(patience):
		return false
	}
}

// tellSystemd reports readiness, then the end of ctx, and feeds the watchdog
// while alive says so, until done is called. Without systemd it says nothing.
func tellSystemd(ctx context.Context, alive func() bool) (done func()) {
	notify := func(state string) { _, _ = daemon.SdNotify(false, state) } // systemd acts on what it misses
	notify(daemon.SdNotifyReady)
	var feeding <-chan time.Time
	if period, _ := daemon.SdWatchdogEnabled(false); period > 0 {
		feeding = time.Tick(period / 4)
	}
	finished := make(chan struct{})
	var telling sync.WaitGroup
	telling.Go(func() {
		for stopping := ctx.Done(); ; {
			select {
			case <-stopping:
				notify(daemon.SdNotifyStopping)
				stopping = nil
			case <-feeding:
				if alive() {
					notify(daemon.SdNotifyWatchdog)
				}
			case <-finished:
				return
			}
		}
	})
	return func() {
		close(finished)
		telling.Wait()
	}
}

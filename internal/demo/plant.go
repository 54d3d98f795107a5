package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/simonvetter/modbus"

	"icsdqn/internal/config"
	"icsdqn/internal/events"
	"icsdqn/internal/gateway"
	"icsdqn/internal/sim"
	"icsdqn/policy"
)

const (
	seed = 1
	// cyclePeriod is the real time that one simulated second takes.
	cyclePeriod      = 1500 * time.Microsecond
	requestsPerCycle = 2
)

// A plant is a master, a gateway and a device, connected over loopback.
type plant struct {
	device  *sim.GasDevice
	gateway *gateway.Gateway
	master  *sim.GasMaster
	pace    *time.Ticker

	alerts     chan events.Event // from the gateway; never closed
	alertsRead uint64
	undo       []func() error
}

// startPlant starts a plant whose gateway is in learn mode.
func startPlant(ctx context.Context) (*plant, error) {
	p := &plant{pace: time.NewTicker(cyclePeriod), alerts: make(chan events.Event)}
	if err := p.connect(ctx); err != nil {
		return nil, errors.Join(err, p.stop())
	}
	return p, nil
}

func (p *plant) connect(ctx context.Context) error {
	data, err := makeFolder()
	if err != nil {
		return err
	}
	p.undo = append(p.undo, func() error { return os.RemoveAll(data) })

	if p.device, err = sim.StartGasDevice(seed); err != nil {
		return err
	}
	p.undo = append(p.undo, p.device.Close)

	settings, err := config.OneDevice(policy.Learn, "127.0.0.1:0", p.device.Addr)
	if err != nil {
		return err
	}
	settings.Data = data

	// The gateway outlives ctx, so that stop can take things down in order.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	p.gateway, err = gateway.Open(gateway.Config{
		Config: settings,
		Log:    slog.New(slog.DiscardHandler),
		Alerts: func(batch []events.Event) error {
			for _, e := range batch {
				select {
				case p.alerts <- e:
				case <-serving.Done():
				}
			}
			return nil
		},
	})
	if err != nil {
		stopServing()
		return err
	}
	served := make(chan error)
	go func() { served <- p.gateway.Serve(serving) }()
	p.undo = append(p.undo, func() error {
		stopServing()
		return <-served
	})

	if p.master, err = sim.DialGas(p.gateway.Addr(), seed); err != nil {
		return err
	}
	p.undo = append(p.undo, p.master.Close)
	return nil
}

func makeFolder() (string, error) {
	dir, err := os.MkdirTemp("", "icsdqn-demo-")
	if err != nil {
		return "", fmt.Errorf("the demo needs a temporary folder: %w; set TMPDIR to one that is writable", err)
	}
	return dir, nil
}

func (p *plant) stop() (err error) {
	p.pace.Stop()
	for _, undo := range slices.Backward(p.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

// cycle runs one normal cycle, and returns how many of its requests were refused.
func (p *plant) cycle(ctx context.Context) (refusals int, err error) {
	select {
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-p.pace.C:
	}
	_, polled := p.master.Poll()
	return countRefusals(polled, p.master.Command())
}

func countRefusals(outcomes ...error) (refusals int, err error) {
	for _, outcome := range outcomes {
		refused, err := refusal(outcome)
		if err != nil {
			return 0, err
		}
		if refused {
			refusals++
		}
	}
	return refusals, nil
}

// refusal tells an exception, which is an answer, from a failure to talk.
func refusal(err error) (refused bool, failure error) {
	for _, exception := range []error{
		modbus.ErrIllegalFunction, modbus.ErrIllegalDataAddress, modbus.ErrIllegalDataValue, modbus.ErrServerDeviceFailure,
	} {
		if errors.Is(err, exception) {
			return true, nil
		}
	}
	return false, err
}

// firstNewAlert takes the alerts raised since the last call, and returns the
// first, or nil. The demo raises too few to fill the gateway's queue, so every
// one that was counted arrives.
func (p *plant) firstNewAlert() (first *events.Event) {
	for flagged := p.gateway.Counts().Flagged; p.alertsRead < flagged; p.alertsRead++ {
		if e := <-p.alerts; first == nil {
			first = &e
		}
	}
	return first
}

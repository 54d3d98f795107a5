package gateway

import (
	"context"
	"time"

	"icsdqn/internal/bridge"
	"icsdqn/record"
)

// timedEvery is how seldom a message is timed, since reading the clock costs a
// share of judging. It is prime, so that no cycle of polls keeps in step with it.
const timedEvery = 17

// Wires carry an EtherCAT segment's frames, as a bridge.Bridge does.
type Wires interface {
	Run(context.Context, bridge.Inspector) error
	Counts() bridge.Counts
	Close() error
}

// timedInspector reports how long some of the frames to the slaves were kept.
type timedInspector struct {
	bridge.Inspector
	timed  func(record.Protocol, time.Duration)
	frames uint // one thread carries this direction
}

func (t *timedInspector) Outgoing(at time.Time, frame []byte) {
	if t.frames++; t.frames%timedEvery != 0 {
		t.Inspector.Outgoing(at, frame)
		return
	}
	start := time.Now()
	t.Inspector.Outgoing(at, frame)
	t.timed(record.EtherCAT, time.Since(start))
}

// Probe returns once it has had each lock that forwarding needs, so it hangs if
// forwarding does.
func (g *Gateway) Probe() {
	g.links.health()
	g.motion.counts()
	if engine := g.engine.Load(); engine != nil {
		engine.Trail()
	}
}

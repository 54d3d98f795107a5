// Package guard is what the bridge does with each EtherCAT frame: decode it,
// have its Records judged, and keep what is blocked from the slaves while the
// frame itself travels on.
package guard

import (
	"slices"
	"sync"
	"time"

	"icsdqn/ethercat"
	"icsdqn/features"
	"icsdqn/internal/hold"
	"icsdqn/policy"
	"icsdqn/record"
)

// Hooks are how a Guard tells of its work. They run on the forwarding path, so
// they must neither wait nor keep a Record.
type Hooks struct {
	// Learn takes each Record in learn mode.
	Learn func(*record.Record)
	// Alert takes flagged Records; of those that repeat every cycle, one a second.
	Alert func(*record.Record, policy.Verdict)
	// Excuses, if not nil, reports whether a Record is to pass whatever its verdict.
	Excuses func(*record.Record) bool
	// Judged, if not nil, takes each Record that Learn would, in the other modes.
	Judged func(*record.Record, policy.Verdict)
	// Changed is called when the State has changed.
	Changed func()
}

// A Guard inspects one segment. It is safe for concurrent use.
type Guard struct {
	hooks Hooks

	mu      sync.Mutex // guards the rest
	decoder *ethercat.Decoder
	frame   ethercat.Frame
	judging *judging // nil in learn mode
	counts  Counts
	backlog backlog

	reported [16]reported
	disarmed []disarmed // on their way through the slaves
}

// Counts is the Records that a Guard has seen.
type Counts struct{ Records, Flagged, Blocked uint64 }

// New returns a Guard in learn mode. The layout, which may be nil, serves until
// a start-up has been seen.
func New(layout *ethercat.Layout, hooks Hooks) *Guard {
	return &Guard{hooks: hooks, decoder: ethercat.NewLearningDecoder(layout), disarmed: make([]disarmed, 0, maxDisarmed)}
}

// Outgoing inspects a frame for the slaves, and rewrites what must not reach them.
func (g *Guard) Outgoing(at time.Time, frame []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.frame.Parse(frame) {
		return
	}
	for _, d := range g.frame.Datagrams {
		records, refused := g.decoder.Outgoing(at, d), false
		for i := range records {
			refused = g.judge(&records[i]) || refused
		}
		h := g.hold()
		// One broadcast cannot give each drive its own position.
		if h != nil && len(g.decoder.Touches()) > 0 && d.Command().Broadcast() && (h.Held() || len(h.Pinned()) > 0) {
			refused = true
		}
		if refused {
			g.disarm(d)
		} else if h != nil && len(g.decoder.Touches()) > 0 && h.Apply(at, d) {
			g.frame.Rewritten()
		}
	}
}

// Returning sends a frame on to the master, and then inspects it. The master's
// next frame waits for that, so the decoder sees them in order.
func (g *Guard) Returning(at time.Time, frame []byte, send func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.frame.Parse(frame)
	g.rearm()
	send()
	for _, d := range g.frame.Datagrams {
		records := g.decoder.Returning(at, d)
		for i := range records {
			g.judge(&records[i])
		}
		if h := g.hold(); h != nil {
			h.Feedback(at)
		}
	}
	g.backlog.flush(g.hooks.Judged)
}

func (g *Guard) hold() *hold.Hold {
	if g.judging == nil {
		return nil
	}
	return g.judging.hold
}

// judge reports whether the Record's whole datagram must be refused.
func (g *Guard) judge(r *record.Record) (refuse bool) {
	g.counts.Records++
	telling := !ethercat.Routine(r.Op) || len(r.Values) > 0
	if g.judging == nil {
		if telling {
			g.hooks.Learn(r)
		}
		return false
	}
	v, h := g.judging.engine.Judge(r), g.judging.hold
	if v.Block && g.hooks.Excuses != nil && g.hooks.Excuses(r) {
		v.Block = false
	}
	if !v.Block && h != nil && h.Held() && movesHeldDrive(r, h) {
		v = policy.HeldVerdict()
	}
	if (telling || v.Alert) && g.hooks.Judged != nil {
		if g.backlog.add(r, &v); v.Alert || len(g.backlog) == maxBacklog {
			g.backlog.flush(g.hooks.Judged)
		}
	}
	if !v.Alert {
		return false
	}
	news := !g.repeats(r, &v)
	if v.Block && ethercat.Cyclic(r.Op) {
		// While the arm is held, the master's commands to it are beside the point.
		known := h.Held() && r.Op.Write.Table == record.DriveCommands
		news = g.block(r, &v) || news && !known
	}
	if g.counts.Flagged++; v.Block {
		g.counts.Blocked++
	}
	if news {
		g.hooks.Alert(r, v)
	}
	return v.Block && !ethercat.Cyclic(r.Op)
}

// movesHeldDrive reports whether a Record could get round a hold: by setting a
// drive's mode or offsets through its mailbox, say.
func movesHeldDrive(r *record.Record, h *hold.Hold) bool {
	if ethercat.Cyclic(r.Op) || ethercat.Routine(r.Op) {
		return false
	}
	slave := ethercat.Position(r.Op)
	return slave < 0 || h.Holds(slave)
}

// block has the hold replace the commands that a verdict is about, and reports
// whether that is news.
func (g *Guard) block(r *record.Record, v *policy.Verdict) (news bool) {
	h, points := g.judging.hold, g.decoder.Image().Points
	wasHeld := h.Held()
	if v.Source == policy.Monitored {
		news = h.Arm(r.Time)
	} else {
		suspects := g.judging.suspects[:0]
		for address := range g.judging.engine.Suspects(r, v) {
			suspects = append(suspects, address)
		}
		g.judging.suspects = suspects
		for _, t := range g.decoder.Touches() {
			// A verdict on no point in particular is about all that would change.
			p := &points[t.Point]
			blamed := slices.Contains(suspects, uint32(p.Slot)) || len(suspects) == 0 && (p.Drive != ethercat.Unmapped || h.Changed(t.Point))
			if p.Table == r.Op.Write.Table && blamed {
				news = h.Block(r.Time, t.Point, v.Source == policy.DQN && len(suspects) > 0) || news
			}
		}
	}
	if h.Held() && !wasHeld {
		h.Reason = v.Reason(r)
	}
	if news && h.Held() || h.Held() != wasHeld {
		g.hooks.Changed()
	}
	return news
}

// reported is a kind of alert, and when it was last passed on.
type reported struct {
	op    record.Operation
	point *features.Point
	cause features.Cause
	at    time.Time
}

// repeats reports whether an alert like this one was passed on within the last
// second. At a thousand cycles a second, each would bury the rest.
func (g *Guard) repeats(r *record.Record, v *policy.Verdict) bool {
	if !ethercat.Cyclic(r.Op) && v.Finding.Cause != features.ChangedLayout {
		return false
	}
	this, oldest := reported{r.Op, v.Finding.Point, v.Finding.Cause, r.Time}, &g.reported[0]
	if v.Source == policy.Monitored {
		this.point, this.cause = nil, features.NoCause
	}
	for i := range g.reported {
		earlier := &g.reported[i]
		if earlier.op == this.op && earlier.point == this.point && earlier.cause == this.cause && r.Time.Sub(earlier.at).Abs() < time.Second {
			return true
		}
		if earlier.at.Before(oldest.at) {
			oldest = earlier
		}
	}
	*oldest = this
	return false
}

// A disarmed datagram travels as a NOP, which no slave acts on or counts.
type disarmed struct {
	command ethercat.Command
	index   uint8
	address uint32
}

const maxDisarmed = 64

func (g *Guard) disarm(d ethercat.Datagram) {
	if d.Whole() {
		if len(g.disarmed) == maxDisarmed {
			g.disarmed = slices.Delete(g.disarmed, 0, 1)
		}
		g.disarmed = append(g.disarmed, disarmed{d.Command(), d.Index(), d.Address()})
	}
	d.SetCommand(ethercat.NOP)
	g.frame.Rewritten()
}

// rearm gives disarmed datagrams their commands back, so that the master knows
// them for its own, with a working counter of 0.
func (g *Guard) rearm() {
	for _, d := range g.frame.Datagrams {
		if len(g.disarmed) == 0 || d.Command() != ethercat.NOP || !d.Whole() {
			continue
		}
		if i := slices.IndexFunc(g.disarmed, func(o disarmed) bool { return o.index == d.Index() && o.address == d.Address() }); i >= 0 {
			d.SetCommand(g.disarmed[i].command)
			d.SetWorkingCounter(0)
			g.disarmed = slices.Delete(g.disarmed, i, i+1)
		}
	}
}

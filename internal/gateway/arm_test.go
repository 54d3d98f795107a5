package gateway

import (
	"context"
	"encoding/binary"
	"log/slog"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"icsdqn/internal/config"
	"icsdqn/internal/control"
	"icsdqn/internal/events"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/modbus"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/statemonitor"
)

// A workshop starts one gateway after another in the same folder, and operates
// them over the control socket.
type workshop struct {
	*testing.T
	dir, settings string
	open          func(Config) (*Gateway, error)

	gateway *Gateway
	client  *control.Client
	stop    func() error
}

func newWorkshop(t *testing.T, settings string) *workshop {
	t.Helper()
	testenv.Long(t)
	w := &workshop{T: t, dir: t.TempDir(), settings: settings, open: Open, stop: func() error { return nil }}
	w.client = control.NewClient(filepath.Join(w.dir, config.DefaultData), "operator")
	return w
}

func (w *workshop) restart(mode string) error {
	w.Helper()
	must(w.T, w.stop())
	path := filepath.Join(w.dir, "icsdqn.yaml")
	must(w.T, os.WriteFile(path, []byte("mode: "+mode+"\n"+w.settings), 0o600))
	c, err := config.Load(path)
	must(w.T, err)
	g, err := w.open(Config{Config: c, Alerts: func([]events.Event) error { return nil }, Log: slog.New(slog.NewTextHandler(w.Output(), nil))})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(w.Context())
	served := make(chan error)
	go func() { served <- g.Serve(ctx) }()
	stop := sync.OnceValue(func() error { cancel(); return <-served })
	w.Cleanup(func() { _ = stop() })
	w.gateway, w.stop = g, stop
	return nil
}

func (w *workshop) arm() control.Arm {
	w.Helper()
	arm, err := control.GetArm.Call(w.Context(), w.client, control.None{})
	must(w.T, err)
	return arm
}

func (w *workshop) release() error {
	_, err := control.Release.Call(w.Context(), w.client, control.None{})
	return err
}

func (w *workshop) refused(err error, want string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		w.Fatalf("got error %v, want one with %q", err, want)
	}
}

func (w *workshop) wantHold(reason, obstacle string) {
	w.Helper()
	if h := w.arm().Hold; h == nil || !strings.Contains(h.Reason, reason) || !strings.Contains(h.Obstacle, obstacle) {
		w.Fatalf("the hold is %+v, want one for %q with the obstacle %q", h, reason, obstacle)
	}
	w.refused(w.release(), obstacle)
}

// wantRoutine checks the last minute of normal work, as the console would show it.
func (w *workshop) wantRoutine(joints int) {
	w.Helper()
	arm := w.arm()
	if !arm.Watched || arm.Joints != joints || len(arm.States) != 5 || arm.Hold != nil || len(arm.Timeline) < 5 || w.gateway.Counts().Flagged > 0 {
		w.Fatalf("after %+v the arm is %+v", w.gateway.Counts(), arm)
	}
	if last := arm.Trail[len(arm.Trail)-1]; len(last.Position) != joints || last.State != arm.State {
		w.Fatalf("the trail ends at %+v, in state %d", last, arm.State)
	}
}

func TestNoArm(t *testing.T) {
	s := startSite(t, setup{Mode: policy.Learn})
	arm, err := control.GetArm.Call(t.Context(), control.Direct(s.Handler()), control.None{})
	if must(t, err); arm.Configured || arm.Hold != nil || arm.Segment != nil {
		t.Errorf("%+v", arm)
	}
}

func TestArmOnRegisters(t *testing.T) {
	const rate, joints, stopRegister = 50, 3, 7
	w := newWorkshop(t, `rules: rules.yaml
devices: [{listen: "127.0.0.1:0", address: "`+testenv.FreeAddresses(t, 1)[0]+`", known_as: 127.0.0.1}]
arm:
  joints: [{register: 0, type: float32}, {register: 2, type: float32}, {register: 4, type: float32}]
  gripper: {register: 6, type: int16}`)
	must(t, os.WriteFile(filepath.Join(w.dir, "rules.yaml"), []byte("always_pass: [{client: 127.0.0.1, write: holding 7, value: 1}]"), 0o600))

	// The Records come as from the proxy, but on a clock that load cannot disturb.
	arm, now, stop := sim.NewArm(1, rate), time.Now(), uint16(0)
	var arrived statemonitor.Sample
	play := func(samples ...statemonitor.Sample) (blocked int) {
		for _, s := range samples {
			pdu := []byte{16, 0, 0, 0, stopRegister + 1, 2 * (stopRegister + 1)}
			for _, angle := range s.Position[:joints] {
				pdu = binary.BigEndian.AppendUint32(pdu, math.Float32bits(float32(angle)))
			}
			now = now.Add(time.Second / rate)
			local := netip.MustParseAddr("127.0.0.1")
			r := record.Record{Time: now, Client: local, Device: record.Device{Addr: local}}
			modbus.Begin(&r, 1, binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(pdu, uint16(1000*s.Gripper)), stop))
			if w.gateway.judge(&r, true) {
				blocked++
			} else {
				arrived = s
			}
		}
		return blocked
	}

	must(t, w.restart("learn"))
	play(arm.Cycles(15).Samples...)
	must(t, w.restart("enforce"))
	play(arm.Cycles(2).Samples...)
	w.wantRoutine(joints)
	w.refused(w.release(), "nothing is held")

	play(arm.Perform(statemonitor.Approach, statemonitor.Carry).Samples...)
	w.wantHold("An abnormality", "the master last wrote")
	w.refused(w.restart("learn"), "the arm is held")
	must(t, w.restart("enforce"))
	w.wantHold("An abnormality", "has not written it")
	if rest := arm.Perform(statemonitor.Place).Samples; play(rest...) != len(rest) {
		t.Error("a command has reached the held arm")
	}
	if stop = 1; play(arrived) > 0 {
		t.Error("the hold has refused the master's stop")
	}
	if stop = 0; play(arrived) == 0 {
		t.Error("the stop has ended the hold")
	}
	must(t, w.release())
	if play(arrived, arrived, arrived) > 0 || w.arm().Hold != nil {
		t.Errorf("after the release the hold is %+v", w.arm().Hold)
	}
}

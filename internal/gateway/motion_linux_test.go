package gateway

import (
	"errors"
	"os"
	"testing"
	"time"

	"icsdqn/ethercat"
	"icsdqn/internal/control"
	"icsdqn/internal/rig/wiretest"
	"icsdqn/internal/sim"
	"icsdqn/policy"
	"icsdqn/statemonitor"
)

func TestLifeOfAnEtherCATSegment(t *testing.T) {
	w := newWorkshop(t, `ethercat: {master: to-master, slaves: to-slaves}
arm: {joints: [0, 1, 2, 3, 4, 5, 6], gripper: {slave: 7, object: "7000:01"}}`)
	cell := sim.NewCell(1, 20*time.Millisecond)
	cell.Now = cell.Now.Add(time.Hour) // so that a release never finds the master silent
	wire := wiretest.New(t, cell.Process)
	cell.Exchange = wire.Exchange
	w.open = func(c Config) (g *Gateway, err error) {
		wire.Do(func() error { g, err = Open(c); return nil })
		if err == nil {
			g.motion.inspector = wire.OnMastersClock(g.motion.guard)
		}
		return g, err
	}
	work := func(cycles int) { t.Helper(); must(t, cell.Play(cell.Arm.Cycles(cycles).Samples)) }
	stands := func() {
		t.Helper()
		before := cell.Positions()
		if must(t, cell.Play(cell.Arm.Perform(statemonitor.Return, statemonitor.Approach).Samples)); cell.Positions() != before {
			t.Fatalf("the arm has moved from %v to %v", before, cell.Positions())
		}
	}

	must(t, w.restart("learn"))
	must(t, cell.PowerUp())
	work(12)
	if arm := w.arm(); !arm.Configured || arm.Watched || arm.Segment.Drives != 7 {
		t.Fatalf("in learn mode the arm is %+v", arm)
	}
	must(t, w.gateway.Steward().SetMode(t.Context(), policy.Enforce, func(string, int, int) {}))
	work(2)
	w.wantRoutine(7)

	must(t, errors.Join(cell.Play(cell.Arm.Perform(statemonitor.Approach, statemonitor.Carry).Samples), cell.Idle(2*time.Second)))
	w.wantHold("An abnormality", "the master's target is")
	stands()
	w.refused(w.gateway.Steward().SetMode(t.Context(), policy.Learn, nil), "the arm is held")

	must(t, w.restart("enforce"))
	must(t, cell.PowerUp())
	stands()
	w.wantHold("An abnormality", "the master's target is")
	cell.Adopt()
	must(t, errors.Join(cell.Tick(), w.release()))

	must(t, w.restart("enforce"))
	cell.Slaves[3].Product++
	if err := cell.Start(); !errors.Is(err, sim.ErrRefused) || cell.Slaves[0].State() != ethercat.SafeOp {
		t.Fatalf("the changed bus is in %s: %v", cell.Slaves[0].State(), err)
	}
	if arm := w.arm(); arm.Hold != nil || arm.Segment.Mismatch != "slave 3 is another device" {
		t.Fatalf("the hold is %+v, and the segment %+v", arm.Hold, arm.Segment)
	}
	_, err := control.Approve.Call(t.Context(), w.client, control.None{})
	must(t, errors.Join(err, cell.Request(ethercat.Op)))

	must(t, w.restart("enforce"))
	must(t, cell.PowerUp())
	if segment := w.arm().Segment; segment.Mismatch != "" || segment.Lost > 0 {
		t.Fatalf("after a restart the approved segment is %+v", segment)
	}

	must(t, w.stop())
	must(t, os.WriteFile(w.gateway.motion.file.path, []byte(`{"hold":`), 0o600))
	w.refused(w.restart("enforce"), "may say that the arm is held")
}

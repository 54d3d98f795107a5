package steward

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/internal/bridge"
	"icsdqn/internal/config"
	"icsdqn/internal/control"
	"icsdqn/internal/guard"
	"icsdqn/internal/rig"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/statemonitor"
)

const busCycle = 20 * time.Millisecond

var trainedArm = sync.OnceValues(func() ([]byte, error) {
	r := rig.New(1, busCycle)
	if err := errors.Join(r.PowerUp(), r.Work(12)); err != nil {
		return nil, err
	}
	result, err := r.Train(context.Background(), statemonitor.Search{Particles: 3, Rounds: 2, Seed: 1}, nil)
	if err != nil {
		return nil, err
	}
	return (&checkpoints.Checkpoint{Model: result.Model, Training: result.Training}).Encode()
})

func TestChangeWindowTeachesTheArmANewOrder(t *testing.T) {
	testenv.Long(t)
	c := config.Config{Mode: policy.Enforce, Data: t.TempDir(), Model: filepath.Join(t.TempDir(), "arm.ckpt")}
	file, err := trainedArm()
	must(t, errors.Join(err, os.WriteFile(c.Model, file, 0o600)))

	var s *site
	armAlerts := 0
	g := guard.New(nil, guard.Hooks{
		Alert:   func(r *record.Record, v policy.Verdict) { s.Alert(r, v) },
		Excuses: func(r *record.Record) bool { return s.Excuses(r) },
		Changed: func() {},
		Judged: func(r *record.Record, v policy.Verdict) {
			if s.Judged(r, v); v.Source == policy.Monitored {
				armAlerts++
			}
		},
	})
	s = open(t, c, func(mode policy.Mode, model *policy.Model) { must(t, g.Judge(model, mode, guard.Options{}, nil)) })
	cell := sim.NewCell(2, busCycle)
	cell.Now, cell.Exchange = s.clock, bridge.Link{Inspector: g, Slaves: cell.Process}.Exchange
	must(t, cell.PowerUp())
	// dryRun goes to the tray and back without gripping.
	dryRun := func() (alerted, held bool) {
		armAlerts = 0
		must(t, cell.Play(cell.Arm.Cycles(1).Samples))
		must(t, cell.Play(cell.Arm.Perform(statemonitor.Approach, statemonitor.Carry, statemonitor.Return).Samples))
		return armAlerts > 0, !g.Status().HeldSince.IsZero()
	}

	// The cell's clock is behind, so the window is backdated.
	s.windows.put(control.Window{ID: 1, Scope: control.Scope{Arm: true}, From: cell.Now, Until: time.Now().Add(time.Hour)})
	for range 3 {
		if alerted, held := dryRun(); !alerted || held {
			t.Fatalf("in the window: alerted %v, held %v", alerted, held)
		}
	}
	outcome := ask(s, control.GiveVerdict, control.VerdictRequest{Label: verdicts.Normal, Selection: verdicts.Selection{Window: 1}})
	if alerted, held := dryRun(); alerted || held {
		t.Fatalf("once approved as %+v: alerted %v, held %v, by %+v", outcome.Verdict.Arm, alerted, held, ask(s, control.ListAlerts, control.AlertQuery{}))
	}
	ask(s, control.RollBack, control.ID{ID: 1})
	if alerted, held := dryRun(); !alerted || !held {
		t.Errorf("after a rollback: alerted %v, held %v", alerted, held)
	}
}

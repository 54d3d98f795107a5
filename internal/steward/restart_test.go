package steward

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/internal/config"
	"icsdqn/internal/control"
	"icsdqn/internal/disk"
	"icsdqn/internal/testenv"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
)

func TestRestartResumes(t *testing.T) {
	c := enforcing(t)
	s := open(t, c)
	s.say(verdicts.Normal, 800)
	s.passes(5000, false)
	ask(s, control.OpenWindow, control.WindowRequest{Scope: control.Scope{Client: master.Addr()}, Duration: time.Hour})
	ask(s, control.SetMode, control.ModeChange{Mode: policy.Monitor})
	before := s.Status()
	s.close()

	s = open(t, c)
	after := s.Status()
	if after.Mode != policy.Monitor || after.Checkpoint.Number != 2 || after.OpenAlerts != before.OpenAlerts || len(after.Windows) != 1 {
		t.Fatalf("before %+v\nafter %+v", before, after)
	}
	// The last run's alerts can still be judged, from the pool.
	if detail := ask(s, control.GetAlert, control.ID{ID: s.groupOf(5000)}); len(detail.Traffic) < 100 || len(detail.Learned) != 2 {
		t.Errorf("%d messages around the alert, and ranges %v", len(detail.Traffic), detail.Learned)
	}
	if s.clock = time.Now(); s.SetMode(t.Context(), policy.Enforce, nil) != nil || s.work(1, 5000) > 0 {
		t.Error("the change window is no longer open")
	}
	s.clock = s.clock.Add(time.Hour)
	s.passes(5000, false)
}

func TestConfiguredModeOutranksOnlyOnceChanged(t *testing.T) {
	c := enforcing(t)
	c.Mode = policy.Monitor
	s := open(t, c)
	ask(s, control.SetMode, control.ModeChange{Mode: policy.Enforce})
	must(t, s.Reload(t.Context(), c, func() error { return nil }))
	if s.Mode() != policy.Enforce {
		t.Error("a reload undid the choice")
	}
	s.close()
	for _, mode := range []policy.Mode{policy.Enforce, policy.Monitor} {
		c.Mode = mode
		if s = open(t, c); s.Mode() != mode {
			t.Errorf("configured %s, and resumed %s", mode, s.Mode())
		}
		s.close()
	}
}

func TestNewModelFileIsTakenInWithTheVerdicts(t *testing.T) {
	testenv.Long(t)
	c := enforcing(t)
	s := open(t, c)
	s.say(verdicts.Normal, 800)
	other, err := checkpoints.Load(c.Model)
	must(t, err)
	other.Training.Normal++
	must(t, checkpoints.Save(c.Model, other))

	if s.Reload(t.Context(), c, func() error { return errors.New("a port is in use") }) == nil || len(s.checkpoints.List()) != 2 {
		t.Fatal("a failed reload left a checkpoint")
	}
	must(t, s.Reload(t.Context(), c, func() error { return nil }))
	if l := s.Checkpoint().Lineage; l.Root != 3 || !slices.Equal(l.Verdicts, []uint64{1}) {
		t.Errorf("the lineage is %+v", l)
	}
}

func TestVerdictsFollowTheDeviceToANewAddress(t *testing.T) {
	c := enforcing(t)
	s := open(t, c)
	s.say(verdicts.Normal, 800)
	s.close()

	moved, err := config.OneDevice(policy.Enforce, "127.0.0.1:0", "192.0.2.11:502")
	must(t, err)
	c.Modbus = moved.Modbus
	s = open(t, c)
	ask(s, control.WithdrawVerdict, control.ID{ID: 1})
	ask(s, control.ReinstateVerdict, control.ID{ID: 1})
	if got := s.Checkpoint().Model.Profile.Addresses(); !slices.Equal(got, []netip.Addr{netip.MustParseAddr("192.0.2.11")}) {
		t.Errorf("the model knows %v", got)
	}
}

func spoil(t *testing.T, path string) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	content[len(content)/2] ^= 0xff
	must(t, os.WriteFile(path, content, 0o600))
}

func TestDamageIsSetAsideLoudly(t *testing.T) {
	c := enforcing(t)
	s := open(t, c)
	s.say(verdicts.Normal, 800)
	s.say(verdicts.Normal, 1500)
	s.passes(3000, false)
	s.close()
	for _, name := range []string{"checkpoints/00000003.ckpt", "verdicts/00000001.json.gz", "pool/db/MANIFEST"} {
		spoil(t, filepath.Join(c.Data, name))
	}

	s = open(t, c)
	must(t, s.pool.Flush())
	for _, want := range []string{"checkpoint 3 is damaged", "verdict 1 is damaged", "recording starts afresh"} {
		mentions(t, s.Status().Troubles, want)
	}
	if l := s.Checkpoint().Lineage; l.Number != 4 || l.Parent != 2 || !slices.Equal(l.Verdicts, []uint64{2}) {
		t.Errorf("the lineage is %+v", l)
	}
	// A group's own samples outlast the pool.
	ask(s, control.GiveVerdict, control.VerdictRequest{Label: verdicts.Normal, Selection: verdicts.Selection{Group: s.groupOf(3000)}})
	for setpoint, want := range map[float64]bool{800: false, 1500: true, 3000: true} {
		s.work(20, setpoint)
		s.passes(setpoint, want)
	}
}

func TestNewerFormatIsLeftAlone(t *testing.T) {
	c := enforcing(t)
	must(t, os.WriteFile(filepath.Join(c.Data, "audit.jsonl"), []byte("{\"format\":2}\n"), 0o600))
	if _, err := Open(c, Line{}, nil); !errors.As(err, new(disk.NewerError)) {
		t.Errorf("opening gave %v", err)
	}
}

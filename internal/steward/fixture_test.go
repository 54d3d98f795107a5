package steward

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/internal/config"
	"icsdqn/internal/control"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
)

// Once a version is released its fixture never changes: a new format adds another.
var update = flag.Bool("update", false, "write the fixture of the current formats")

const currentFixture = "testdata/data-1.zip"

// writeFixture keeps a data folder with the steward's files, made from simulated traffic.
func writeFixture(t *testing.T) {
	c := enforcing(t)
	small, err := checkpoints.Load(c.Model)
	must(t, err)
	for _, e := range []*policy.Examples{&small.Memory.Rehearsal, &small.Memory.Guard} {
		e.Rows, e.States = e.Rows[:100], e.States[:100*e.Width]
	}
	must(t, checkpoints.Save(c.Model, small))
	s := open(t, c)
	s.say(verdicts.Normal, 800)
	s.passes(5000, false)
	_, err = s.Offer(s.Checkpoint().Model.Network, "itself")
	must(t, err)
	ask(s, control.PinCheckpoint, control.Pin{ID: 2, Pinned: true})
	ask(s, control.OpenWindow, control.WindowRequest{Scope: control.Scope{Client: master.Addr()}, Duration: time.Nanosecond})
	ask(s, control.SetMode, control.ModeChange{Mode: policy.Monitor})
	s.close()

	arm, err := trainedArm()
	must(t, errors.Join(err, os.WriteFile(filepath.Join(c.Data, "arm.ckpt"), arm, 0o600)))
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	must(t, errors.Join(archive.AddFS(os.DirFS(c.Data)), archive.Close(), os.MkdirAll("testdata", 0o750)))
	must(t, os.WriteFile(currentFixture, file.Bytes(), 0o600))
}

func TestFixturesOpen(t *testing.T) {
	if *update {
		writeFixture(t)
	}
	fixtures, _ := filepath.Glob("testdata/data-*.zip")
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			c, err := config.OneDevice(policy.Enforce, "127.0.0.1:0", device.String())
			must(t, err)
			archive, err := zip.OpenReader(fixture)
			must(t, err)
			c.Data = t.TempDir()
			must(t, errors.Join(os.CopyFS(c.Data, archive), archive.Close()))
			if arm, err := checkpoints.LoadWithModel(filepath.Join(c.Data, "arm.ckpt")); err != nil || arm.Model.Arm == nil || arm.Model.Bus == nil {
				t.Fatalf("the arm's checkpoint is incomplete: %v", err)
			}

			s := open(t, c)
			around := ask(s, control.GetAlert, control.ID{ID: s.groupOf(5000)}).Traffic
			status := s.Status()
			if len(status.Troubles) > 0 || status.Mode != policy.Monitor || status.Checkpoint.Number != 3 || status.Learner.Last == nil ||
				len(status.Windows) != 1 || len(around) < 100 || len(s.Lessons()) != 1 || len(s.audit.Newest()) != 4 || !s.checkpoints.List()[1].Pinned {
				t.Fatalf("something was not read: %+v", status)
			}
			ask(s, control.SetMode, control.ModeChange{Mode: policy.Enforce})
			s.work(20, 800)
			s.passes(800, true)
			ask(s, control.WithdrawVerdict, control.ID{ID: 1})
			s.passes(800, false)
		})
	}
}

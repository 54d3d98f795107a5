package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"icsdqn/internal/disk"
	"icsdqn/internal/guard"
	"icsdqn/internal/hold"
)

const motionVersion = 1

// A motionState is what must outlive a Gateway: the segment's hold and approved
// layout, and the hold of an arm on Modbus. A site may have both.
type motionState struct {
	guard.State
	Registers *hold.Latch `json:"register_hold,omitempty"`
}

// hold returns either hold, or nil if there is none.
func (s motionState) hold() *hold.Latch { return cmp.Or(s.Registers, s.Latch) }

type savedMotion struct {
	Version int `json:"version"`
	motionState
}

// A motionFile keeps a motionState in the data folder.
type motionFile struct {
	path string
	log  *slog.Logger

	changed  chan struct{} // holds at most one request to save
	outdated atomic.Bool
	failing  bool // the last save
}

func newMotionFile(data string, log *slog.Logger) *motionFile {
	return &motionFile{path: filepath.Join(data, "motion.json"), log: log, changed: make(chan struct{}, 1)}
}

// load returns nil if there is no file.
func (f *motionFile) load() (*motionState, error) {
	text, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	var saved savedMotion
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err == nil && saved.Version > motionVersion {
		err = errors.New("a newer icsdqn wrote it")
	}
	if err == nil && saved.Approved != nil {
		err = saved.Approved.Check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s may say that the arm is held, and cannot be read (%w); make sure that the arm may move, then remove it", f.path, err)
	}
	return &saved.motionState, nil
}

// outdate asks for a save. It is called on the forwarding path.
func (f *motionFile) outdate() {
	f.outdated.Store(true)
	signal(f.changed)
}

// save writes the state, if the file is outdated. Calls must not overlap.
func (f *motionFile) save(state func() motionState) {
	if !f.outdated.Swap(false) {
		return
	}
	text, err := json.Marshal(savedMotion{motionVersion, state()})
	if err == nil {
		err = disk.Write(f.path, text)
	}
	if err != nil && !f.failing {
		f.log.Error("a hold, a release or an approval will not outlive a restart until this can be saved", "path", f.path, "error", disk.Cause(err))
	}
	if f.failing = err != nil; f.failing {
		f.outdated.Store(true)
	}
}

// signal never waits: one that is pending stands for all.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

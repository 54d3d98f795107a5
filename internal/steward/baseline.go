package steward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/internal/config"
	"icsdqn/internal/learner"
	"icsdqn/internal/pause"
	"icsdqn/policy"
)

const (
	// trainingRecords bounds a training's time and memory.
	trainingRecords = 200_000
	longestWait     = time.Hour
)

// firstWait is the time to learn mode's first checkpoint. The wait then
// doubles, as each adds less than the last.
var firstWait = 30 * time.Second

var errNoTraffic = errors.New("no traffic has been recorded, so there is no checkpoint; point the clients at the gateway")

// copies returns where learn mode puts its checkpoints, besides the store.
func copies(c *config.Config) []string {
	paths := []string{filepath.Join(c.Data, LearnedFile)}
	if c.Model != "" && c.Mode == policy.Learn {
		paths = append(paths, c.Model)
	}
	return paths
}

func (s *Steward) checkCopies(c *config.Config) error {
	for i, path := range copies(c) {
		err := s.mayReplace(path)
		if err == nil && i > 0 { // a full data folder must not keep a gateway from starting
			err = checkpoints.CheckWritable(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mayReplace refuses every file but an empty one and a checkpoint of this same
// pool, which the next one supersedes.
func (s *Steward) mayReplace(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && info.Mode().IsRegular() {
		if info.Size() == 0 {
			return nil
		}
		if old, err := checkpoints.Load(path); err == nil && old.Pool == s.pool.ID() {
			return nil
		}
	}
	return fmt.Errorf("learn mode will not overwrite %s, which was not learned from this data folder; move it away, or name another", path)
}

func (s *Steward) owesCheckpoint() bool { return s.Mode() == policy.Learn && s.learning.behind.Load() }

func (s *Steward) learnPeriodically(ctx context.Context) {
	for wait := firstWait; pause.For(ctx, wait); {
		if s.Mode() != policy.Learn {
			wait = firstWait
			continue
		}
		if err := s.learnBaseline(ctx, s.paced(ctx)); err != nil && ctx.Err() == nil {
			s.log.Warn("no new checkpoint; will try again", "error", err)
		}
		wait = min(2*wait, longestWait)
	}
}

// catchUp is learnBaseline for a caller that is waiting, and so has no CPU cap.
func (s *Steward) catchUp(ctx context.Context, progress Progress) error {
	if s.Mode() != policy.Learn {
		return nil
	}
	s.learning.waiting.Add(1)
	defer s.learning.waiting.Add(-1)
	return s.learnBaseline(ctx, progress)
}

// learnBaseline makes a checkpoint from learn mode's traffic, if any is new.
func (s *Steward) learnBaseline(ctx context.Context, progress Progress) (err error) {
	progress, finish := s.learning.begin(progress)
	defer finish()
	if !s.owesCheckpoint() {
		return nil
	}
	// A training takes many times the memory that forwarding does.
	defer debug.FreeOSMemory()
	s.learning.behind.Store(false)
	c, err := s.train(ctx, progress)
	if err == nil {
		err = s.keepBaseline(c)
	}
	if err != nil {
		s.learning.behind.Store(true)
	}
	return err
}

func (s *Steward) train(ctx context.Context, progress Progress) (*checkpoints.Checkpoint, error) {
	windows, err := s.pool.Windows(ctx, trainingRecords)
	if err != nil {
		return nil, err
	}
	if len(windows) == 0 {
		return nil, errNoTraffic
	}
	settings := learner.DefaultSettings().Frugal()
	learning := s.now.Load().settings.Learning
	settings.Features.Map, settings.Agent.Design.Kind = learning.Map, learning.Network
	if settings.Motion, err = s.line.Motion(ctx, s.pool); err != nil {
		return nil, err
	}
	result, err := learner.Train(ctx, windows, settings, progress)
	if err != nil {
		return nil, err
	}
	for _, unused := range result.Model.Profile.Unused(settings.Features.Map) {
		s.log.Warn("the traffic never carries a point of the map; addresses count from 0, as on the wire", "point", unused)
	}
	return &checkpoints.Checkpoint{Model: result.Model, Training: result.Training, Memory: result.Memory, Pool: s.pool.ID()}, nil
}

func (s *Steward) keepBaseline(c *checkpoints.Checkpoint) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	st := *s.now.Load()
	if st.mode != policy.Learn {
		return nil // someone has chosen a model meanwhile
	}
	paths := copies(st.settings)
	var uncopied error
	for _, path := range paths {
		// Someone may have put a file there since the start.
		if err := s.mayReplace(path); err != nil {
			return err
		}
		uncopied = cmp.Or(uncopied, checkpoints.Save(path, c))
	}
	st.checkpoint = s.newRoot(c, checkpoints.Learned, fmt.Sprintf("%d messages", c.Training.Normal))
	st.checkpoint.Lineage.Source = digest(modelFile(st.settings))
	if s.enter(st); uncopied != nil {
		return uncopied
	}
	logTraining(s.log, "saved a checkpoint", strings.Join(paths, " and "), s.Checkpoint())
	if path, err := config.SaveProposal(paths[0], c.Model.Profile); err != nil {
		s.log.Warn(err.Error())
	} else {
		s.log.Info("proposed rules", "path", path)
	}
	return nil
}

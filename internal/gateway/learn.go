package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/internal/learner"
	"icsdqn/record"
	"icsdqn/replay"
)

const (
	poolBytes = 1 << 30
	// trainingRecords bounds a training's time and memory.
	trainingRecords = 200_000

	// The wait between checkpoints doubles, as each adds less than the last.
	firstWait   = 30 * time.Second
	longestWait = time.Hour
)

var (
	errNoPool    = errors.New("the gateway has no pool to learn in; start it in learn mode")
	errNoTraffic = errors.New("no traffic has been recorded, so there is no checkpoint; point the clients at the gateway")
)

// learning is learn mode's pool and the checkpoints that are made from it.
type learning struct {
	log       *slog.Logger
	pool      *replay.Pool
	paths     []string // where each checkpoint goes
	firstWait time.Duration
	// current is set while the checkpoint covers all that is in the pool.
	current  atomic.Bool
	training sync.Mutex
}

func openLearning(c Config) (*learning, error) {
	pool, err := replay.Open(filepath.Join(c.Data, poolFolder), poolBytes, func(err error) {
		c.Log.Warn("traffic is forwarded but not recorded", "error", err)
	})
	if err != nil {
		return nil, err
	}
	l := &learning{log: c.Log, pool: pool, paths: []string{filepath.Join(c.Data, checkpointFile)}, firstWait: cmp.Or(c.firstCheckpoint, firstWait)}
	if c.Model != "" {
		l.paths = append(l.paths, c.Model)
	}
	for _, path := range l.paths {
		if err = l.mayReplace(path); err == nil {
			err = checkpoints.CheckWritable(path)
		}
		if err != nil {
			return nil, errors.Join(err, pool.Close())
		}
	}
	return l, nil
}

// mayReplace refuses every file but an empty one and a checkpoint of this same
// pool, which the next one supersedes.
func (l *learning) mayReplace(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && info.Mode().IsRegular() {
		if info.Size() == 0 {
			return nil
		}
		if old, err := checkpoints.Load(path); err == nil && old.Pool == l.pool.ID() {
			return nil
		}
	}
	return fmt.Errorf("learn mode will not overwrite %s, which was not learned from this data folder; move it away, or name another", path)
}

func (l *learning) add(r *record.Record) {
	l.pool.Add(r, record.Normal)
	l.current.Store(false)
}

// Learn trains on the pool now and saves the checkpoint. The model in use does
// not change. Call it only while Serve runs.
func (g *Gateway) Learn(ctx context.Context, progress func(stage string, done, total int)) (*checkpoints.Checkpoint, error) {
	l := g.learning
	if l == nil {
		return nil, errNoPool
	}
	l.training.Lock()
	defer l.training.Unlock()
	// A training takes many times the memory that forwarding does.
	defer debug.FreeOSMemory()
	l.current.Store(true)
	c, err := l.makeCheckpoint(ctx, g.motion, progress)
	if err != nil {
		l.current.Store(false)
	}
	return c, err
}

func (l *learning) makeCheckpoint(ctx context.Context, m *motion, progress func(string, int, int)) (*checkpoints.Checkpoint, error) {
	windows, err := l.pool.Windows(ctx, trainingRecords)
	if err != nil {
		return nil, err
	}
	if len(windows) == 0 {
		return nil, errNoTraffic
	}
	settings := learner.DefaultSettings()
	if settings.Motion, err = m.training(ctx, l.pool); err != nil {
		return nil, err
	}
	result, err := learner.Train(ctx, windows, settings, progress)
	if err != nil {
		return nil, err
	}
	c := &checkpoints.Checkpoint{Model: result.Model, Training: result.Training, Memory: result.Memory, Pool: l.pool.ID()}
	for _, path := range l.paths {
		// Someone may have put a file there since the start.
		if err := l.mayReplace(path); err != nil {
			return nil, err
		}
		if err := checkpoints.Save(path, c); err != nil {
			return nil, err
		}
	}
	logTraining(l.log, "saved a checkpoint", strings.Join(l.paths, " and "), &c.Training)
	proposeRules(l.log, l.paths[0], c.Model)
	return c, nil
}

// behind reports whether learn mode owes a checkpoint.
func (g *Gateway) behind() bool { return g.engine.Load() == nil && !g.learning.current.Load() }

func unwatched(string, int, int) {}

func (g *Gateway) learnPeriodically(ctx context.Context) {
	for wait := g.learning.firstWait; ; wait = min(2*wait, longestWait) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if !g.behind() {
			continue
		}
		if _, err := g.Learn(ctx, unwatched); err != nil && ctx.Err() == nil {
			g.log.Warn("no new checkpoint; will try again", "error", err)
		}
	}
}

// finishLearning makes the last checkpoint and closes the pool.
func (g *Gateway) finishLearning(ctx context.Context) (err error) {
	if g.behind() {
		g.log.Info("making a last checkpoint; the recorded traffic is kept even if this is interrupted")
		if _, err = g.Learn(ctx, unwatched); errors.Is(err, errNoTraffic) {
			g.log.Warn(err.Error())
			err = nil
		}
	}
	return errors.Join(err, g.learning.pool.Close())
}

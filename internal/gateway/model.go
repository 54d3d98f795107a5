package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/policy"
)

// What the data folder holds.
const (
	poolFolder     = "pool"
	checkpointFile = "learned.ckpt"
)

// loadModel starts judging with the configured model, and says which it was.
func (g *Gateway) loadModel(c Config) (path string, _ *policy.Training, _ error) {
	path = cmp.Or(c.Model, filepath.Join(c.Data, checkpointFile))
	checkpoint, err := checkpoints.LoadWithModel(path)
	if c.Model == "" && errors.Is(err, fs.ErrNotExist) {
		return "", nil, fmt.Errorf("%s mode needs a model, and learn mode has left none in %s; give --model FILE, or run with --mode learn first", c.Mode, c.Data)
	}
	if err != nil {
		return "", nil, err
	}
	if err := g.Switch(c.Mode, checkpoint.Model); err != nil {
		return "", nil, fmt.Errorf("%s: %w", path, err)
	}
	return path, &checkpoint.Training, nil
}

// logTraining tells how far a model can be trusted.
func logTraining(log *slog.Logger, message, path string, t *policy.Training) {
	held := t.HeldOut
	log.Info(message, "path", path, "normal_records", t.Normal, "covers", t.Baseline.Observed.Round(time.Second),
		"held_out_records", held.Records, "false_alarms_in_them", held.ByRule+held.ByDQN)
	if doubts := t.Doubts(); len(doubts) > 0 {
		log.Warn("the model may block normal traffic; learn for longer", "because", strings.Join(doubts, "; "))
	}
}

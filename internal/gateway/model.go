package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/internal/config"
	"icsdqn/policy"
)

// What the data folder holds.
const (
	poolFolder     = "pool"
	checkpointFile = "learned.ckpt"
)

// A loadedModel is bound to the configured devices. It is zero in learn mode.
type loadedModel struct {
	path     string
	model    *policy.Model
	training *policy.Training
}

func loadModel(c *config.Config) (loadedModel, error) {
	if c.Mode == policy.Learn {
		return loadedModel{}, nil
	}
	path := cmp.Or(c.Model, filepath.Join(c.Data, checkpointFile))
	checkpoint, err := checkpoints.LoadWithModel(path)
	if c.Model == "" && errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s mode needs a model, and learn mode has left none in %s; give --model FILE, or run with --mode learn first", c.Mode, c.Data)
	}
	if err != nil {
		return loadedModel{}, err
	}
	model, err := checkpoint.Model.Wired(c.Arm, checkpoint.Arm)
	if err == nil {
		err = checkMotion(c.Motion, c.Mode, model)
	}
	if err == nil {
		model, err = bind(model, c)
	}
	if err != nil {
		return loadedModel{}, fmt.Errorf("%s: %w", path, err)
	}
	return loadedModel{path, model, &checkpoint.Training}, nil
}

// bind refuses a model that would block all of some device's traffic.
func bind(model *policy.Model, c *config.Config) (*policy.Model, error) {
	live := c.DeviceAddresses()
	if len(live) == 1 && len(c.Passive) == 0 {
		return model.Bind(live[0])
	}
	known := model.Profile.Addresses()
	for i, address := range live {
		if !slices.Contains(known, address) {
			return nil, fmt.Errorf("the model does not know the device %s; learn its traffic, or give the address that it was trained at as known_as", c.Modbus.Devices[i].Name)
		}
	}
	return model, nil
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

// adviseEnforcing says what enforcing will cost, before it blocks anything.
func adviseEnforcing(log *slog.Logger, t *policy.Training, rules *policy.Rules) {
	log.Info("enforcing", "false_blocks", t.FalseAlarms())
	if rules == nil || len(rules.AlwaysPass) == 0 {
		log.Warn("there are no always-pass rules, so a shutdown command or an alarming reading that learning never saw will be blocked; does this plant have any? List them under always_pass in the rules")
	}
}

// proposeRules is no reason for learning to fail.
func proposeRules(log *slog.Logger, checkpoint string, model *policy.Model) {
	if path, err := config.SaveProposal(checkpoint, model.Profile); err != nil {
		log.Warn(err.Error())
	} else {
		log.Info("proposed rules", "path", path)
	}
}

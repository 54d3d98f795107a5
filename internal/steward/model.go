package steward

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/internal/config"
	"icsdqn/policy"
)

// Check returns the model that c would start with, which is nil in learn mode.
// It writes nothing, and works beside a running gateway.
func Check(c config.Config) (*policy.Model, error) {
	if c.Mode == policy.Learn {
		return nil, nil
	}
	path := cmp.Or(c.Model, checkpoints.Newest(filepath.Join(c.Data, checkpointFolder)), modelFile(&c))
	if c.Model == "" && digest(path) == "" {
		return nil, errNoModel(&c, c.Mode)
	}
	checkpoint, err := checkpoints.LoadWithModel(path)
	if err != nil {
		return nil, err
	}
	if checkpoint, err = fit(checkpoint, &c); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return checkpoint.Model, nil
}

func errNoModel(c *config.Config, mode policy.Mode) error {
	return fmt.Errorf("%s mode needs a model, and learn mode has left none in %s; give --model FILE, or run with --mode learn first", mode, c.Data)
}

// modelFile is where a new model comes from.
func modelFile(c *config.Config) string { return cmp.Or(c.Model, filepath.Join(c.Data, LearnedFile)) }

// digest is empty for a file that cannot be read.
func digest(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// configured returns the state fitted to its settings. The model file is taken
// in only if it is new, or a restart would undo all that was learned since.
func (s *Steward) configured(st state) (state, error) {
	if st.mode == policy.Learn {
		if err := s.checkCopies(st.settings); err != nil {
			return st, err
		}
		return s.fitted(st)
	}
	path, named := modelFile(st.settings), st.settings.Model != "" && st.settings.Mode != policy.Learn
	source := digest(path)
	if source == "" && !named || source != "" && st.checkpoint != nil && source == st.checkpoint.Lineage.Source {
		return s.fitted(st)
	}
	c, err := checkpoints.LoadWithModel(path)
	if err != nil && !named && st.checkpoint != nil {
		s.damaged(fmt.Errorf("the stored checkpoint stays in use: %w", err))
		return s.fitted(st)
	} else if err != nil {
		return st, err
	}
	st.checkpoint = s.newRoot(c, checkpoints.Imported, path)
	st.checkpoint.Lineage.Source = source
	if st, err = s.fitted(st); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return st, err
}

// fitted returns the state ready to enter, or why the Line cannot take it.
func (s *Steward) fitted(st state) (_ state, err error) {
	switch {
	case st.mode == policy.Learn:
	case st.checkpoint == nil:
		return st, errNoModel(st.settings, st.mode)
	default:
		if st.checkpoint, err = fit(st.checkpoint, st.settings); err != nil {
			return st, err
		}
	}
	return st, s.line.Allows(st.settings, st.mode, st.model())
}

// fit wires a checkpoint to the configured arm, and binds it to the devices.
func fit(c *checkpoints.Checkpoint, settings *config.Config) (_ *checkpoints.Checkpoint, err error) {
	fitted := *c
	if fitted.Model, err = c.Model.Wired(settings.Arm, c.Arm); err != nil {
		return nil, err
	}
	if fitted.Model.Arm != nil {
		fitted.Arm = nil // the Model's is the one that verdicts amend
	}
	if fitted.Model, err = bind(fitted.Model, settings); err != nil {
		return nil, err
	}
	if c.Memory != nil && c.Memory.Baseline != nil && fitted.Model.Profile != c.Model.Profile {
		baseline, err := bind(&policy.Model{Profile: c.Memory.Baseline}, settings)
		if err != nil {
			return nil, err
		}
		fitted.Memory = new(*c.Memory)
		fitted.Memory.Baseline = baseline.Profile
	}
	return &fitted, nil
}

// bind refuses a model that would block all of some device's traffic.
func bind(model *policy.Model, c *config.Config) (*policy.Model, error) {
	if only, ok := c.OnlyDevice(); ok {
		return model.Bind(only)
	}
	known := model.Profile.Addresses()
	for i, address := range c.DeviceAddresses() {
		if !slices.Contains(known, address) {
			return nil, fmt.Errorf("the model does not know the device %s; learn its traffic, or give the address that it was trained at as known_as", c.Modbus.Devices[i].Name)
		}
	}
	return model, nil
}

// newRoot returns c as the start of a line of checkpoints.
func (s *Steward) newRoot(c *checkpoints.Checkpoint, cause checkpoints.Cause, note string) *checkpoints.Checkpoint {
	root := *c
	root.Lineage = checkpoints.Lineage{Time: time.Now().UTC(), Cause: cause, Note: note, Site: s.pool.ID()}
	switch from := c.Lineage; {
	case from.Site == s.pool.ID():
		// An export of this gateway's own, whose verdicts can still be withdrawn.
		l := &root.Lineage
		l.Verdicts, l.Contested, l.Taught, l.Figures = from.Verdicts, from.Contested, from.Taught, from.Figures
		if s.checkpoints.Has(from.Root) {
			l.Root, l.Parent = from.Root, from.Number
		}
	case c.Memory != nil:
		// The verdicts of another site are not here, so they join the baseline.
		root.Memory = new(*c.Memory)
		root.Memory.Baseline = nil
	}
	return &root
}

// childOf returns a copy of c that is yet to be stored.
func childOf(c *checkpoints.Checkpoint, cause checkpoints.Cause, note string) *checkpoints.Checkpoint {
	child := *c
	l := &child.Lineage
	l.Number, l.Parent = 0, cmp.Or(l.Number, l.Parent)
	l.Time, l.Cause, l.Note = time.Now().UTC(), cause, note
	return &child
}

// store gives the state's checkpoint its number, unless it has one.
func (s *Steward) store(st *state) error {
	if st.checkpoint == nil || st.checkpoint.Lineage.Number != 0 {
		return nil
	}
	lineage, err := s.checkpoints.Add(*st.checkpoint)
	if err == nil {
		st.checkpoint = new(*st.checkpoint)
		st.checkpoint.Lineage = lineage
	}
	return err
}

// Checkpoint returns the one in use, or nil before the first. It must not be changed.
func (s *Steward) Checkpoint() *checkpoints.Checkpoint { return s.now.Load().checkpoint }

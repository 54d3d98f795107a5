// Package checkpoints stores what icsdqn has learned in one self-contained,
// versioned and checksummed file.
package checkpoints

import (
	"cmp"
	"encoding"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"icsdqn/agent"
	"icsdqn/classifier"
	"icsdqn/features"
	"icsdqn/internal/input"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/statemonitor"
)

// A Checkpoint is the content of one file.
type Checkpoint struct {
	// Model judges traffic. It is nil in a file that holds only other parts.
	Model    *policy.Model
	Training policy.Training
	// Memory lets the Model go on learning. It may be nil.
	Memory *policy.Memory
	// Pool is the ID of the experience pool that learn mode made this from,
	// and is empty if it was trained otherwise.
	Pool string
	// Arm judges a robot arm's commands, and may be nil.
	Arm *statemonitor.Model
	// Lineage is set in a checkpoint that a Store has numbered.
	Lineage Lineage
	// Schema is set if the checkpoint is for the rows of a table, which either
	// the Model or the Classifier judges.
	Schema     *record.Schema
	Classifier *classifier.Model
}

// A part ties a section of the file to a piece of a Checkpoint.
type part struct {
	name    string
	present func(*Checkpoint) bool
	encode  func(*Checkpoint) ([]byte, error)
	decode  func(*Checkpoint, []byte) error
}

// parts lists every section. Names are stored on disk: never change one.
var parts = []part{
	{
		"profile", hasModel,
		func(c *Checkpoint) ([]byte, error) { return c.Model.Profile.MarshalBinary() },
		func(c *Checkpoint, b []byte) error { return unmarshal[features.Profile](&c.model().Profile, b) },
	}, {
		"network", hasModel,
		func(c *Checkpoint) ([]byte, error) { return c.Model.Network.MarshalBinary() },
		func(c *Checkpoint, b []byte) error { return unmarshal[agent.Network](&c.model().Network, b) },
	}, {
		"threshold", hasModel,
		func(c *Checkpoint) ([]byte, error) { return binary.Append(nil, binary.LittleEndian, c.Model.Threshold) },
		func(c *Checkpoint, b []byte) error {
			_, err := binary.Decode(b, binary.LittleEndian, &c.model().Threshold)
			return err
		},
	}, {
		"training", hasModel,
		func(c *Checkpoint) ([]byte, error) { return json.Marshal(c.Training) },
		func(c *Checkpoint, b []byte) error { return json.Unmarshal(b, &c.Training) },
	}, {
		"memory", func(c *Checkpoint) bool { return c.Memory != nil },
		func(c *Checkpoint) ([]byte, error) { return c.Memory.MarshalBinary() },
		func(c *Checkpoint, b []byte) error { return unmarshal[policy.Memory](&c.Memory, b) },
	}, {
		lineageSection, func(c *Checkpoint) bool { return c.Lineage.Number != 0 },
		func(c *Checkpoint) ([]byte, error) { return json.Marshal(c.Lineage) },
		func(c *Checkpoint, b []byte) error { return json.Unmarshal(b, &c.Lineage) },
	}, {
		"pool", func(c *Checkpoint) bool { return c.Pool != "" },
		func(c *Checkpoint) ([]byte, error) { return []byte(c.Pool), nil },
		func(c *Checkpoint, b []byte) error { c.Pool = string(b); return nil },
	}, {
		"arm", func(c *Checkpoint) bool { return c.monitor() != nil },
		func(c *Checkpoint) ([]byte, error) { return c.monitor().MarshalBinary() },
		func(c *Checkpoint, b []byte) error { return unmarshal[statemonitor.Model](&c.Arm, b) },
	}, {
		"layout", func(c *Checkpoint) bool { return hasModel(c) && c.Model.Bus != nil },
		func(c *Checkpoint) ([]byte, error) { return c.Model.Bus.MarshalBinary() },
		func(c *Checkpoint, b []byte) error { return unmarshal[policy.Bus](&c.model().Bus, b) },
	}, {
		"wiring", isWired,
		func(c *Checkpoint) ([]byte, error) { return json.Marshal(c.Model.Arm.Wiring) },
		decodeWiring,
	}, {
		"schema", func(c *Checkpoint) bool { return c.Schema != nil },
		func(c *Checkpoint) ([]byte, error) { return json.Marshal(c.Schema) },
		func(c *Checkpoint, b []byte) error { return json.Unmarshal(b, &c.Schema) },
	}, {
		"classifier", func(c *Checkpoint) bool { return c.Classifier != nil },
		func(c *Checkpoint) ([]byte, error) { return c.Classifier.MarshalBinary() },
		func(c *Checkpoint, b []byte) error { return unmarshal[classifier.Model](&c.Classifier, b) },
	},
}

func hasModel(c *Checkpoint) bool { return c.Model != nil }

func isWired(c *Checkpoint) bool { return hasModel(c) && c.Model.Arm != nil }

// monitor returns Arm, or else the one that the Model was trained with.
func (c *Checkpoint) monitor() *statemonitor.Model {
	if c.Arm == nil && isWired(c) {
		return c.Model.Arm.Monitor
	}
	return c.Arm
}

// decodeWiring follows the sections of the monitor and the layout.
func decodeWiring(c *Checkpoint, b []byte) (err error) {
	var wiring policy.Wiring
	if err := json.Unmarshal(b, &wiring); err != nil || c.Arm == nil {
		return cmp.Or(err, errDamaged)
	}
	c.model().Arm, err = policy.NewArm(wiring, c.model().Bus, c.Arm)
	return err
}

// model returns c.Model, making it for the first section that fills it.
func (c *Checkpoint) model() *policy.Model {
	if c.Model == nil {
		c.Model = new(policy.Model)
	}
	return c.Model
}

// unmarshal sets *dst to a new T read from b.
func unmarshal[T any, P interface {
	*T
	encoding.BinaryUnmarshaler
}](dst *P, b []byte) error {
	*dst = new(T)
	return (*dst).UnmarshalBinary(b)
}

func (c *Checkpoint) sections() ([]section, error) {
	var sections []section
	for _, p := range parts {
		if !p.present(c) {
			continue
		}
		data, err := p.encode(c)
		if err != nil {
			return nil, fmt.Errorf("encoding the %s: %w", p.name, err)
		}
		sections = append(sections, section{p.name, data})
	}
	return sections, nil
}

func fromSections(sections []section) (*Checkpoint, error) {
	c := new(Checkpoint)
	found := make([]bool, len(parts))
	for _, s := range sections {
		i := slices.IndexFunc(parts, func(p part) bool { return p.name == s.name })
		if i < 0 {
			// Skipping it would silently drop a protection.
			return nil, needsNewer(fmt.Sprintf("has a section %q", s.name))
		}
		if input.Hollow(s.data) {
			return nil, errDamaged
		}
		if err := parts[i].decode(c, s.data); err != nil {
			return nil, fmt.Errorf("the checkpoint's %s cannot be used: %w; train a new one", s.name, err)
		}
		found[i] = true
	}
	for i, p := range parts {
		if p.present(c) != found[i] {
			return nil, errDamaged
		}
	}
	if c.Model != nil && (math.IsNaN(float64(c.Model.Threshold)) || c.Model.Check() != nil) {
		return nil, errDamaged
	}
	if c.Schema != nil && len(c.Schema.Columns) == 0 || c.Classifier != nil && (c.Schema == nil || c.Classifier.Check(c.Schema) != nil) {
		return nil, errDamaged
	}
	return c, nil
}

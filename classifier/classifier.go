// Package classifier trains a network as a plain classifier of a table's rows,
// as the ARN and MHA-SConv papers do. A row is judged alone, so the order of
// the rows can tell it nothing.
package classifier

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"icsdqn/agent"
	"icsdqn/policy"
	"icsdqn/record"
)

// Normal is the name of class 0.
const Normal = "Normal"

// A Model classifies rows. It does not change once made.
type Model struct {
	Classes      []string
	Preprocessor *Preprocessor
	Network      *agent.Network
}

// A Judge applies a Model. Each goroutine needs its own.
type Judge struct {
	classes []string
	encoder *encoder
	scorer  *agent.Scorer
	input   []float32
}

// NewJudge returns a Judge by m.
func (m *Model) NewJudge() *Judge {
	return &Judge{m.Classes, m.Preprocessor.newEncoder(), m.Network.NewScorer(), make([]float32, m.Network.Inputs())}
}

// Judge returns the verdict on a row of the table that was trained on.
func (j *Judge) Judge(r *record.Record) policy.Verdict {
	j.encoder.encode(j.input, r.Values)
	class, score := decide(j.scorer.Classify(j.input))
	if class == 0 {
		return policy.Verdict{Score: score}
	}
	return policy.Verdict{Alert: true, Source: policy.DQN, Score: score, Class: &j.classes[class]}
}

// decide asks first whether a row is more likely an attack than not, and only
// then which. The score runs from -1 to 1, as a Q-network's does.
func decide(odds []float32) (class int, score float32) {
	if score = 1 - 2*odds[0]; score > 0 {
		class = 1 + slices.Index(odds[1:], slices.Max(odds[1:]))
	}
	return class, score
}

type storedModel struct {
	Version      int
	Classes      []string
	Preprocessor Preprocessor
	Network      []byte
}

const formatVersion = 1

// MarshalBinary encodes the model for a checkpoint, as JSON.
func (m *Model) MarshalBinary() ([]byte, error) {
	network, err := m.Network.MarshalBinary()
	if err != nil {
		return nil, err
	}
	return json.Marshal(storedModel{formatVersion, m.Classes, *m.Preprocessor, network})
}

// UnmarshalBinary decodes a model.
func (m *Model) UnmarshalBinary(data []byte) error {
	var stored storedModel
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	if stored.Version != formatVersion {
		return fmt.Errorf("it has format %d and this program reads format %d", stored.Version, formatVersion)
	}
	*m = Model{stored.Classes, &stored.Preprocessor, new(agent.Network)}
	return m.Network.UnmarshalBinary(stored.Network)
}

// Check reports whether the parts of a stored model fit together, and fit the
// table that it is to read.
func (m *Model) Check(schema *record.Schema) error {
	p, knots := m.Preprocessor, 0
	for _, in := range p.Inputs {
		if knots += in.knots(); in.Column < 0 || in.Column >= len(schema.Columns) || in.knots() == 0 {
			return errors.New("an input is malformed")
		}
	}
	if n := m.Network; len(p.Inputs) != n.Inputs() || knots != n.Knots() || len(m.Classes) != n.Outputs() || len(p.Donors)%n.Inputs() != 0 {
		return errors.New("the network does not fit the inputs and classes")
	}
	return nil
}

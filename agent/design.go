package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Kind is a family of networks.
type Kind uint32

// Kind numbers are stored on disk: add to the end.
const (
	MLP      Kind = iota // the dense layers of the ICSDQN paper
	ARN                  // the associative recurrent network
	GRU                  // the gated recurrent unit
	MHASConv             // stacked convolutions, then multi-head attention
)

var kindNames = []string{MLP: "mlp", ARN: "arn", GRU: "gru", MHASConv: "mha-sconv"}

func (k Kind) String() string { return kindNames[k] }

// MarshalText implements encoding.TextMarshaler.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Kind) UnmarshalText(name []byte) error {
	i := slices.Index(kindNames, strings.ReplaceAll(strings.ToLower(string(name)), "_", "-"))
	if i < 0 {
		return fmt.Errorf("%.40q is not a network; choose from %s", name, strings.Join(kindNames, ", "))
	}
	*k = Kind(i)
	return nil
}

// Window is how many states, oldest first, make one input of a Q-network.
func (k Kind) Window() int {
	if k == MLP {
		return 1
	}
	return 8
}

// A Design is a Kind and its sizes. A size of 0 stands for the usual one.
type Design struct {
	Kind Kind `json:"kind"`
	// Units is the size of a recurrent cell, or the filters of a convolution.
	Units uint32 `json:"units,omitempty"`
	// The rest are MHASConv's: its convolutions, their width, and its heads.
	Layers uint32 `json:"layers,omitempty"`
	Kernel uint32 `json:"kernel,omitempty"`
	Heads  uint32 `json:"heads,omitempty"`
}

// filled returns d with the usual sizes, and without those that it does not have.
func (d Design) filled() Design {
	switch d.Kind {
	case ARN, GRU:
		return Design{Kind: d.Kind, Units: cmp.Or(d.Units, 100)}
	case MHASConv:
		return Design{d.Kind, cmp.Or(d.Units, 32), cmp.Or(d.Layers, 2), cmp.Or(d.Kernel, 3), cmp.Or(d.Heads, 4)}
	}
	return Design{Kind: d.Kind}
}

// String returns text such as "arn, 100 units".
func (d Design) String() string {
	switch d = d.filled(); d.Kind {
	case MLP:
		return d.Kind.String()
	case MHASConv:
		return fmt.Sprintf("%s, %d x %d filters of width %d, %d heads", d.Kind, d.Layers, d.Units, d.Kernel, d.Heads)
	}
	return fmt.Sprintf("%s, %d units", d.Kind, d.Units)
}

// Limits on a network.
const (
	MaxInputs  = 1 << 16 // values in one input
	MaxClasses = 100
	MaxColumns = 1000    // of a classifier
	maxKnots   = 1 << 17 // of all its columns: float32 still tells 128 places between two
)

// A shape fixes a network but for its weights. It is stored as it stands here.
type shape struct {
	Design
	Inputs, Outputs uint32
	// Knots is the size of a classifier's embedding, and 0 in a Q-network.
	Knots uint32
}

func (s shape) validate() error {
	switch {
	case int(s.Kind) >= len(kindNames):
		return fmt.Errorf("the network is of kind %d; try a newer icsdqn", uint32(s.Kind))
	case s.Inputs < 1 || s.Inputs > MaxInputs:
		return fmt.Errorf("the network claims %d inputs, outside 1 to %d", s.Inputs, MaxInputs)
	case s.Design != s.filled() || s.Units > 1024 || s.Layers > 8 || s.Kernel > 15 || s.Heads > 0 && s.Units%s.Heads != 0:
		return fmt.Errorf("%s: the limits are 1024 units, 8 layers and a width of 15, and heads must share the units evenly", s.Design)
	case s.Knots == 0 && (s.Outputs != actions || int(s.Inputs)%s.Kind.Window() != 0):
		return fmt.Errorf("%d inputs and %d outputs do not suit a Q-network over %d states", s.Inputs, s.Outputs, s.Kind.Window())
	case s.Knots > 0 && (s.Outputs < 2 || s.Outputs > MaxClasses || s.Inputs > MaxColumns || s.Knots < 2 || s.Knots > maxKnots):
		return fmt.Errorf("a classifier takes up to %d columns with %d knots in all, and 2 to %d classes; this has %d, %d and %d",
			MaxColumns, maxKnots, MaxClasses, s.Inputs, s.Knots, s.Outputs)
	}
	return nil
}

var (
	// widths are the hidden layers of an MLP.
	widths = []int{64, 128, 64, 32, 16}
	// headWidths are those after the other kinds, whose papers do not give
	// them. ARN is linear but for one gate, and could learn little without.
	headWidths = []int{64, 32}
)

const (
	// embeddingWidth is how many values stand for one column of a table.
	embeddingWidth = 8
	// columnGroups is the steps in which a recurrent cell reads a row.
	columnGroups = 3
	// leastSteps is where pooling stops, so that attention has a choice.
	leastSteps = 4
)

// stages returns the network's stages, not yet bound to weights.
func (s shape) stages() (stages []stage) {
	steps, units := s.Kind.Window(), int(s.Units)
	width := int(s.Inputs) / steps
	if columns := int(s.Inputs); s.Knots > 0 {
		if steps = min(columns, columnGroups); s.Kind == MHASConv {
			steps = columns
		}
		width = (columns + steps - 1) / steps * embeddingWidth
		stages = append(stages, newEmbedding(columns, int(s.Knots), steps*width))
	}

	hidden := headWidths
	switch s.Kind {
	case MLP:
		hidden, width = widths, steps*width
	case ARN:
		stages, width = append(stages, newARN(steps, width, units)), units
	case GRU:
		stages, width = append(stages, newGRU(steps, width, units)), units
	case MHASConv:
		for range s.Layers {
			stages, width = append(stages, newConvolution(steps, width, units, int(s.Kernel))), units
			if half := (steps + 1) / 2; half >= leastSteps {
				stages, steps = append(stages, &pooling{steps: steps, width: width}), half
			}
		}
		stages, width = append(stages, newAttention(steps, width, int(s.Heads))), steps*width
	}
	for _, outputs := range hidden {
		stages, width = append(stages, newDense(width, outputs, true)), outputs
	}
	return append(stages, newDense(width, int(s.Outputs), false))
}

package classifier

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"icsdqn/agent"
	"icsdqn/record"
)

// A Preprocessor turns a row into a network's input, by what the training rows
// showed: words are encoded, numbers scaled from 0 to 1, and gaps filled from
// the nearest of the Donors.
type Preprocessor struct {
	Inputs []Input
	// Donors is a sample of the scaled training rows, with absent for a gap.
	Donors []float32
}

// An Input is one column that varied in training.
type Input struct {
	Column int
	// Codes is set for words: the codes that were common enough to learn.
	Codes []float64 `json:",omitempty"`
	Text  bool      `json:",omitempty"`
	// Min and Max scale a number. Knots are quantiles of the result. The network
	// learns a vector for each, so that a long tail cannot crowd out the rest.
	Min, Max float64
	Knots    []float64 `json:",omitempty"`
}

const (
	// A number has a knot for each rowsPerKnot rows, within these bounds.
	rowsPerKnot, leastKnots, mostKnots = 200, 8, 256
	knotsInAll                         = 1 << 16
	// A word must come this often to have a vector of its own. The rarer ones
	// share one, which thereby is trained for words that are new.
	leastWords = 3
	// donors bounds the cost of filling a row's gaps, however long the table.
	donors, neighbours = 1024, 5
	absent             = -1
)

func finite(v float64) bool { return v-v == 0 }

// fitPreprocessor takes the training rows.
func fitPreprocessor(schema *record.Schema, rows [][]float64, random *rand.Rand) (*Preprocessor, error) {
	p := new(Preprocessor)
	var values []float64
	for column, c := range schema.Columns {
		values = values[:0]
		for _, row := range rows {
			if finite(row[column]) {
				values = append(values, row[column])
			}
		}
		if slices.Sort(values); len(values) == 0 || values[0] == values[len(values)-1] {
			continue
		}
		in := Input{Column: column, Text: c.Text, Min: values[0], Max: values[len(values)-1]}
		if c.Text {
			for i, code := range values[min(leastWords-1, len(values)):] {
				if values[i] == code {
					in.Codes = append(in.Codes, code)
				}
			}
			in.Codes = slices.Clone(slices.Compact(in.Codes))
		} else {
			knots := min(max(len(values)/rowsPerKnot, leastKnots), mostKnots, knotsInAll/len(schema.Columns))
			for i := range knots {
				in.Knots = append(in.Knots, in.scale(values[i*(len(values)-1)/(knots-1)]))
			}
			in.Knots = slices.Compact(in.Knots)
		}
		p.Inputs = append(p.Inputs, in)
	}
	if len(p.Inputs) == 0 {
		return nil, errors.New("no column varies over the training rows; give more rows")
	}
	for _, row := range random.Perm(len(rows))[:min(len(rows), donors)] {
		for _, in := range p.Inputs {
			p.Donors = append(p.Donors, float32(in.scale(rows[row][in.Column])))
		}
	}
	return p, nil
}

// scale returns a number from 0 to 1, or a word's index from 1, or 0 for a rare one.
func (in *Input) scale(v float64) float64 {
	switch {
	case in.Text:
		if i, found := slices.BinarySearch(in.Codes, v); found {
			return float64(i + 1)
		}
		return 0
	case !finite(v):
		return absent
	}
	// Halves cannot overflow.
	return min(max((v/2-in.Min/2)/max(in.Max/2-in.Min/2, math.SmallestNonzeroFloat64), 0), 1)
}

func (in *Input) knots() int {
	if in.Text {
		return len(in.Codes) + 1
	}
	return len(in.Knots)
}

// place returns where a scaled value lies among the input's knots.
func (in *Input) place(v float64) float64 {
	if in.Text {
		return v
	}
	i, found := slices.BinarySearch(in.Knots, v)
	if found || i == 0 || i == len(in.Knots) {
		return float64(min(i, len(in.Knots)-1))
	}
	return float64(i) - (in.Knots[i]-v)/(in.Knots[i]-in.Knots[i-1])
}

func (p *Preprocessor) columns() (columns []agent.Column) {
	for _, in := range p.Inputs {
		columns = append(columns, agent.Column{Knots: in.knots(), Ordered: !in.Text})
	}
	return columns
}

// An encoder applies a Preprocessor. It holds scratch space.
type encoder struct {
	*Preprocessor
	scaled    []float64
	distances []float32
}

func (p *Preprocessor) newEncoder() *encoder {
	return &encoder{p, make([]float64, len(p.Inputs)), make([]float32, len(p.Donors)/len(p.Inputs))}
}

// encode sets the network's input for a row.
func (e *encoder) encode(input []float32, row []float64) {
	for i := range e.Inputs {
		e.scaled[i] = e.Inputs[i].scale(row[e.Inputs[i].Column])
	}
	if slices.Contains(e.scaled, absent) {
		e.impute()
	}
	first := 0
	for i := range e.Inputs {
		input[i] = float32(float64(first) + e.Inputs[i].place(e.scaled[i]))
		first += e.Inputs[i].knots()
	}
}

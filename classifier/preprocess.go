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
	// Donors is a sample of the training rows, as Input.admit leaves them.
	Donors []float64
}

// An Input is one column that varied in training.
type Input struct {
	Column int
	// Codes is set for words: the codes that were common enough to learn.
	Codes []float64 `json:",omitempty"`
	Text  bool      `json:",omitempty"`
	// Knots are quantiles of a number, from its minimum to its maximum. The
	// network learns a vector for each, so that a long tail cannot crowd out the
	// rest. They are unscaled: beside 1e38, scaling rounds all else to one value.
	Knots []float64 `json:",omitempty"`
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
	// A number is held within ±largest, so that no sum overflows.
	largest, absent = 1e300, -math.MaxFloat64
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
				values = append(values, min(max(row[column], -largest), largest))
			}
		}
		if slices.Sort(values); len(values) == 0 || values[0] == values[len(values)-1] {
			continue
		}
		in := Input{Column: column, Text: c.Text}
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
				in.Knots = append(in.Knots, values[i*(len(values)-1)/(knots-1)])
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
			p.Donors = append(p.Donors, in.admit(rows[row][in.Column]))
		}
	}
	return p, nil
}

// admit returns a number held within its range, or absent; or a word's index
// from 1, or 0 for a rare one.
func (in *Input) admit(v float64) float64 {
	switch {
	case in.Text:
		if i, found := slices.BinarySearch(in.Codes, v); found {
			return float64(i + 1)
		}
		return 0
	case !finite(v):
		return absent
	}
	return min(max(v, in.Knots[0]), in.Knots[len(in.Knots)-1])
}

// scale is min-max scaling, of an admitted number. It returns NaN for absent.
func (in *Input) scale(v float64) float32 {
	switch {
	case v == absent:
		return float32(math.NaN())
	case in.Text:
		return float32(v)
	}
	return float32((v - in.Knots[0]) / (in.Knots[len(in.Knots)-1] - in.Knots[0]))
}

func (in *Input) knots() int {
	if in.Text {
		return len(in.Codes) + 1
	}
	return len(in.Knots)
}

// place returns where an admitted value lies among the input's knots.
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
	values                          []float64 // the row, admitted
	scaled, scaledDonors, distances []float32
}

func (p *Preprocessor) newEncoder() *encoder {
	width := len(p.Inputs)
	e := &encoder{Preprocessor: p, values: make([]float64, width), scaled: make([]float32, width), distances: make([]float32, len(p.Donors)/width)}
	for i, v := range p.Donors {
		e.scaledDonors = append(e.scaledDonors, p.Inputs[i%width].scale(v))
	}
	return e
}

// encode sets the network's input for a row.
func (e *encoder) encode(input []float32, row []float64) {
	for i := range e.Inputs {
		e.values[i] = e.Inputs[i].admit(row[e.Inputs[i].Column])
	}
	if slices.Contains(e.values, absent) {
		e.impute()
	}
	first := 0
	for i := range e.Inputs {
		input[i] = float32(float64(first) + e.Inputs[i].place(e.values[i]))
		first += e.Inputs[i].knots()
	}
}

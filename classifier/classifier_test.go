package classifier

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"icsdqn/agent"
	"icsdqn/internal/testenv"
	"icsdqn/record"
)

var nan = math.NaN()

func fit(t rapid.TB, schema *record.Schema, rows [][]float64) *encoder {
	p, err := fitPreprocessor(schema, rows, rand.New(rand.NewPCG(1, 1)))
	if err != nil {
		t.Fatal(err)
	}
	return p.newEncoder()
}

func TestScalingEncodingAndImputation(t *testing.T) {
	schema := &record.Schema{Columns: []record.Column{{}, {}, {Text: true}, {}}}
	var rows [][]float64
	for i := range 101 {
		rows = append(rows, []float64{float64(100 + i), float64(i * i), float64(i / 50), 7})
	}
	rows[20][1], rows[60][1] = nan, math.Inf(1)
	e := fit(t, schema, rows)
	for _, c := range []struct{ row, want []float64 }{
		{[]float64{125, 2500, 1, 7}, []float64{0.25, 0.25, 2}},
		// Beyond the training range; and words seen once, or never.
		{[]float64{-5, 1e300, 2, 9}, []float64{0, 1, 0}},
		{[]float64{200, 0, 99, 7}, []float64{1, 0, 0}},
		// The nearest five that have the value: row 20 has none.
		{[]float64{120.4, nan, 0, 7}, []float64{0.204, (18*18 + 19*19 + 21*21 + 22*22 + 23*23) / 5e4, 1}},
	} {
		e.encode(make([]float32, 3), c.row)
		for i, want := range c.want {
			if got := e.Inputs[i].scale(e.values[i]); !(math.Abs(float64(got)-want) < 1e-6) {
				t.Errorf("value %d of %v became %v, want %v", i, c.row, got, want)
			}
		}
	}
}

func TestHugeOutliersLeaveTheRestApart(t *testing.T) {
	rows := [][]float64{{-3e38}, {3e38}}
	for i := range 100 {
		rows = append(rows, []float64{float64(i)})
	}
	e, places := fit(t, &record.Schema{Columns: make([]record.Column, 1)}, rows), make([]float32, 2)
	e.encode(places[:1], []float64{20})
	if e.encode(places[1:], []float64{80}); places[1]-places[0] < 3 {
		t.Errorf("20 and 80 lie at the knots %v", places)
	}
}

func TestAnyRowLiesAmongItsOwnKnots(t *testing.T) {
	value := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{nan, math.Inf(1), 0, 1, math.MaxFloat64, -math.MaxFloat64, 5e-324}))
	row := rapid.SliceOfN(value, 3, 3)
	rapid.Check(t, func(t *rapid.T) {
		rows := append(rapid.SliceOf(row).Draw(t, "rows"), []float64{0, nan, nan}, []float64{1, nan, nan})
		e := fit(t, &record.Schema{Columns: make([]record.Column, 3)}, rows)
		input, first := make([]float32, len(e.Inputs)), 0
		e.encode(input, row.Draw(t, "row"))
		for i, c := range e.columns() {
			if !(input[i] >= float32(first) && input[i] <= float32(first+c.Knots-1)) {
				t.Fatalf("input %d is %v, and its %d knots start at %d", i, input[i], c.Knots, first)
			}
			first += c.Knots
		}
	})
}

// flows has a long-tailed size, which with the protocol tells three classes apart.
func flows(n int, seed uint64) Examples {
	random := rand.New(rand.NewPCG(seed, 0))
	e := Examples{Schema: &record.Schema{Columns: []record.Column{{}, {Text: true}, {}}}}
	for range n {
		size, protocol, class := math.Exp(20*random.Float64()), random.IntN(2), ""
		if size < 1000 {
			class = []string{"Scan", "Flood"}[protocol]
		}
		e.Rows, e.Classes = append(e.Rows, []float64{size, float64(protocol), random.Float64()}), append(e.Classes, class)
	}
	return e
}

func TestAStoredModelClassifiesUnseenRows(t *testing.T) {
	testenv.Long(t)
	taught := flows(3000, 1)
	trained, err := Train(t.Context(), taught, Settings{Kind: agent.ARN, Seed: 1}, nil)
	if err != nil {
		t.Fatal(err)
	}
	stored, err := trained.Model.MarshalBinary()
	var m Model
	if err != nil || m.UnmarshalBinary(stored) != nil || m.Check(taught.Schema) != nil {
		t.Fatal("the model does not survive storage", err)
	}
	unseen, judge, right := flows(500, 2), m.NewJudge(), 0
	for i, row := range unseen.Rows {
		if v := judge.Judge(&record.Record{Values: row}); v.Alert && *v.Class == unseen.Classes[i] || !v.Alert && unseen.Classes[i] == "" {
			right++
		}
	}
	if right < 480 {
		t.Errorf("%d of 500 right", right)
	}
	if m.Check(&record.Schema{Columns: make([]record.Column, 2)}) == nil {
		t.Error("the model fits a table that lacks one of its columns")
	}
	if m.Classes = m.Classes[1:]; m.Check(taught.Schema) == nil {
		t.Error("the model fits with a class missing")
	}
}

func TestAnAttackIsFlaggedEvenIfItsClassIsInDoubt(t *testing.T) {
	if class, score := decide([]float32{0.375, 0.3, 0.325}); class != 2 || score != 0.25 {
		t.Errorf("class %d, score %v", class, score)
	}
}

// FuzzPreprocessor demands that a stored model which is accepted can judge.
func FuzzPreprocessor(f *testing.F) {
	taught := flows(40, 1)
	trained, err := Train(f.Context(), taught, Settings{Seed: 1}, nil)
	if err != nil {
		f.Fatal(err)
	}
	model := *trained.Model
	model.Preprocessor.Donors = model.Preprocessor.Donors[:2*len(model.Preprocessor.Inputs)]
	seed, _ := json.Marshal(model.Preprocessor) // it holds only numbers
	testenv.AddMutants(f, seed)
	f.Fuzz(func(t *testing.T, stored []byte) {
		m := Model{model.Classes, new(Preprocessor), model.Network}
		if json.Unmarshal(stored, m.Preprocessor) != nil || m.Check(taught.Schema) != nil {
			return
		}
		judge := m.NewJudge()
		for _, row := range [][]float64{{5, 1, 0.5}, {nan, 0, nan}, {1e300, 7, -1}} {
			if v := judge.Judge(&record.Record{Values: row}); v.Alert != (v.Class != nil) {
				t.Errorf("%v gave %+v", row, v)
			}
		}
	})
}

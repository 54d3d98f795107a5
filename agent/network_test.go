package agent

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const headerSize = 40

func someNetwork(inputs int) *Network {
	return randomNetwork(qShape(Design{}, inputs), rand.New(rand.NewPCG(1, 1)))
}

func marshal(tb testing.TB, n *Network) []byte {
	tb.Helper()
	data, err := n.MarshalBinary()
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func TestScoreIsTheSameAloneInABatchAndAfterStorage(t *testing.T) {
	onEachPath(t, func(t *testing.T) {
		n, e := someNetwork(77), exclusiveOr(50, 77, 1)
		var stored Network
		if err := stored.UnmarshalBinary(marshal(t, n)); err != nil {
			t.Fatal(err)
		}
		scores := make([]float32, len(e.Attack))
		stored.NewScorer().ScoreAll(scores, e.States)
		for row, got := range scores {
			if want := n.NewScorer().Score(e.state(row)); math.Float32bits(got) != math.Float32bits(want) || want == 0 {
				t.Fatalf("state %d scores %v, and alone %v", row, got, want)
			}
		}
	})
}

func TestScoringAllocatesNothing(t *testing.T) {
	onEachPath(t, func(t *testing.T) {
		scorer, e, scores := someNetwork(77).NewScorer(), exclusiveOr(9, 77, 1), make([]float32, 9)
		if n := testing.AllocsPerRun(10, func() {
			scorer.Score(e.state(0))
			scorer.ScoreAll(scores, e.States)
		}); n != 0 {
			t.Errorf("%v allocations", n)
		}
	})
}

// Checkpoints depend on this layout for ever.
func TestFormatOneIsLayersOfWeightsThenBias(t *testing.T) {
	// The version; kind, units, layers, kernel and heads; inputs, outputs and knots; Adam's steps.
	data, _ := binary.Append(nil, binary.LittleEndian, []uint32{1, 0, 0, 0, 0, 0, 3, 2, 0, 0})
	inputs := 3
	for _, outputs := range []int{64, 128, 64, 32, 16, 2} {
		layer := make([]float32, (inputs+1)*outputs)
		layer[1*outputs+1] = 2         // from unit 1 to unit 1
		layer[inputs*outputs+1] = 0.25 // the bias of unit 1
		data, _ = binary.Append(data, binary.LittleEndian, layer)
		inputs = outputs
	}
	data = append(data, make([]byte, 2*(len(data)-headerSize))...) // Adam's moments
	var n Network
	if err := n.UnmarshalBinary(data); err != nil {
		t.Fatal(err)
	}
	if got, want := n.NewScorer().Score([]float32{5, 1, 7}), float32(64+63*0.25)/2; got != want {
		t.Errorf("score %v, want %v", got, want)
	}
}

func TestUnmarshalRefusesDamageAndKeepsTheOldNetwork(t *testing.T) {
	n := someNetwork(5)
	good := marshal(t, n)
	with := func(offset int, v uint32) []byte {
		data := slices.Clone(good)
		binary.LittleEndian.PutUint32(data[offset:], v)
		return data
	}
	for _, c := range []struct {
		want string
		data []byte
	}{
		{"cut short", nil},
		{"of kind 9", with(4, 9)},
		{"the limits are", with(8, 5)},
		{"do not suit a Q-network", with(28, 3)},
		{"a classifier takes", with(32, 1)},
		{"format 2", with(0, 2)},
		{"claims 0 inputs", with(24, 0)},
		{"claims 4294967295 inputs", with(24, math.MaxUint32)},
		{"6 inputs need", with(24, 6)},
		{"5 inputs need", good[:len(good)-1]},
		{"5 inputs need", slices.Concat(good, []byte{0})},
		{"not a finite", with(headerSize, math.Float32bits(float32(math.NaN())))},
		{"not a finite", with(len(good)-4, math.Float32bits(float32(math.Inf(-1))))},
	} {
		if err := n.UnmarshalBinary(c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if !bytes.Equal(marshal(t, n), good) {
		t.Error("the network changed")
	}
}

func FuzzUnmarshalBinary(f *testing.F) {
	f.Add(marshal(f, someNetwork(1)))
	for _, d := range smallDesigns {
		f.Add(marshal(f, newNetwork(qShape(d, 8))))
		f.Add(marshal(f, newNetwork(shape{d.filled(), 5, 3, 9})))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var n Network
		if n.UnmarshalBinary(data) != nil {
			return
		}
		n.NewScorer().Score(make([]float32, n.Inputs()))
		if !bytes.Equal(marshal(t, &n), data) {
			t.Error("it does not encode to the same bytes")
		}
	})
}

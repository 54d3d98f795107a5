package steward

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"icsdqn/features"
	"icsdqn/internal/control"
	"icsdqn/record"
)

// A process image has NaN for each output that has no effect.
func TestMessageWithNaNCanBeSent(t *testing.T) {
	m := control.Message{Record: record.Record{Values: []float64{math.NaN(), 1}}}
	describe(&m, features.BlockID{}, nil)
	if text, err := json.Marshal(m); !strings.Contains(string(text), `"values":[null,1]`) {
		t.Errorf("it became %s, %v", text, err)
	}
}

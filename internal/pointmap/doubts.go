package pointmap

import (
	"fmt"

	"icsdqn/features"
	"icsdqn/record"
)

const (
	// floatEvidence is how many changes make an inferred float credible.
	floatEvidence = 30
	maxDoubts     = 5
)

// Doubts lists where normal traffic contradicts the map that its profile was
// learned with. No file shows that it counts from 1, or has the wrong word
// order; the floats and the values in the traffic do.
func Doubts(mapped *features.Profile, windows []record.Window) ([]string, error) {
	layout, err := features.Survey(windows, features.DefaultOptions())
	if err != nil {
		return nil, err
	}
	type word struct {
		features.BlockID
		address uint32
	}
	floats := map[word]features.Encoding{}
	for _, b := range layout.Learn(windows).Blocks {
		for _, p := range b.Points {
			if p.Type == features.Float32 && p.Changes >= floatEvidence {
				floats[word{b.BlockID, p.Address}], floats[word{b.BlockID, p.Address + 1}] = p.Encoding, p.Encoding
			}
		}
	}

	var doubts []string
	doubted := map[*features.Declaration]bool{}
	for _, b := range mapped.Blocks {
		for i := range b.Points {
			p := &b.Points[i]
			if p.Declared == nil || p.Samples == 0 || doubted[p.Declared] {
				continue
			}
			if doubt := doubt(p, floats[word{b.BlockID, p.Address}]); doubt != "" {
				doubted[p.Declared] = true
				doubts = append(doubts, fmt.Sprintf("%s %s: %s", b.Table, p.Title(), doubt))
			}
		}
	}
	if more := len(doubts) - maxDoubts; more > 0 {
		doubts = append(doubts[:maxDoubts], fmt.Sprintf("the traffic contradicts %d more of its points", more))
	}
	return doubts, nil
}

// doubt compares a declared point with its own values, and with the float
// that the traffic suggests at its address, if any.
func doubt(p *features.Point, inferred features.Encoding) string {
	if inferred.Type == features.Float32 {
		switch {
		case inferred.Address != p.Address:
			return fmt.Sprintf("the traffic suggests a float32 that starts at %d; addresses count from 0, as on the wire", inferred.Address)
		case p.Type != features.Float32:
			return "the traffic suggests a float32; check the type"
		case inferred.Swapped != p.Swapped:
			return "the traffic suggests the other word order; check word_order"
		}
	}
	for _, v := range []float64{p.Min, p.Max} {
		if v < p.Low || v > p.High {
			return fmt.Sprintf("normal traffic has %s, %s, and will be flagged; check the limit, scale, type and address", p.Format(v), p.Expected(v))
		}
	}
	return ""
}

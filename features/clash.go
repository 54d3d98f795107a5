package features

import (
	"slices"

	"icsdqn/record"
)

// A Clash is two settings that are each common and yet rarely go together,
// such as a pump on with its valve shut.
type Clash struct {
	A, B           int // indexes into the block's Points
	ValueA, ValueB float64
	Rarity         float32
}

const (
	// Clashes are sought among this many switches of a block, each with at
	// most this many positions.
	maxSwitches  = 24
	maxPositions = 4
	// clashRatio is how many times rarer than by chance a clash is.
	clashRatio = 3
)

// A switchboard counts the positions that a block's switches were in together.
type switchboard struct {
	block    *Block
	switches []int // indexes into block.Points
	now      []int // each switch's position, or -1 before its first write
	together [maxSwitches][maxSwitches][maxPositions][maxPositions]float64
}

func findClashes(profile *Profile, windows []record.Window) {
	boards := map[BlockID]*switchboard{}
	for i := range profile.Blocks {
		if b := &profile.Blocks[i]; b.Written {
			if switches := b.switches(); len(switches) > 1 {
				boards[b.BlockID] = newSwitchboard(b, switches)
			}
		}
	}
	if len(boards) == 0 {
		return
	}
	for r := range normal(windows) {
		if board := boards[blockOf(r)]; board != nil && hasValues(r) {
			board.add(r)
		}
	}
	for _, board := range boards {
		board.conclude()
	}
}

func (b *Block) switches() []int {
	var switches []int
	for i, p := range b.Points {
		if p.Kind == Enum && p.Habits != nil && len(switches) < maxSwitches {
			if n := len(p.Habits.Values); n > 0 && n <= maxPositions {
				switches = append(switches, i)
			}
		}
	}
	return switches
}

func newSwitchboard(b *Block, switches []int) *switchboard {
	return &switchboard{block: b, switches: switches, now: slices.Repeat([]int{-1}, len(switches))}
}

func (s *switchboard) add(r *record.Record) {
	from, to := s.block.touched(r.Span())
	for i, index := range s.switches {
		if p := &s.block.Points[index]; index >= from && index < to {
			s.now[i] = slices.Index(p.Habits.Values, p.read(r.Span(), r.Values, 0))
		}
	}
	for i, a := range s.now {
		for j, b := range s.now[:i] {
			if a >= 0 && b >= 0 {
				s.together[i][j][a][b]++
			}
		}
	}
}

func (s *switchboard) conclude() {
	for i, indexA := range s.switches {
		for j, indexB := range s.switches[:i] {
			counts := &s.together[i][j]
			var total float64
			var totalA, totalB [maxPositions]float64
			for a := range maxPositions {
				for b, count := range counts[a] {
					total += count
					totalA[a] += count
					totalB[b] += count
				}
			}
			pointA, pointB := &s.block.Points[indexA], &s.block.Points[indexB]
			// Repeats of one setting are no further evidence, so three changes'
			// worth of samples are added to both sides.
			doubt := 3 * total / float64(pointA.Changes+pointB.Changes)
			for a, valueA := range pointA.Habits.Values {
				for b, valueB := range pointB.Habits.Values {
					ratio := (totalA[a]*totalB[b]/total + doubt) / (counts[a][b] + doubt)
					switch c := (Clash{indexA, indexB, valueA, valueB, logScale(ratio, 5)}); {
					case ratio >= clashRatio:
						s.block.Clashes = append(s.block.Clashes, c)
					case counts[a][b] < total/100:
						s.block.Uncommon = append(s.block.Uncommon, c)
					}
				}
			}
		}
	}
}

// findClashes notes the clashes that the side's points are in now. Each value
// is a normal one, and a baseline lacks many a harmless combination, so one
// that has lasted is taken as meant: to block it for good would be an outage.
func (s *side) findClashes(state *State, finding *Finding) {
	for _, c := range s.block.Clashes {
		a, b := &s.histories[c.A], &s.histories[c.B]
		involved := c.A >= s.from && c.A < s.to || c.B >= s.from && c.B < s.to
		if involved && min(a.held, b.held) < memory/2 && a.seen && b.seen && a.last == c.ValueA && b.last == c.ValueB {
			state[clash] = max(state[clash], c.Rarity)
			finding.note(Finding{
				Cause: Clashing,
				Point: &s.block.Points[c.A], Value: c.ValueA,
				Other: &s.block.Points[c.B], Against: c.ValueB,
			})
		}
	}
}

// makeRoom keeps the indexes right when a point is inserted.
func (c *Clash) makeRoom(at int) {
	if c.A >= at {
		c.A++
	}
	if c.B >= at {
		c.B++
	}
}

// suspecting returns the profile in which an uncommon combination is a clash
// if it lasted through an attack that nothing else explains.
func (p *Profile) suspecting(condemned []record.Window) *Profile {
	const lasting = 3 // writes
	amended := p
	for _, w := range condemned {
		tracker, held := NewTracker(p), map[*Clash]int{}
		var state State
		for i := range w.Records {
			r := &w.Records[i]
			block := tracker.blocks[blockOf(r)]
			if tracker.Observe(r, &state).Cause >= Jumped || w.Labels[i] != record.Attack || block == nil {
				continue
			}
			for j := range block.Uncommon {
				c := &block.Uncommon[j]
				a, hasA := block.Value(&block.Points[c.A], r)
				b, hasB := block.Value(&block.Points[c.B], r)
				if held[c]++; !hasA || !hasB || a != c.ValueA || b != c.ValueB {
					held[c] = 0
				}
				if held[c] == lasting {
					amended = amended.withClash(block.BlockID, Clash{c.A, c.B, c.ValueA, c.ValueB, 1})
				}
			}
		}
	}
	return amended
}

func (p *Profile) withClash(id BlockID, c Clash) *Profile {
	if slices.Contains(p.block(id).Clashes, c) {
		return p
	}
	amended := p.clone()
	amended.block(id).Clashes = append(amended.block(id).Clashes, c)
	return amended
}

package features

import "math"

// A State is the network's input. Every entry lies between 0 and 1, and is 0
// where there is nothing to remark. Trained networks depend on this layout,
// so new entries go at the end.
type State [PooledWidth + verbatimWidth]float32

// The entries after the pooled ones are only filled for a verbatim profile:
// four for each of a Record's first points that ever change.
const verbatimWidth = 12 * 4

// The entries that describe the Record as a whole.
const (
	isReply = iota
	isChange
	isException
	isFaulty
	isUnknown
	hasUnsettled // a point changed that has no habits to be judged by
	afterPause
	lateness // the time since the operation's last values, against the usual
	backlog  // requests beyond the client's peak rate
	stall    // a reply's delay, against the slowest seen
	clash
	changedCount
	recordSignals
)

// The entries on relations between readings follow those of the groups.
const (
	// strained is how far beyond its limit the worst relation is.
	strained     = recordSignals + int(groupCount)*pointSignals + iota
	stillMissing // the present error of a broken relation
	brokenCount
	strainedNow     // the same as strained, over the last few Records
	lingering       // a relation was broken a short while ago
	brokenOften     // a forgery that showed all along is over once it does not
	strainedSeveral // the mean strain of the three worst
	// PooledWidth is how many entries mean the same at every site.
	PooledWidth
)

// A group is the points that are pooled together.
type group int

const (
	writtenAnalog group = iota
	writtenDiscrete
	readAnalog
	readDiscrete
	groupCount
)

func groupOf(p *Point, written bool) group {
	g := readAnalog
	if written {
		g = writtenAnalog
	}
	if p.Kind != Analog {
		g++
	}
	return g
}

// The signals of one point. A State holds the largest of each in each group.
const (
	outside   = iota // distance beyond the range
	isExotic         // a kind of float that the point never had
	offGrid          // finer than the point's resolution
	novel            // a value never seen, where that is rare
	freshness        // how lately the value changed: 1 if just now
	step             // the change, against the usual one
	leap             // the change, beyond the biggest usual one
	away             // distance from the last value that was trusted
	awayFor          // how long since a value was trusted
	returned         // back at the value that was trusted
	churnFast        // recent changes, at two time scales
	churnSlow        //
	unrest           // the size of recent changes
	oddFast          // recent values that were outside, exotic or off the grid
	oddSlow          //
	offBeat          // changed at a time when changes do not come
	frozen           // a reading that has stood still for too long
	pointSignals
)

type signals [pointSignals]float32

// pool merges one point's signals into its group's.
func (s *State) pool(g group, from *signals) {
	pooled := (*signals)(s[recordSignals+int(g)*pointSignals:])
	for i, v := range from {
		if v > pooled[i] {
			pooled[i] = v
		}
	}
}

// quote writes the values themselves: where each lies in its range, and the
// same in ever finer detail, which lets a network tell close values apart.
func (s *State) quote(side *side) {
	entries := s[PooledWidth:]
	for i := side.from; i < side.to && len(entries) > 0; i++ {
		p := &side.block.Points[i]
		if p.Changes == 0 {
			continue
		}
		if level := (side.histories[i].last - p.Min) / p.span(); level >= 0 && level <= 1 {
			entries[0] = float32(level)
			for j, turns := range [...]float64{3.7, 23.3, 151.1} {
				entries[1+j] = float32(1-math.Cos(2*math.Pi*turns*level)) / 2
			}
		}
		entries = entries[4:]
	}
}

// logScale maps 0 to 0 and about 2^octaves, or more, to 1. NaN is more.
func logScale(x, octaves float64) float32 {
	if x <= 0 {
		return 0
	}
	// A float's bits are its logarithm, made linear between powers of two.
	log2 := float64(math.Float64bits(1+x)&math.MaxInt64)/(1<<52) - 1023
	return float32(min(log2/octaves, 1))
}

func flag(set bool) float32 {
	if set {
		return 1
	}
	return 0
}

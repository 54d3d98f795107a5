package features

import (
	"errors"
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"time"

	"icsdqn/record"
)

// Limits on what a baseline may hold. A real plant has some thousands of
// points and some hundreds of operations; a scan has millions.
const (
	MaxOperations = 100_000
	MaxPoints     = 1_000_000
)

// Options are the choices that traffic cannot make.
type Options struct {
	// Map is the engineer's point map, if there is one.
	Map []Declaration `json:"-"`
	// DriftBound is how far a reading may drift from its learned range, in
	// multiples of its size or of that range, whichever is larger.
	DriftBound float64
	// Verbatim gives the network the point values too, as published work does.
	// It then learns attacks by heart, which only a shuffled test rewards.
	Verbatim bool `json:",omitempty"`
	// Window, if over 1, gives the network that many states of a Record's series.
	Window int `json:",omitempty"`
}

// DefaultOptions returns the options that suit most sites.
func DefaultOptions() Options { return Options{DriftBound: 3} }

// A Layout is the typed points of a site, about which nothing else is known
// yet. Profiles of different parts of one baseline share it.
type Layout struct {
	options Options
	blocks  []Block
}

// normal yields the Records that a baseline is made from, and with each
// whether it starts a window.
func normal(windows []record.Window) iter.Seq2[*record.Record, bool] {
	return func(yield func(*record.Record, bool) bool) {
		for _, w := range windows {
			first := true
			for i := range w.Records {
				r := &w.Records[i]
				if w.Labels[i] != record.Normal || r.Faults&(record.Unpaired|record.BadChecksum) != 0 {
					continue
				}
				if !yield(r, first) {
					return
				}
				first = false
			}
		}
	}
}

func hasValues(r *record.Record) bool {
	return len(r.Values) > 0 && len(r.Values) == int(r.Span().Count)
}

// Survey types the points in the windows' normal Records.
func Survey(windows []record.Window, options Options) (*Layout, error) {
	type place struct {
		BlockID
		record.Span
	}
	var (
		layout     = &Layout{options: options}
		censuses   = map[BlockID]census{}
		places     = map[place][]*register{}
		operations = map[exchangeID]struct{}{}
		points     int
	)
	for r := range normal(windows) {
		if operations[exchangeOf(r)] = struct{}{}; len(operations) > MaxOperations {
			return nil, fmt.Errorf("the traffic has more than %d different operations, as a scan would; train on normal traffic only", MaxOperations)
		}
		if !hasValues(r) {
			continue
		}
		at := place{blockOf(r), r.Span()}
		regs := places[at]
		if regs == nil {
			c := censuses[at.BlockID]
			if c == nil {
				c = census{}
				censuses[at.BlockID] = c
				layout.blocks = append(layout.blocks, Block{BlockID: at.BlockID})
			}
			points -= len(c)
			regs = c.registers(at.Span)
			places[at] = regs
			if points += len(c); points > MaxPoints {
				return nil, fmt.Errorf("the traffic has more than %d points; train a model for each part of the plant", MaxPoints)
			}
		}
		addWords(regs, r.Values)
	}
	if len(operations) == 0 {
		return nil, errors.New("there is no normal traffic to learn from")
	}
	for i := range layout.blocks {
		b := &layout.blocks[i]
		b.Points = censuses[b.BlockID].layout(b.BlockID, options.Map)
	}
	return layout, nil
}

// A party is a client and a device that it talks to.
type party struct {
	client netip.Addr
	device record.Device
}

// An exchangeID names the Records of one operation of one party.
type exchangeID struct {
	party
	op record.Operation
}

func exchangeOf(r *record.Record) exchangeID { return exchangeID{party{r.Client, r.Device}, r.Op} }

// longestSilence is the longest gap in traffic that counts as observation.
const longestSilence = 5 * time.Minute

// Duration returns how long the windows' normal traffic lasts, without pauses.
func Duration(windows []record.Window) time.Duration {
	var total, lastGap time.Duration
	var last time.Time
	for r, first := range normal(windows) {
		// A table's rows may be hours apart, if they usually are.
		gap := r.Time.Sub(last)
		if !first && gap > 0 && (gap <= longestSilence || r.IsRow() && gap/2 <= lastGap) {
			total += gap
		}
		last, lastGap = r.Time, gap
	}
	return total
}

// Learn returns the profile of the windows' normal Records, which must be
// among those that were surveyed.
func (l *Layout) Learn(windows []record.Window) *Profile {
	profile := &Profile{Observed: Duration(windows), Verbatim: l.options.Verbatim, Window: l.options.Window}
	blocks := map[BlockID]*blockStudy{}
	for _, b := range l.blocks {
		b.Points = slices.Clone(b.Points)
		profile.Blocks = append(profile.Blocks, b)
	}
	for i := range profile.Blocks {
		blocks[profile.Blocks[i].BlockID] = newBlockStudy(&profile.Blocks[i])
	}

	remaining := 0
	var first time.Time
	for r := range normal(windows) {
		if remaining++; remaining == 1 {
			first = r.Time
		}
		profile.Spanned = max(profile.Spanned, r.Time.Sub(first).Abs())
	}
	half := remaining / 2
	var timing timingStudy
	for r := range normal(windows) {
		changed := hasValues(r) && blocks[blockOf(r)].add(r, remaining <= half)
		timing.add(r, changed)
		remaining--
	}

	profile.Conversations = timing.conversations()
	for _, b := range blocks {
		profile.Woken += b.woken()
	}
	for _, b := range blocks {
		b.conclude(profile, l.options)
	}
	findClashes(profile, windows)
	findRelations(profile, windows)
	return profile
}

package alerts

import (
	"net/netip"
	"slices"
	"time"
)

// A Filter picks groups. The zero value picks the open ones.
type Filter struct {
	// All includes the groups that have a verdict.
	All    bool       `json:"all,omitempty"`
	Client netip.Addr `json:"client,omitzero"`
	Device netip.Addr `json:"device,omitzero"`
	// Since leaves out the groups whose last alert is earlier.
	Since time.Time `json:"since,omitzero"`
}

func (f *Filter) picks(g *entry) bool {
	return (f.All || g.Verdict == 0) && !g.Last.Before(f.Since) &&
		(!f.Client.IsValid() || f.Client == g.Client) && (!f.Device.IsValid() || f.Device == g.Device.Addr)
}

// Totals counts what a Filter picks.
type Totals struct {
	Groups int    `json:"groups"`
	Alerts uint64 `json:"alerts"`
}

// List returns up to limit groups after the first offset, the latest alert first.
func (b *Book) List(f Filter, offset, limit int) ([]Group, Totals) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var picked []*entry
	var totals Totals
	for _, g := range b.byID {
		if f.picks(g) {
			picked = append(picked, g)
			totals.Groups++
			totals.Alerts += g.Count
		}
	}
	page := []Group{}
	if limit > 0 && offset < len(picked) {
		slices.SortFunc(picked, newestFirst)
		for _, g := range picked[offset:][:min(limit, len(picked)-offset)] {
			page = append(page, g.Group)
		}
	}
	return page, totals
}

// Get returns one group, unless it is unknown or forgotten.
func (b *Book) Get(id uint64) (_ Group, _ Evidence, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if g := b.byID[id]; g != nil {
		return g.Group, g.Evidence, true
	}
	return Group{}, Evidence{}, false
}

// Within returns the open groups that have one of the tags, and that someone
// who saw the alerts between two times has seen in full: later alerts, if any,
// brought no new value.
func (b *Book) Within(tags map[uint32]bool, from, to time.Time) (ids []uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, g := range b.byID {
		if g.Verdict == 0 && !g.First.Before(from) && !g.First.After(to) && !g.Values.Widened.After(to) &&
			slices.ContainsFunc(g.Tags, func(tag uint32) bool { return tags[tag] }) {
			ids = append(ids, g.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

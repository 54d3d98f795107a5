package alerts

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"icsdqn/internal/disk"
	"icsdqn/internal/events"
	"icsdqn/policy"
)

const (
	// maxGroups bounds a Book, in memory and on disk. Past it, a tenth are
	// forgotten: closed ones first, then those of the clients that have most.
	maxGroups = 25_000
	// maxOpenPerClient keeps a sweep of every address from burying other alerts.
	maxOpenPerClient = 1000

	overflowSignature = "Alerts of many more kinds"
)

// A Book is a gateway's alert groups. It is safe for concurrent use, and no
// call but Save waits for the disk.
type Book struct {
	saving sync.Mutex // guards log
	log    *disk.Log[entry]
	path   string

	mu      sync.Mutex
	byID    map[uint64]*entry
	open    map[policy.Group]*entry // where the next alert of each kind goes
	clients map[netip.Addr]int      // how many of those each has
	unsaved map[uint64]bool
	lastID  uint64
}

// Open reads the book that is stored at path, if there is one.
func Open(path string, warn func(error)) (b *Book, err error) {
	b = &Book{path: path, byID: map[uint64]*entry{}, open: map[policy.Group]*entry{}, clients: map[netip.Addr]int{}, unsaved: map[uint64]bool{}}
	// A group's last line is its current state.
	b.log, err = disk.OpenLog(path, func(g entry) {
		b.byID[g.ID], b.lastID = &g, max(b.lastID, g.ID)
	}, warn)
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(b.byID)) {
		b.index(b.byID[id])
	}
	b.forget()
	return b, nil
}

func (b *Book) index(g *entry) {
	if g.Verdict != 0 {
		return
	}
	if b.open[g.Group.Group] == nil {
		b.clients[g.Client]++
	}
	b.open[g.Group.Group] = g
}

func (b *Book) unindex(g *entry) {
	if b.open[g.Group.Group] != g {
		return
	}
	delete(b.open, g.Group.Group)
	if b.clients[g.Client]--; b.clients[g.Client] == 0 {
		delete(b.clients, g.Client)
	}
}

// Add counts alerts in their groups. It is an events.Sink.
func (b *Book) Add(batch []events.Event) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := range batch {
		e := &batch[i]
		key := e.Verdict.Group(e.Record)
		g := b.open[key]
		overflow := g == nil && b.clients[key.Client] >= maxOpenPerClient
		if overflow {
			key = policy.Group{Client: key.Client, Signature: overflowSignature}
			g = b.open[key]
		}
		if g == nil {
			b.forget()
			b.lastID++
			g = newEntry(b.lastID, key, e)
			g.Overflow, b.byID[g.ID] = overflow, g
			b.index(g)
		}
		g.add(e)
		b.unsaved[g.ID] = true
	}
	return nil
}

// forget makes room for a group.
func (b *Book) forget() {
	if len(b.byID) < maxGroups {
		return
	}
	groups := slices.SortedFunc(maps.Values(b.byID), newestFirst)
	// A group's turn is how many newer ones its client has.
	turns, counted := make(map[*entry]int, len(groups)), map[netip.Addr]int{}
	for _, g := range groups {
		if turns[g] = maxGroups; g.Verdict == 0 {
			turns[g] = counted[g.Client]
			counted[g.Client]++
		}
	}
	slices.SortStableFunc(groups, func(a, b *entry) int { return turns[a] - turns[b] })
	for _, g := range groups[maxGroups*9/10:] {
		b.unindex(g)
		delete(b.byID, g.ID)
		delete(b.unsaved, g.ID)
	}
}

func newestFirst(a, b *entry) int { return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(b.ID, a.ID)) }

// SetVerdicts closes groups, by ID, or with a verdict of 0 opens them again.
// Later alerts of a closed group's kind start a new group.
func (b *Book) SetVerdicts(verdicts map[uint64]uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, verdict := range verdicts {
		b.lastID = max(b.lastID, id) // a crash may have lost the group, but not its verdict
		if g := b.byID[id]; g != nil && g.Verdict != verdict {
			b.unindex(g)
			if g.Verdict, b.unsaved[id] = verdict, true; b.open[g.Group.Group] == nil {
				b.index(g)
			}
		}
	}
}

// Save writes the groups that have changed.
func (b *Book) Save() error {
	b.saving.Lock()
	defer b.saving.Unlock()
	b.mu.Lock()
	changed := b.unsaved
	b.unsaved = map[uint64]bool{}
	write, ids := b.log.Append, maps.Keys(changed)
	if len(changed) > 0 && b.log.Lines+len(changed) > 2*len(b.byID)+1000 {
		write, ids = b.log.Rewrite, maps.Keys(b.byID)
	}
	var entries []entry
	for id := range ids {
		entries = append(entries, *b.byID[id])
	}
	b.mu.Unlock()
	if len(entries) == 0 {
		return nil
	}

	err := write(entries)
	if err == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for id := range changed {
		if b.byID[id] != nil {
			b.unsaved[id] = true
		}
	}
	return fmt.Errorf("cannot write %s: %w", b.path, disk.Cause(err))
}

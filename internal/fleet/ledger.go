package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"icsdqn/internal/disk"
)

const (
	ledgerFormat = 1
	// rememberedOrders is far more than NATS can deliver again.
	rememberedOrders = 256
)

// dealings is what a gateway has told the hub, and taken from it.
type dealings struct {
	Format int `json:"format"`
	// ID is that of the credential that they were under.
	ID string `json:"id"`
	// Baseline is a digest of the one that was queued, and Lessons says of
	// each verdict whether it was last queued as standing.
	Baseline uint32          `json:"baseline,omitempty"`
	Lessons  map[string]bool `json:"lessons,omitempty"`
	// Orders is the IDs of the latest that were carried out or refused.
	Orders []string `json:"orders,omitempty"`
	// Offered is the Time of the latest Offer that was decided on.
	Offered time.Time `json:"offered,omitzero"`
	Outcome Outcome   `json:"outcome,omitzero"`
	// Adopted is its Basis, if it was adopted.
	Adopted string `json:"adopted,omitempty"`
}

// forgetShared makes the gateway share all its experience again, and take
// back again what no longer stands.
func (d *dealings) forgetShared() {
	d.Baseline = 0
	clear(d.Lessons)
}

// A ledger keeps the dealings on disk. To lose it costs only some messages that
// are sent twice. It is safe for concurrent use.
type ledger struct {
	path string

	mu      sync.Mutex
	current dealings
}

// openLedger starts afresh under another ID.
func openLedger(path, id string, warn func(error)) (*ledger, error) {
	var stored dealings
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case json.Unmarshal(text, &stored) != nil:
		stored = dealings{}
		warn(disk.SetAside(path, errors.New("the record of what the hub was told is damaged")))
	case stored.Format > ledgerFormat:
		return nil, disk.NewerError{Path: path, Format: stored.Format}
	}
	if stored.ID != id {
		stored = dealings{Format: ledgerFormat, ID: id}
	}
	return &ledger{path: path, current: stored}, nil
}

// read returns the dealings, which the caller must not change.
func (l *ledger) read() dealings {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current
}

// update makes a change, which holds for this run even if the disk refuses it.
func (l *ledger) update(change func(*dealings)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := l.current
	next.Orders, next.Lessons = slices.Clone(next.Orders), map[string]bool{}
	maps.Copy(next.Lessons, l.current.Lessons)
	change(&next)
	next.Orders = next.Orders[max(0, len(next.Orders)-rememberedOrders):]
	l.current = next
	text, err := json.Marshal(next)
	if err == nil {
		err = disk.Write(l.path, text)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", l.path, disk.Cause(err))
	}
	return nil
}

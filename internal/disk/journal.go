package disk

import (
	"fmt"
	"slices"
	"sync"
)

// A Journal is a Log that is also held in memory. What the disk refuses is
// kept there until it can be saved. It is safe for concurrent use.
type Journal[T any] struct {
	keep int

	mu      sync.Mutex
	log     *Log[T]
	entries []T
	unsaved int // how many of the last entries
}

// OpenJournal reads the Log at path, and tells warn if lines were damaged. It
// keeps the newest keep entries, or all if that is 0.
func OpenJournal[T any](path string, keep int, warn func(error)) (j *Journal[T], err error) {
	j = &Journal[T]{keep: keep}
	j.log, err = OpenLog(path, j.push, warn)
	return j, err
}

func (j *Journal[T]) push(entry T) {
	if j.entries = append(j.entries, entry); j.keep > 0 && len(j.entries) > j.keep {
		j.entries = j.entries[1:]
	}
}

// Add appends an entry, and saves.
func (j *Journal[T]) Add(entry T) error {
	j.mu.Lock()
	j.push(entry)
	j.unsaved = min(j.unsaved+1, len(j.entries))
	j.mu.Unlock()
	return j.Save()
}

// Save writes the entries that are not yet on disk.
func (j *Journal[T]) Save() (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.unsaved == 0:
	case j.keep > 0 && j.log.Lines >= 2*j.keep:
		err = j.log.Rewrite(j.entries)
	default:
		err = j.log.Append(j.entries[len(j.entries)-j.unsaved:])
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", j.log.path, Cause(err))
	}
	j.unsaved = 0
	return nil
}

// Newest returns the entries, newest first.
func (j *Journal[T]) Newest() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	entries := slices.Clone(j.entries)
	slices.Reverse(entries)
	return entries
}

package replay

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/dgraph-io/badger/v4"

	"icsdqn/record"
)

const (
	// A segment is what is thinned at a time, while new chunks wait. It is an
	// eighth of a pool that is too small for that.
	segmentBytes = 4 << 20
	// entryOverhead is what Badger adds to a value: key, header, block index.
	entryOverhead = 96
)

// A key names a stored chunk. See docs/formats.md.
type key struct {
	shelf          shelf
	segment, chunk uint64
	contents
}

const (
	prefixLength = 1 + 8
	keyLength    = prefixLength + 3*8 + 1
)

func (k key) encode() []byte {
	b := []byte{byte(k.shelf)}
	for _, n := range [...]uint64{k.segment, k.chunk, uint64(k.earliest), uint64(k.latest)} {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	if k.flagged {
		return append(b, 1)
	}
	return append(b, 0)
}

func parseKey(b []byte) (k key, ok bool) {
	if len(b) != keyLength {
		return k, false
	}
	number := func(i int) uint64 { return binary.BigEndian.Uint64(b[1+8*i:]) }
	k = key{shelf(b[0]), number(0), number(1), contents{int64(number(2)), int64(number(3)), b[keyLength-1] != 0}}
	_, ok = shelves[k.shelf]
	return k, ok
}

// A store keeps numbered chunks in Badger, within a size. One goroutine
// changes it, and any may read.
//
// Deleting a key frees no disk until a compaction happens to reach it, which
// with ever-growing keys may be never. So chunks are grouped in segments that
// share a key prefix, and eviction drops a whole prefix, which rewrites the
// files at once.
type store struct {
	dir      string
	db       *badger.DB
	maxBytes int64
	warn     func(error)
	// firstNumber is for this run's first chunk. Skipping a number keeps its
	// Records, whose exchange ids start again, out of the last run's window.
	firstNumber uint64

	mu       sync.Mutex
	segments map[shelf][]segment // oldest first
}

// A segment has the key of its first chunk, with the contents of them all.
type segment struct {
	key
	bytes int64
}

func (s segment) prefix() []byte { return s.encode()[:prefixLength] }

func openStore(dir string, maxBytes int64, warn func(error)) (*store, error) {
	db, err := openBadger(dir)
	if err != nil {
		return nil, err
	}
	s := &store{dir: dir, db: db, maxBytes: maxBytes - min(workingBytes, maxBytes/2), warn: warn, segments: map[shelf][]segment{}}
	err = db.View(func(txn *badger.Txn) error {
		items := txn.NewIterator(badger.IteratorOptions{})
		defer items.Close()
		for items.Rewind(); items.Valid(); items.Next() {
			if k, ok := parseKey(items.Item().Key()); ok {
				s.count(k, items.Item().ValueSize())
				s.firstNumber = max(s.firstNumber, k.chunk+2)
			}
		}
		return nil
	})
	return s, err
}

// count notes a chunk that is on disk.
func (s *store) count(k key, size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	segments := s.segments[k.shelf]
	if len(segments) == 0 || segments[len(segments)-1].segment != k.segment {
		segments = append(segments, segment{key: k})
		s.segments[k.shelf] = segments
	}
	newest := &segments[len(segments)-1]
	newest.bytes += size + entryOverhead
	newest.include(k.contents)
}

func (s *store) segmentsOf(names []shelf) (segments []segment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		segments = append(segments, s.segments[name]...)
	}
	return segments
}

func (s *store) bytesOn(name shelf) (total int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.segments[name] {
		total += s.segments[name][i].bytes
	}
	return total
}

// put stores a new chunk, making room first.
func (s *store) put(on shelf, c *chunk) error {
	if err := needSpace(s.dir, spaceToWrite); err != nil {
		return err
	}
	packed := c.pack()
	if err := s.makeRoom(int64(len(packed)) + entryOverhead); err != nil {
		return err
	}
	return s.set(key{shelf: on, chunk: s.firstNumber + c.number, contents: c.contents}, packed)
}

// set files a chunk at the end of its shelf, which decides its segment.
func (s *store) set(k key, packed []byte) error {
	k.segment = k.chunk
	// Only this goroutine changes the segments. One that a crash left half
	// thinned hands on chunks that are here already, and they stay in order.
	if segments := s.segments[k.shelf]; len(segments) > 0 {
		if newest := segments[len(segments)-1]; newest.bytes < min(segmentBytes, s.maxBytes/8) || k.chunk <= newest.segment {
			k.segment = newest.segment
		}
	}
	if err := s.db.Update(func(txn *badger.Txn) error { return txn.Set(k.encode(), packed) }); err != nil {
		return fmt.Errorf("%s: %w", s.dir, err)
	}
	s.count(k, int64(len(packed)))
	return nil
}

// drop evicts a shelf's oldest segment.
func (s *store) drop(oldest segment) error {
	if err := s.db.DropPrefix(oldest.prefix()); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.segments[oldest.shelf] = slices.Delete(s.segments[oldest.shelf], 0, 1)
	return nil
}

func everyChunk(key) bool { return true }

// eachChunk visits the wanted chunks of the segments, each after up to lead
// of the chunks before it.
func (s *store) eachChunk(ctx context.Context, segments []segment, lead int, wanted func(key) bool, visit func(key, []byte) error) error {
	return s.db.View(func(txn *badger.Txn) error {
		var passed []key
		var next uint64 // chunks before it are copies, left by a crash in thinning
		take := func(k key, item *badger.Item) error {
			if next = k.chunk + 1; !wanted(k) {
				passed = append(passed, k)
				passed = passed[max(0, len(passed)-lead):]
				return ctx.Err()
			}
			for _, earlier := range passed {
				if item, err := txn.Get(earlier.encode()); err == nil { // else it has been thinned meanwhile
					if err := item.Value(func(stored []byte) error { return visit(earlier, stored) }); err != nil {
						return err
					}
				}
			}
			passed = passed[:0]
			return errors.Join(ctx.Err(), item.Value(func(stored []byte) error { return visit(k, stored) }))
		}
		for _, segment := range segments {
			var err error
			items := txn.NewIterator(badger.IteratorOptions{Prefix: segment.prefix()})
			for items.Rewind(); items.Valid() && err == nil; items.Next() {
				if k, ok := parseKey(items.Item().Key()); ok && k.chunk >= next {
					err = take(k, items.Item())
				}
			}
			if items.Close(); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachRecord is eachChunk for Records. A damaged chunk is a gap.
func (s *store) eachRecord(ctx context.Context, segments []segment, lead int, wanted func(key) bool, visit func(chunk uint64, r *record.Record, mark Mark)) error {
	var u unpacker
	return s.eachChunk(ctx, segments, lead, wanted, func(k key, stored []byte) error {
		if err := u.unpack(stored, func(r *record.Record, mark Mark) { visit(k.chunk, r, mark) }); err != nil {
			s.warn(fmt.Errorf("%s: %w, and was skipped", s.dir, err))
		}
		return nil
	})
}

func (s *store) close() error {
	if needSpace(s.dir, spaceToClose) != nil {
		// Badger stays open until the process ends. The next start recovers
		// from its log, as after a crash.
		return s.db.Sync()
	}
	return s.db.Close()
}

package replay

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"golang.org/x/sys/unix"
)

// Badger writes through memory maps, so a full disk is SIGBUS, not an error.
const (
	// spaceToWrite covers a memtable's log, its flush and a compaction.
	spaceToWrite = 128 << 20
	// spaceToClose covers the flush of both memtables.
	spaceToClose = 32 << 20
)

const (
	// segmentsPerPool sets how much is evicted at a time.
	segmentsPerPool = 16
	// entryOverhead is what Badger adds to a value: key, header, block index.
	entryOverhead = 64
)

// A chunk's key is chunkKind, its segment's number, then its own.
const (
	chunkKind = 'c'
	idKey     = "id"
)

// A store keeps numbered chunks in Badger, within a size.
//
// Deleting a key frees no disk until a compaction happens to reach it, which
// with ever-growing keys may be never. So chunks are grouped in segments that
// share a key prefix, and eviction drops a whole prefix, which rewrites the
// files at once.
type store struct {
	dir      string
	lock     *os.File
	db       *badger.DB
	id       string
	maxBytes int64

	segments   []segment // oldest first
	lastNumber uint64    // of the newest chunk at opening
}

type segment struct {
	number uint64
	bytes  int64
}

func (s segment) prefix() []byte {
	return binary.BigEndian.AppendUint64([]byte{chunkKind}, s.number)
}

func parseKey(key []byte) (segmentNumber, chunkNumber uint64) {
	return binary.BigEndian.Uint64(key[1:]), binary.BigEndian.Uint64(key[9:])
}

func openStore(dir string, maxBytes int64) (*store, error) {
	s := &store{dir: dir, maxBytes: maxBytes}
	if err := s.claimFolder(); err != nil {
		return nil, err
	}
	if err := s.needSpace(spaceToWrite); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	if err := s.openDB(); err != nil {
		return nil, errors.Join(s.unreadable(err), s.lock.Close())
	}
	if err := errors.Join(s.loadID(), s.loadSegments()); err != nil {
		return nil, errors.Join(s.unreadable(err), s.close())
	}
	return s, nil
}

func (s *store) claimFolder() error {
	err := os.MkdirAll(s.dir, 0o700)
	if err == nil {
		s.lock, err = os.OpenFile(filepath.Join(s.dir, "LOCK"), os.O_CREATE|os.O_RDWR, 0o600)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write to %s: %w; name a folder that this user can write to", s.dir, pathErr.Err)
	}
	if err = unix.Flock(int(s.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = errors.New("in use by another gateway; stop that one, or give each its own folder")
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s: %w", s.dir, err), s.lock.Close())
	}
	return nil
}

func (s *store) openDB() error {
	// A kill while Badger creates or deletes a log leaves an empty file,
	// which it then refuses to open.
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		kind := filepath.Ext(entry.Name())
		if info, err := entry.Info(); err == nil && info.Size() == 0 && (kind == ".mem" || kind == ".vlog") {
			if err := os.Remove(filepath.Join(s.dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	// Badger's defaults take 1.6 GB of memory. Chunks are compressed already,
	// are only ever read in order, and are too small for the value log.
	s.db, err = badger.Open(badger.DefaultOptions(s.dir).
		WithMemTableSize(8 << 20).WithNumMemtables(2).
		WithNumLevelZeroTables(2).WithNumCompactors(2).
		WithValueLogFileSize(1 << 20).
		WithCompression(options.None).WithBlockCacheSize(0).WithBloomFalsePositive(0).
		WithDetectConflicts(false).WithMetricsEnabled(false).
		WithBypassLockGuard(true).WithLogger(nil))
	return err
}

func (s *store) loadID() error {
	return s.db.Update(func(txn *badger.Txn) error {
		item, err := txn.Get([]byte(idKey))
		if errors.Is(err, badger.ErrKeyNotFound) {
			s.id = rand.Text()
			return txn.Set([]byte(idKey), []byte(s.id))
		}
		if err != nil {
			return err
		}
		id, err := item.ValueCopy(nil)
		s.id = string(id)
		return err
	})
}

func (s *store) loadSegments() error {
	return s.db.View(func(txn *badger.Txn) error {
		return eachChunk(txn, func(item *badger.Item) error {
			var segmentNumber uint64
			segmentNumber, s.lastNumber = parseKey(item.Key())
			if len(s.segments) == 0 || s.newest().number != segmentNumber {
				s.segments = append(s.segments, segment{number: segmentNumber})
			}
			s.newest().bytes += item.ValueSize() + entryOverhead
			return nil
		})
	})
}

func (s *store) newest() *segment { return &s.segments[len(s.segments)-1] }

// eachChunk visits the stored chunks, oldest first.
func eachChunk(txn *badger.Txn, visit func(*badger.Item) error) error {
	chunks := txn.NewIterator(badger.IteratorOptions{Prefix: []byte{chunkKind}})
	defer chunks.Close()
	for chunks.Rewind(); chunks.Valid(); chunks.Next() {
		if err := visit(chunks.Item()); err != nil {
			return err
		}
	}
	return nil
}

// put stores a chunk, evicting first if it would not fit.
func (s *store) put(number uint64, packed []byte) error {
	if err := s.needSpace(spaceToWrite); err != nil {
		return err
	}
	size := int64(len(packed)) + entryOverhead
	if len(s.segments) == 0 || s.newest().bytes >= s.maxBytes/segmentsPerPool {
		s.segments = append(s.segments, segment{number: number})
	}
	for len(s.segments) > 1 && s.bytes()+size > s.maxBytes {
		if err := s.db.DropPrefix(s.segments[0].prefix()); err != nil {
			return fmt.Errorf("%s: evicting old traffic: %w", s.dir, err)
		}
		s.segments = s.segments[1:]
	}
	key := binary.BigEndian.AppendUint64(s.newest().prefix(), number)
	if err := s.db.Update(func(txn *badger.Txn) error { return txn.Set(key, packed) }); err != nil {
		return fmt.Errorf("%s: %w", s.dir, err)
	}
	s.newest().bytes += size
	return nil
}

func (s *store) bytes() (total int64) {
	for _, segment := range s.segments {
		total += segment.bytes
	}
	return total
}

func (s *store) needSpace(bytes uint64) error {
	var disk unix.Statfs_t
	if err := unix.Fstatfs(int(s.lock.Fd()), &disk); err != nil {
		return fmt.Errorf("%s: checking free space: %w", s.dir, err)
	}
	if free := disk.Bavail * uint64(disk.Bsize); free < bytes {
		return fmt.Errorf("%s: only %d MB of disk is free, and the pool needs %d MB; make room", s.dir, free>>20, bytes>>20)
	}
	return nil
}

func (s *store) unreadable(err error) error {
	return fmt.Errorf("%s: %w; move the folder away to start an empty pool", s.dir, err)
}

func (s *store) close() error {
	if err := s.needSpace(spaceToClose); err != nil {
		// Badger stays open until the process ends. The next start recovers
		// from its log, as after a crash.
		return errors.Join(err, s.db.Sync())
	}
	return errors.Join(s.db.Close(), s.lock.Close())
}

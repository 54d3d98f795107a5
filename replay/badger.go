package replay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
	"golang.org/x/sys/unix"
)

// Badger writes through memory maps, so a full disk is SIGBUS, not an error.
const (
	// spaceToWrite covers a memtable's log, its flush and a compaction.
	spaceToWrite = 128 << 20
	// spaceToClose covers the flush of both memtables.
	spaceToClose = 32 << 20
	// workingBytes is how much of a pool's size is left for those files.
	workingBytes = 96 << 20
)

func needSpace(dir string, bytes uint64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return fmt.Errorf("%s: checking free space: %w", dir, err)
	}
	if disk.Bavail*uint64(disk.Bsize) < bytes || disk.Files > 0 && disk.Ffree < 64 {
		return fmt.Errorf("%s: the disk is full or nearly so, and the pool needs %d MB free; make room", dir, bytes>>20)
	}
	return nil
}

func openBadger(dir string) (db *badger.DB, err error) {
	// Badger's defaults take 1.6 GB of memory. Chunks are compressed already,
	// are mostly read in order, and are too small for the value log.
	settings := badger.DefaultOptions(dir).
		WithMemTableSize(8 << 20).WithNumMemtables(2).
		WithNumLevelZeroTables(2).WithNumCompactors(2).
		WithValueLogFileSize(1 << 20).
		WithCompression(options.None).WithBlockCacheSize(0).WithBloomFalsePositive(0).
		WithChecksumVerificationMode(options.OnBlockRead).
		WithDetectConflicts(false).WithMetricsEnabled(false).
		WithBypassLockGuard(true).WithLogger(nil)

	// Badger meets a damaged file with a panic.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errors.New("one of its files is damaged")
		}
	}()
	if err := errors.Join(removeEmptyLogs(dir), tryTables(settings)); err != nil {
		return nil, err
	}
	return badger.Open(settings)
}

// removeEmptyLogs clears what a kill leaves while Badger creates or deletes a
// log, and Badger then refuses to open.
func removeEmptyLogs(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		kind := filepath.Ext(entry.Name())
		if info, err := entry.Info(); err == nil && info.Size() == 0 && (kind == ".mem" || kind == ".vlog") {
			if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return err
}

// tryTables opens each table. Badger does that on goroutines of its own, where
// a panic would end the process. It also checks every block, since Badger's
// iterators and compactions take a damaged one for the end of its table.
func tryTables(settings badger.Options) error {
	f, err := os.Open(filepath.Join(settings.Dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	manifest, _, err := badger.ReplayManifestFile(f, 0, settings)
	if err != nil {
		return err
	}
	for id := range manifest.Tables {
		mapped, err := z.OpenMmapFile(table.NewFilename(id, settings.Dir), os.O_RDONLY, 0)
		if err != nil {
			return err
		}
		t, err := table.OpenTable(mapped, table.Options{ChkMode: settings.ChecksumVerificationMode})
		if err != nil {
			return err
		}
		if err := errors.Join(t.VerifyChecksum(), t.Close(-1)); err != nil {
			return err
		}
	}
	return nil
}

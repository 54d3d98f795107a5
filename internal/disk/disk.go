// Package disk writes files that survive a crash or a power cut: when a call
// returns, what it wrote is synced, and until then the old content stands.
// All that it makes, but for an Export, is private, since it is a map of the plant.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ErrLocked is returned by Lock for a folder that another process holds.
var ErrLocked = errors.New("in use by another gateway; stop that one, or give each its own folder with --data")

// Lock makes dir if need be, and holds it until the file is closed or the
// process ends.
func Lock(dir string) (*os.File, error) {
	if err := MakeFolder(dir); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(dir, "LOCK"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = ErrLocked
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), lock.Close())
	}
	return lock, nil
}

// MakeFolder makes dir and its parents, unless they exist.
func MakeFolder(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncParent(dir)
}

// List returns the names in a folder that the caller has locked, in order,
// having removed the files that a crash left half written. A folder that is
// missing is empty.
func List(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, ".") {
			_ = os.Remove(filepath.Join(dir, name)) // it only takes room
		} else {
			names = append(names, name)
		}
	}
	return names, err
}

// Remove deletes path, if it exists.
func Remove(path string) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return syncParent(path)
}

// SetAside renames something damaged, in place of the last such thing of its
// name, and returns an error that tells of both.
func SetAside(path string, damage error) error {
	aside := path + ".damaged"
	if err := errors.Join(os.RemoveAll(aside), os.Rename(path, aside)); err != nil {
		return fmt.Errorf("%w; it could not be set aside: %w", damage, err)
	}
	return fmt.Errorf("%w; it was set aside as %s", damage, aside)
}

// syncParent makes a name durable, which syncing its file does not.
func syncParent(path string) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Cause returns the system's reason for err, without the name of a temporary
// file, which would only confuse.
func Cause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

// A NewerError tells of a file that this version must neither read nor replace.
type NewerError struct {
	Path   string
	Format int
}

func (e NewerError) Error() string {
	return fmt.Sprintf("%s is in format %d, which needs a newer icsdqn; upgrade, or use another data folder", e.Path, e.Format)
}

package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// Write makes data the content of path.
func Write(path string, data []byte) error {
	f, err := begin(path, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return finish(f, err)
}

// Export is Write for a result that is meant for other people too.
func Export(path string, write func(io.Writer) error) error {
	f, err := begin(path, 0o644)
	if err != nil {
		return err
	}
	return finish(f, write(f))
}

// WriteAsOwner is Write for a command that root may run on a service's folder.
// The file then belongs to the folder's owner, who has to read it. As that
// owner could have put a link in its place, none is followed.
func WriteAsOwner(path string, data []byte) error {
	folder, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	f, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil && os.Geteuid() == 0 {
		owner := folder.Sys().(*syscall.Stat_t)
		err = f.Chown(int(owner.Uid), int(owner.Gid))
	}
	return finish(f, err)
}

// CheckWritable reports whether Write could begin.
func CheckWritable(path string) error {
	f, err := begin(path, 0o600)
	if err != nil {
		return err
	}
	return f.Cleanup()
}

// begin creates the file that will replace path. A link stays a link, and a
// file keeps its permissions.
func begin(path string, permissions fs.FileMode) (*renameio.PendingFile, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is a folder or a device")
	}
	return renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(permissions), renameio.WithExistingPermissions())
}

// finish puts f in its place, unless writing it gave an error.
func finish(f *renameio.PendingFile, err error) error {
	if err == nil {
		err = f.CloseAtomicallyReplace()
	}
	if err != nil {
		_ = f.Cleanup() // the first error is the one to tell
		return err
	}
	return syncParent(f.Name())
}

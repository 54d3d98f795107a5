package checkpoints

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"icsdqn/internal/input"
)

// Load reads the checkpoint at path, which may be gzip-compressed.
func Load(path string) (*Checkpoint, error) {
	f, err := input.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	sections, err := unpack(f)
	if err != nil {
		return nil, input.Explain(f.Name, err)
	}
	c, err := fromSections(sections)
	if err != nil {
		return nil, input.Explain(f.Name, err)
	}
	return c, nil
}

// LoadWithModel is Load for a caller that needs the Model.
func LoadWithModel(path string) (*Checkpoint, error) {
	c, err := Load(path)
	if err == nil && c.Model == nil {
		return nil, fmt.Errorf("%s: the checkpoint has no model of network traffic; make one with 'icsdqn train' or learn mode", path)
	}
	return c, err
}

// Save writes c to path. Whatever happens, path holds the old file or the
// whole new one, and after Save returns even a power cut leaves the new one.
func Save(path string, c *Checkpoint) error {
	sections, err := c.sections()
	if err != nil {
		return err
	}
	data, err := pack(sections)
	if err != nil {
		return err
	}
	return explainWrite(path, write(path, data))
}

// CheckWritable reports whether Save could write to path, so that a caller
// can fail before a long training and not after it.
func CheckWritable(path string) error {
	f, err := begin(path)
	if err == nil {
		err = f.Cleanup()
	}
	return explainWrite(path, err)
}

// begin creates the file that will replace path.
func begin(path string) (*renameio.PendingFile, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is a folder or a device")
	}
	// A checkpoint is a map of the plant, so a new one is private.
	return renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
}

func write(path string, data []byte) error {
	f, err := begin(path)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.CloseAtomicallyReplace()
	}
	if err != nil {
		_ = f.Cleanup() // the first error is the one to tell
		return err
	}
	// The rename is durable only once its folder is synced.
	folder, err := os.Open(filepath.Dir(f.Name()))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func explainWrite(path string, err error) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno // the temporary file's name would only confuse
	}
	return fmt.Errorf("cannot write %s: %w; name a file in a folder that exists, is writable and has room", path, err)
}

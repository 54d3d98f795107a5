package checkpoints

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"icsdqn/internal/disk"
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

// LoadWithModel is Load for a caller that needs a Model of network traffic.
func LoadWithModel(path string) (*Checkpoint, error) {
	c, err := LoadForScan(path)
	if err == nil && c.Schema != nil {
		return nil, fmt.Errorf("%s: the checkpoint is for the rows of a table, and would block all traffic; train one on a capture, or use learn mode", path)
	}
	return c, err
}

// LoadForScan is Load for a caller that needs a Model or a Classifier.
func LoadForScan(path string) (*Checkpoint, error) {
	c, err := Load(path)
	if err == nil && c.Model == nil && c.Classifier == nil {
		return nil, fmt.Errorf("%s: the checkpoint has no model of network traffic; make one with 'icsdqn train' or learn mode", path)
	}
	return c, err
}

// Decode reads a checkpoint from the bytes of its file.
func Decode(file []byte) (*Checkpoint, error) {
	sections, err := unpack(bytes.NewReader(file))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errDamaged
	}
	if err != nil {
		return nil, err
	}
	return fromSections(sections)
}

// Encode returns the bytes of c's file.
func (c *Checkpoint) Encode() ([]byte, error) {
	sections, err := c.sections()
	if err != nil {
		return nil, err
	}
	return pack(sections)
}

// Save writes c to path. Whatever happens, path holds the old file or the
// whole new one, and after Save returns even a power cut leaves the new one.
func Save(path string, c *Checkpoint) error {
	file, err := c.Encode()
	if err != nil {
		return err
	}
	return explainWrite(path, disk.Write(path, file))
}

// CheckWritable reports whether Save could write to path, so that a caller
// can fail before a long training and not after it.
func CheckWritable(path string) error { return explainWrite(path, disk.CheckWritable(path)) }

func explainWrite(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w; name a file in a folder that exists, is writable and has room", path, disk.Cause(err))
}

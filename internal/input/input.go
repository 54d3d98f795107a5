// Package input opens the files that users name, compressed or not.
package input

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
)

// A File is an input's content, decompressed. Peek tells its kind.
type File struct {
	*bufio.Reader
	// Name is what messages call the file.
	Name string
	// Size is the length on disk, or 0 for a pipe.
	Size int64

	raw *countingFile
}

const bufferSize = 256 << 10

var gzipMagic = []byte{0x1f, 0x8b}

// Open opens path, or standard input if path is "-". Its errors name the file.
func Open(path string) (*File, error) {
	f := &File{Name: "standard input", raw: &countingFile{file: os.Stdin}}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, Explain(path, err)
		}
		f.Name, f.raw.file = path, file
	}
	if err := f.start(); err != nil {
		_ = f.Close() // nothing was written
		return nil, Explain(f.Name, err)
	}
	return f, nil
}

func (f *File) start() error {
	info, err := f.raw.file.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return errors.New("is a folder; name a file inside it")
	}
	f.Size = info.Size()
	f.Reader = bufio.NewReaderSize(f.raw, bufferSize)
	if head, _ := f.Peek(len(gzipMagic)); bytes.Equal(head, gzipMagic) {
		packed := f.Reader
		unzipped, err := gzip.NewReader(packed)
		if err != nil {
			return err
		}
		taken := func() int64 { return f.Offset() - int64(packed.Buffered()) }
		f.Reader = bufio.NewReaderSize(&bombGuard{Reader: unzipped, packed: taken}, bufferSize)
	}
	if _, err = f.Peek(1); errors.Is(err, io.EOF) {
		return errors.New("the file is empty; check that it was saved or copied in full")
	}
	return err
}

// Offset returns how much of Size has been read. Any goroutine may call it.
func (f *File) Offset() int64 { return f.raw.offset.Load() }

// Close closes the file.
func (f *File) Close() error { return f.raw.file.Close() }

// Explain turns an error from reading the named file into one line that says
// what to try.
func Explain(name string, err error) error {
	var corrupt flate.CorruptInputError
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: %w; check the path", name, fs.ErrNotExist)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s: %w; check the file's owner and mode", name, fs.ErrPermission)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%s: the file is cut short; copy it again", name)
	case errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader), errors.As(err, &corrupt):
		return fmt.Errorf("%s: the compressed data is damaged; copy the file again", name)
	}
	return fmt.Errorf("%s: %w", name, err)
}

type countingFile struct {
	file   *os.File
	offset atomic.Int64
}

func (c *countingFile) Read(p []byte) (int, error) {
	n, err := c.file.Read(p)
	c.offset.Add(int64(n))
	return n, err
}

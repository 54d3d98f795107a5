package disk

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

const (
	logFormat = 1
	maxLine   = 16 << 20
)

type logHeader struct {
	Format int `json:"format"`
}

// A Log is a file of JSON lines that grows at its end: a header, then entries.
// Calls must not overlap.
type Log[T any] struct {
	path string
	// Lines counts the entries in the file.
	Lines int
}

// OpenLog calls each with the entries at path, oldest first. It writes
// nothing, so it works on a full disk. Damaged lines are skipped, and warn is
// told. A last line that a crash cut short is no damage.
func OpenLog[T any](path string, each func(T), warn func(error)) (*Log[T], error) {
	l := &Log[T]{path: path}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	lines.Buffer(nil, maxLine)
	lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		if len(data) == maxLine && bytes.IndexByte(data, '\n') < 0 {
			return len(data), data, nil
		}
		return bufio.ScanLines(data, false)
	})
	damaged := 0
	for first := true; lines.Scan(); first = false {
		var header logHeader
		var entry T
		switch {
		case first && json.Unmarshal(lines.Bytes(), &header) == nil && header.Format > 0:
			if header.Format > logFormat {
				return nil, NewerError{path, header.Format}
			}
		case json.Unmarshal(lines.Bytes(), &entry) == nil:
			l.Lines++
			each(entry)
		default:
			damaged++
		}
	}
	if damaged > 0 {
		warn(fmt.Errorf("%s has damaged lines, %d in all, which were skipped", path, damaged))
	}
	return l, lines.Err()
}

// Append adds entries. After an error it is as if none had been given.
func (l *Log[T]) Append(entries []T) error {
	f, err := os.OpenFile(l.path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return l.Rewrite(entries)
	} else if err != nil {
		return err
	}
	defer f.Close()
	var lines bytes.Buffer
	if err := encodeLines(&lines, entries); err != nil {
		return err
	}
	end, err := endOfLastLine(f)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(lines.Bytes(), end); err == nil {
		err = errors.Join(f.Truncate(end+int64(lines.Len())), f.Sync())
	}
	if err != nil {
		_ = f.Truncate(end) // the first error is the one to tell
		return err
	}
	l.Lines += len(entries)
	return nil
}

func endOfLastLine(f *os.File) (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	var block [512]byte
	for end := info.Size(); end > 0; end -= int64(len(block)) {
		start := max(0, end-int64(len(block)))
		n, err := f.ReadAt(block[:end-start], start)
		if i := bytes.LastIndexByte(block[:n], '\n'); i >= 0 || err != nil {
			return start + int64(i) + 1, err
		}
	}
	return 0, nil
}

// Rewrite replaces all the entries.
func (l *Log[T]) Rewrite(entries []T) error {
	lines := bytes.NewBuffer(fmt.Appendf(nil, "{\"format\":%d}\n", logFormat))
	if err := encodeLines(lines, entries); err != nil {
		return err
	}
	if err := Write(l.path, lines.Bytes()); err != nil {
		return err
	}
	l.Lines = len(entries)
	return nil
}

func encodeLines[T any](into *bytes.Buffer, entries []T) error {
	encoder := json.NewEncoder(into)
	for i := range entries {
		if err := encoder.Encode(&entries[i]); err != nil {
			return err
		}
	}
	return nil
}

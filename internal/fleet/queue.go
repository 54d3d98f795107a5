package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"icsdqn/internal/disk"
)

const (
	// queueBytes holds the lessons and receipts of some thousands of verdicts.
	queueBytes = 32 << 20
	// leastFile is the room that the smallest file takes.
	leastFile = 4096
)

var errQueueFull = errors.New("the queue for the hub is full; verdicts stay in force here, and are shared when there is room")

// A queue is sealed messages that wait for the hub, a file for each, in order.
// Any goroutine may add to it, and one takes from it.
type queue struct {
	dir   string
	limit int64

	mu      sync.Mutex
	waiting []queued
	bytes   int64
	last    uint64
}

type queued struct {
	number uint64
	topic  Topic
	bytes  int64
}

func openQueue(dir string, limit int64) (*queue, error) {
	names, err := disk.List(dir)
	if err != nil {
		return nil, err
	}
	q := &queue{dir: dir, limit: limit}
	for _, name := range names {
		digits, topic, _ := strings.Cut(name, ".")
		number, _ := strconv.ParseUint(digits, 10, 64)
		m := queued{number: number, topic: Topic(topic)}
		if info, err := os.Stat(q.path(m)); err == nil && info.Mode().IsRegular() {
			m.bytes = max(info.Size(), leastFile)
			q.push(m)
		}
	}
	return q, nil
}

func (q *queue) path(m queued) string {
	return filepath.Join(q.dir, fmt.Sprintf("%012d.%s", m.number, m.topic))
}

func (q *queue) push(m queued) {
	q.waiting, q.bytes, q.last = append(q.waiting, m), q.bytes+m.bytes, m.number
}

// add returns once the message is on disk. A full queue refuses it, and drops nothing.
func (q *queue) add(topic Topic, sealed []byte) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	m := queued{q.last + 1, topic, max(int64(len(sealed)), leastFile)}
	if q.bytes+m.bytes > q.limit {
		return errQueueFull
	}
	err := disk.MakeFolder(q.dir)
	if err == nil {
		err = disk.Write(q.path(m), sealed)
	}
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", q.dir, disk.Cause(err))
	}
	q.push(m)
	return nil
}

func (q *queue) list() []queued {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.waiting)
}

// drain gives each message to send, and removes it once that has succeeded.
// One that cannot be read is given as nil.
func (q *queue) drain(send func(Topic, []byte) error) error {
	for _, m := range q.list() {
		sealed, _ := os.ReadFile(q.path(m))
		if err := send(m.topic, sealed); err != nil {
			return err
		}
		if err := disk.Remove(q.path(m)); err != nil {
			return fmt.Errorf("cannot clear %s: %w", q.dir, disk.Cause(err))
		}
		q.mu.Lock()
		q.waiting, q.bytes = q.waiting[1:], q.bytes-m.bytes
		q.mu.Unlock()
	}
	return nil
}

// Package replay is the experience pool: recorded traffic, kept on disk in
// contiguous windows from which states can be computed again.
package replay

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"icsdqn/internal/disk"
	"icsdqn/record"
)

const (
	// A chunk is sealed at this size before compression, or at this age,
	// which is the most traffic that a crash can lose.
	chunkBytes = 64 << 10
	chunkAge   = time.Second
	// routineBacklog is how many chunks may wait for the disk. Badger stalls
	// for up to half a second, and this is two seconds at 100,000 records a
	// second. Chunks with an alert have room of their own beyond it.
	routineBacklog = 128
	backlog        = routineBacklog + 64
)

var errClosed = errors.New("the pool is closed")

// A Pool stores Records in the order that they are added. It is safe for
// concurrent use.
type Pool struct {
	dir      string
	id       string
	maxBytes int64
	warn     func(error)

	store   atomic.Pointer[store] // nil until there is room to open it
	trouble atomic.Pointer[error]
	shed    atomic.Uint64
	reading sync.RWMutex // Close waits for the readers

	mu   sync.Mutex
	open pending // the chunk being filled

	sealed  chan pending    // to the writer; never closed
	spare   chan []byte     // buffers back from the writer
	flushes chan chan error // to the writer; never closed
	closing chan struct{}   // Close closes it
	done    chan struct{}   // the writer closes it
}

type pending struct {
	chunk
	shelf shelf
}

// Open opens or creates the pool in dir, which the caller has to itself. Past
// maxBytes on disk, old traffic is thinned and evicted.
//
// It cannot fail, because traffic must flow without it. While the disk is
// full, Records are shed and Status says so. A damaged pool is set aside for
// an empty one. Warn is told of damage, perhaps from another goroutine.
func Open(dir string, maxBytes int64, warn func(error)) *Pool {
	p := newPool(dir, maxBytes, warn)
	go p.write()
	return p
}

func newPool(dir string, maxBytes int64, warn func(error)) *Pool {
	p := &Pool{
		dir: dir, id: rand.Text(), maxBytes: maxBytes, warn: warn,
		sealed:  make(chan pending, backlog),
		spare:   make(chan []byte, backlog),
		flushes: make(chan chan error),
		closing: make(chan struct{}),
		done:    make(chan struct{}),
	}
	if id, _ := os.ReadFile(p.idFile()); len(id) > 0 { // else connect writes it
		p.id = string(id)
	}
	p.trouble.Store(new(error))
	return p
}

func (p *Pool) idFile() string { return filepath.Join(p.dir, "id") }

// connect returns the store, opening it if that has not been possible so far.
func (p *Pool) connect() (*store, error) {
	if s := p.store.Load(); s != nil {
		return s, nil
	}
	dir := filepath.Join(p.dir, "db")
	open := func() (*store, error) {
		if err := disk.MakeFolder(dir); err != nil {
			return nil, err
		}
		return openStore(dir, p.maxBytes, p.warn)
	}
	err := disk.MakeFolder(p.dir)
	if stored, _ := os.ReadFile(p.idFile()); err == nil && string(stored) != p.id {
		err = disk.Write(p.idFile(), []byte(p.id))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write to %s: %w", p.dir, disk.Cause(err))
	}
	if err := needSpace(p.dir, spaceToWrite); err != nil {
		return nil, err
	}
	s, err := open()
	if err != nil && !passing(err) {
		p.warn(disk.SetAside(dir, fmt.Errorf("the recorded traffic in %s cannot be read (%.200s), so recording starts afresh", dir, err.Error())))
		s, err = open()
	}
	if err != nil {
		return nil, err
	}
	p.store.Store(s)
	return s, nil
}

// passing reports whether err lies with the machine, and not with the pool.
// Badger keeps only the text of most errors.
func passing(err error) bool {
	return slices.ContainsFunc([]error{fs.ErrPermission, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOSPC, syscall.EROFS}, func(cause error) bool {
		return strings.Contains(err.Error(), cause.Error())
	})
}

// ID returns text that tells this pool from every other, across restarts.
func (p *Pool) ID() string { return p.id }

// Add stores a copy of r. A Record marked normal joins the baseline. Add never
// waits for the disk: if that is behind, Records are shed and their window ends.
func (p *Pool) Add(r *record.Record, mark Mark) {
	on := recent
	if mark.Label == record.Normal {
		on = wholeBaseline
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open.shelf != on {
		p.seal()
		p.open.shelf = on
	}
	if p.open.append(r, mark); len(p.open.data) >= chunkBytes {
		p.seal()
	}
}

// Status is a Pool's state at one moment.
type Status struct {
	MaxBytes int64 `json:"max_bytes"`
	// The traffic's bytes, by class.
	Baseline int64 `json:"baseline_bytes"`
	Recent   int64 `json:"recent_bytes"`
	Thinned  int64 `json:"thinned_bytes"`
	// WholeSince is where the live traffic that has not been thinned begins.
	WholeSince time.Time `json:"whole_since,omitzero"`
	// Shed counts the Records that were added in this run but not stored.
	Shed uint64 `json:"shed"`
}

// Status returns the pool's state.
func (p *Pool) Status() Status {
	status := Status{MaxBytes: p.maxBytes, Shed: p.shed.Load()}
	if s := p.store.Load(); s != nil {
		status.Baseline = s.bytesOn(wholeBaseline) + s.bytesOn(thinBaseline)
		status.Recent, status.Thinned = s.bytesOn(recent), s.bytesOn(thinned)+s.bytesOn(rare)
		if whole := s.segmentsOf([]shelf{recent}); len(whole) > 0 {
			status.WholeSince = time.Unix(whole[0].earliest, 0).UTC()
		}
	}
	return status
}

// Trouble returns why Records cannot be stored just now, or nil.
func (p *Pool) Trouble() error { return *p.trouble.Load() }

// Flush waits until every Record added so far is shed or stored. Badger syncs
// only its newest memtable, so a power cut can still lose one that has just filled.
func (p *Pool) Flush() error {
	result := make(chan error)
	select {
	case p.flushes <- result:
		return <-result
	case <-p.done:
		return errClosed
	}
}

// Close stores what is waiting. No Add may overlap or follow it.
func (p *Pool) Close() error {
	p.reading.Lock()
	defer p.reading.Unlock()
	close(p.closing)
	<-p.done
	if s := p.store.Load(); s != nil {
		return s.close()
	}
	return nil
}

// seal hands the open chunk to the writer. A chunk that is shed still uses up
// its number, and that is how readers see the gap. The caller holds p.mu.
func (p *Pool) seal() {
	if p.open.records == 0 {
		return
	}
	next := pending{chunk{number: p.open.number + 1}, p.open.shelf}
	if waiting := len(p.sealed); waiting < routineBacklog || p.open.flagged && waiting < backlog {
		p.sealed <- p.open // has room, since only this sends
		select {
		case next.data = <-p.spare:
		default:
		}
	} else {
		p.shed.Add(uint64(p.open.records))
		next.data = p.open.data[:0]
	}
	p.open = next
}

// write is the only goroutine that changes the store.
func (p *Pool) write() {
	defer close(p.done)
	// Opening a full pool reads all its keys, which traffic must not wait for.
	_, err := p.connect()
	p.trouble.Store(&err)
	ticker := time.NewTicker(chunkAge)
	defer ticker.Stop()
	for {
		select {
		case c := <-p.sealed:
			p.put(c)
		case <-ticker.C:
			p.putAll()
			if p.Trouble() != nil { // shows a recovery even if no traffic comes
				s, err := p.connect()
				if err == nil {
					err = needSpace(s.dir, spaceToWrite)
				}
				p.trouble.Store(&err)
			}
		case result := <-p.flushes:
			p.putAll()
			if s := p.store.Load(); s != nil {
				result <- s.db.Sync()
			}
			close(result)
		case <-p.closing:
			p.putAll()
			return
		}
	}
}

func (p *Pool) put(c pending) {
	s, err := p.connect()
	if err == nil {
		err = s.put(c.shelf, &c.chunk)
	}
	if p.trouble.Store(&err); err != nil {
		p.shed.Add(uint64(c.records))
	}
	select {
	case p.spare <- c.data[:0]:
	default:
	}
}

func (p *Pool) putAll() {
	putWaiting := func() {
		for range len(p.sealed) {
			p.put(<-p.sealed)
		}
	}
	putWaiting() // makes room for the open chunk
	p.mu.Lock()
	p.seal()
	p.mu.Unlock()
	putWaiting()
}

// Package replay is the experience pool: recorded traffic, kept on disk in
// contiguous windows from which states can be computed again.
package replay

import (
	"sync"
	"sync/atomic"
	"time"

	"icsdqn/record"
)

const (
	// A chunk is sealed at this size before compression, or at this age,
	// which is the most traffic that a crash can lose.
	chunkBytes = 64 << 10
	chunkAge   = time.Second
	// backlog is how many chunks may wait for the disk. Badger stalls for up
	// to half a second, and this is that long at 100,000 records a second.
	backlog = 64
)

// A Pool stores Records in the order that they are added. It is safe for
// concurrent use.
type Pool struct {
	store *store
	warn  func(error)
	shed  atomic.Uint64

	mu   sync.Mutex
	open chunk // the one being filled

	sealed  chan chunk      // to the writer; never closed
	spare   chan []byte     // buffers back from the writer
	flushes chan chan error // to the writer; Close closes it
	done    chan struct{}   // the writer closes it
}

// Open opens or creates the pool in dir. Past maxBytes, the oldest traffic is
// evicted. Warn is called, from another goroutine, when storing starts to fail.
func Open(dir string, maxBytes int64, warn func(error)) (*Pool, error) {
	s, err := openStore(dir, maxBytes)
	if err != nil {
		return nil, err
	}
	p := newPool(s, warn)
	go p.write()
	return p, nil
}

func newPool(s *store, warn func(error)) *Pool {
	return &Pool{
		store: s,
		warn:  warn,
		// Skipping a number keeps this run's Records, whose exchange ids
		// start again, out of the last run's window.
		open:    chunk{number: s.lastNumber + 2},
		sealed:  make(chan chunk, backlog),
		spare:   make(chan []byte, backlog),
		flushes: make(chan chan error),
		done:    make(chan struct{}),
	}
}

// ID returns text that tells this pool from every other, across restarts.
func (p *Pool) ID() string { return p.store.id }

// Add stores a copy of r. It never waits for the disk: if that is behind,
// Records are shed and their window ends.
func (p *Pool) Add(r *record.Record, label record.Label) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open.append(r, label)
	if len(p.open.data) >= chunkBytes {
		p.seal()
	}
}

// EndWindow marks a gap: traffic is about to pass that will not be added.
func (p *Pool) EndWindow() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seal()
	p.open.number++
}

// Shed returns how many Records were added in this run but could not be stored.
func (p *Pool) Shed() uint64 { return p.shed.Load() }

// Flush waits until every Record added so far is shed or synced to disk.
func (p *Pool) Flush() error {
	result := make(chan error)
	p.flushes <- result
	return <-result
}

// Close stores what is waiting and releases the folder. No other call may
// overlap or follow it.
func (p *Pool) Close() error {
	close(p.flushes)
	<-p.done
	return p.store.close()
}

// seal hands the open chunk to the writer. A chunk that is shed still uses up
// its number, and that is how readers see the gap. The caller holds p.mu.
func (p *Pool) seal() {
	if p.open.records == 0 {
		return
	}
	next := chunk{number: p.open.number + 1}
	select {
	case p.sealed <- p.open:
		select {
		case next.data = <-p.spare:
		default:
		}
	default:
		p.shed.Add(uint64(p.open.records))
		next.data = p.open.data[:0]
	}
	p.open = next
}

// write is the only goroutine that changes the store.
func (p *Pool) write() {
	defer close(p.done)
	ticker := time.NewTicker(chunkAge)
	defer ticker.Stop()

	failing := false
	put := func(c chunk) {
		err := p.store.put(c.number, c.pack())
		if err != nil {
			p.shed.Add(uint64(c.records))
			if !failing {
				p.warn(err)
			}
		}
		failing = err != nil
		select {
		case p.spare <- c.data[:0]:
		default:
		}
	}
	putWaiting := func() {
		for range len(p.sealed) {
			put(<-p.sealed)
		}
	}
	putAll := func() {
		putWaiting() // makes room for the open chunk
		p.mu.Lock()
		p.seal()
		p.mu.Unlock()
		putWaiting()
	}

	for {
		select {
		case c := <-p.sealed:
			put(c)
		case <-ticker.C:
			putAll()
		case result, ok := <-p.flushes:
			putAll()
			if !ok {
				return
			}
			result <- p.store.db.Sync()
		}
	}
}

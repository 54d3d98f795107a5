package verdicts

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"icsdqn/features"
	"icsdqn/internal/disk"
	"icsdqn/internal/packed"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/replay"
)

const (
	format = 1
	// maxFileBytes bounds what a damaged file can make a reader allocate.
	maxFileBytes = 64 << 20
	// trafficBytes is the encoded traffic of all verdicts past which
	// repeats are thinned. Decoded for learning, it is four times that.
	trafficBytes = 8 << 20
)

// ErrUnknown is returned for an ID that a Store does not have.
var ErrUnknown = errors.New("there is no such verdict; 'icsdqn verdict list' shows them")

// A Store is a folder with a file for each verdict. Nothing is ever evicted,
// and every change is synced before it returns. It is safe for concurrent use.
type Store struct {
	dir        string
	maxTraffic int

	mu     sync.Mutex
	stored []stored // by ID
	lastID uint64
}

// stored is the content of a file. See docs/formats.md.
type stored struct {
	Format int `json:"format"`
	Verdict
	Thinned bool   `json:"thinned,omitempty"`
	Traffic []byte `json:"traffic"`
}

// Open reads the verdicts in dir, which the caller has to itself. A damaged
// one is set aside, and warn is told.
func Open(dir string, warn func(error)) (*Store, error) {
	names, err := disk.List(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, maxTraffic: trafficBytes}
	for _, name := range names {
		digits, kind, _ := strings.Cut(name, ".")
		id, _ := strconv.ParseUint(digits, 10, 64)
		if s.lastID = max(s.lastID, id); id == 0 || kind != "json.gz" {
			continue
		}
		switch v, err := read(s.path(id)); {
		case v.Format > format:
			return nil, disk.NewerError{Path: s.path(id), Format: v.Format}
		case errors.Is(err, fs.ErrPermission):
			return nil, err
		case err != nil || v.ID != id:
			warn(disk.SetAside(s.path(id), fmt.Errorf("verdict %d is damaged, and no longer in force", id)))
		default:
			s.stored = append(s.stored, v)
		}
	}
	return s, nil
}

func (s *Store) path(id uint64) string { return filepath.Join(s.dir, fmt.Sprintf("%08d.json.gz", id)) }

func read(path string) (v stored, err error) {
	file, err := os.ReadFile(path)
	if err == nil {
		v, err = packed.Decode[stored](file, maxFileBytes)
	}
	if err == nil {
		_, err = replay.Decode(v.Traffic)
	}
	return v, err
}

func (s *Store) write(v stored) error {
	file, err := packed.Encode(v, gzip.DefaultCompression)
	if err = errors.Join(err, disk.MakeFolder(s.dir)); err == nil {
		err = disk.Write(s.path(v.ID), file)
	}
	if err != nil {
		return fmt.Errorf("cannot store the verdict in %s: %w; put that right, and try again", s.dir, disk.Cause(err))
	}
	return nil
}

// Add stores a standing verdict under the next ID, and returns it.
func (s *Store) Add(v Verdict, traffic record.Window) (Verdict, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v.ID, v.State = s.lastID+1, Standing
	added := stored{Format: format, Verdict: v, Traffic: replay.Encode(traffic)}
	if err := s.write(added); err != nil {
		return Verdict{}, err
	}
	s.lastID, s.stored = v.ID, append(s.stored, added)
	s.thinOldest()
	return v, nil
}

// thinOldest drops repeats from the oldest verdicts until all of them fit.
func (s *Store) thinOldest() {
	total := 0
	for i := range s.stored {
		total += len(s.stored[i].Traffic)
	}
	for i := 0; i < len(s.stored) && total > s.maxTraffic; i++ {
		// A rate is learned from the repeats themselves.
		if v := s.stored[i]; !v.Thinned && (v.Label == Attack || v.Kind != floodKind) {
			v.Thinned, v.Traffic = true, replay.Encode(thin(v.window(), v.Label.ForRecords()))
			if s.write(v) != nil {
				return // it stays whole, and the next Add tries again
			}
			total -= len(s.stored[i].Traffic) - len(v.Traffic)
			s.stored[i] = v
		}
	}
}

var floodKind = policy.Verdict{Finding: features.Finding{Cause: features.Flooding}}.Signature()

func (v *stored) window() record.Window {
	w, _ := replay.Decode(v.Traffic) // it was checked on reading
	return w
}

// SetState withdraws, suspends or reinstates a verdict, and returns it.
func (s *Store) SetState(id uint64, state State) (Verdict, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.stored, func(v stored) bool { return v.ID == id })
	if i < 0 {
		return Verdict{}, ErrUnknown
	}
	v := s.stored[i]
	v.State = state
	if err := s.write(v); err != nil {
		return Verdict{}, err
	}
	s.stored[i] = v
	return v.Verdict, nil
}

// List returns every verdict, oldest first.
func (s *Store) List() []Verdict {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := make([]Verdict, len(s.stored))
	for i := range s.stored {
		list[i] = s.stored[i].Verdict
	}
	return list
}

// Standing yields the verdicts in force, oldest first, with their traffic.
func (s *Store) Standing(yield func(Verdict, record.Window) bool) {
	s.mu.Lock()
	all := slices.Clone(s.stored)
	s.mu.Unlock()
	for i := range all {
		if all[i].State == Standing && !yield(all[i].Verdict, all[i].window()) {
			return
		}
	}
}

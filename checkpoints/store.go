package checkpoints

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"icsdqn/internal/disk"
)

// retained is how many of the newest checkpoints a Store keeps. It also keeps
// the pinned ones, and the roots of all these.
const retained = 50

// ErrNotStored is returned for a number that a Store does not have.
var ErrNotStored = errors.New("there is no such checkpoint; 'icsdqn checkpoints list' shows those that are kept")

// A Store is a folder of numbered checkpoints. The newest is the one in use: a
// rollback adds a copy of an older one. It is safe for concurrent use.
type Store struct {
	dir string

	mu      sync.Mutex
	entries []Entry // oldest first
	last    uint64  // the highest number ever given
}

// An Entry describes a stored checkpoint.
type Entry struct {
	Lineage
	Pinned bool `json:"pinned"`
	Bytes  int  `json:"bytes"`
}

// OpenStore reads the store in dir, which the caller has to itself, and returns
// the newest checkpoint that is whole, or nil. Damaged ones are set aside, and
// warn is told.
func OpenStore(dir string, warn func(error)) (s *Store, newest *Checkpoint, err error) {
	names, err := disk.List(dir)
	if err != nil {
		return nil, nil, err
	}
	s = &Store{dir: dir}
	for _, name := range slices.Backward(names) {
		digits, kind, _ := strings.Cut(name, ".")
		number, _ := strconv.ParseUint(digits, 10, 64)
		if s.last = max(s.last, number); number == 0 || kind != "ckpt" {
			continue
		}
		file, err := os.ReadFile(s.path(number))
		if errors.Is(err, fs.ErrPermission) {
			return nil, nil, err
		}
		entry := Entry{Pinned: slices.Contains(names, digits+".pin"), Bytes: len(file)}
		if err == nil {
			entry.Lineage, err = readLineage(file)
		}
		if err == nil && newest == nil {
			newest, err = Decode(file)
		}
		switch {
		case errors.Is(err, errNewer):
			return nil, nil, fmt.Errorf("%s: %w", s.path(number), err)
		case err != nil:
			warn(disk.SetAside(s.path(number), fmt.Errorf("checkpoint %d is damaged", number)))
		default:
			s.entries = append(s.entries, entry)
		}
	}
	slices.Reverse(s.entries)
	return s, newest, nil
}

// Newest returns the path of the newest checkpoint in a Store's folder, or "".
// It needs no lock.
func Newest(dir string) string {
	entries, _ := os.ReadDir(dir)
	for _, e := range slices.Backward(entries) {
		if filepath.Ext(e.Name()) == ".ckpt" {
			return filepath.Join(dir, e.Name())
		}
	}
	return ""
}

// readLineage checks the file, and decodes only its small part.
func readLineage(file []byte) (l Lineage, err error) {
	sections, err := unpack(bytes.NewReader(file))
	i := slices.IndexFunc(sections, func(s section) bool { return s.name == lineageSection })
	if i < 0 {
		return l, cmp.Or(err, errDamaged)
	}
	err = json.Unmarshal(sections[i].data, &l)
	return l, err
}

func (s *Store) path(number uint64) string { return s.file(number, "ckpt") }

func (s *Store) file(number uint64, kind string) string {
	return filepath.Join(s.dir, fmt.Sprintf("%08d.%s", number, kind))
}

// Add stores c under the next number, and returns the Lineage that it then has.
func (s *Store) Add(c Checkpoint) (Lineage, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &c.Lineage
	l.Number = s.last + 1
	l.Root = cmp.Or(l.Root, l.Number)
	file, err := c.Encode()
	if err == nil {
		err = disk.MakeFolder(s.dir)
	}
	if err == nil {
		err = disk.Write(s.path(l.Number), file)
	}
	if err != nil {
		return Lineage{}, fmt.Errorf("cannot store a checkpoint in %s: %w", s.dir, disk.Cause(err))
	}
	s.last, s.entries = l.Number, append(s.entries, Entry{Lineage: *l, Bytes: len(file)})
	s.prune()
	return *l, nil
}

func (s *Store) prune() {
	keep := map[uint64]bool{}
	for i, e := range s.entries {
		if e.Pinned || i >= len(s.entries)-retained {
			keep[e.Number], keep[e.Root] = true, true
		}
	}
	// One that cannot be removed stays listed, and is tried again next time.
	s.entries = slices.DeleteFunc(s.entries, func(e Entry) bool { return !keep[e.Number] && os.Remove(s.path(e.Number)) == nil })
}

// List returns the entries, newest first.
func (s *Store) List() []Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := slices.Clone(s.entries)
	slices.Reverse(entries)
	return entries
}

func (s *Store) find(number uint64) (*Entry, error) {
	if i := slices.IndexFunc(s.entries, func(e Entry) bool { return e.Number == number }); i >= 0 {
		return &s.entries[i], nil
	}
	return nil, ErrNotStored
}

// Has reports whether a checkpoint is stored.
func (s *Store) Has(number uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.find(number)
	return err == nil
}

// Load returns a stored checkpoint and its entry.
func (s *Store) Load(number uint64) (*Checkpoint, Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, err := s.find(number)
	if err != nil {
		return nil, Entry{}, err
	}
	c, err := Load(s.path(number))
	return c, *e, err
}

// Pin keeps a checkpoint however old it gets, or ends that.
func (s *Store) Pin(number uint64, pinned bool) (Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, err := s.find(number)
	if err != nil {
		return Entry{}, err
	}
	if pinned {
		err = disk.Write(s.file(number, "pin"), nil)
	} else {
		err = disk.Remove(s.file(number, "pin"))
	}
	if err != nil {
		return Entry{}, fmt.Errorf("cannot write to %s: %w", s.dir, disk.Cause(err))
	}
	e.Pinned = pinned
	return *e, nil
}

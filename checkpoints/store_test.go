package checkpoints

import (
	"slices"
	"testing"
)

func TestRetentionKeepsPinsAndRoots(t *testing.T) {
	dir := t.TempDir()
	s, _, err := OpenStore(dir, func(err error) { t.Error(err) })
	must(t, err)
	add := func(root uint64) {
		_, err := s.Add(Checkpoint{Lineage: Lineage{Root: root}})
		must(t, err)
	}
	for _, root := range []uint64{0, 1, 1, 0, 0} {
		add(root)
	}
	_, err = s.Pin(3, true)
	must(t, err)
	for range retained + 1 {
		add(5)
	}

	s, newest, err := OpenStore(dir, func(err error) { t.Error(err) })
	must(t, err)
	var old []uint64
	for _, e := range s.List()[retained:] {
		old = append(old, e.Number)
	}
	if !slices.Equal(old, []uint64{5, 3, 1}) || newest.Lineage.Number != retained+6 {
		t.Errorf("kept %v beside the newest, of which %d is in use", old, newest.Lineage.Number)
	}
}

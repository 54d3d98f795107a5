package disk

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"icsdqn/internal/testenv"
)

var must = testenv.Must

func openNumbers(t *testing.T, path string, keep int) *Journal[int] {
	t.Helper()
	j, err := OpenJournal[int](path, keep, func(err error) { t.Error(err) })
	must(t, err)
	return j
}

func TestJournalCutAnywhereKeepsItsWholeLines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "numbers")
	const whole = "{\"format\":1}\n100\n200\n"
	for size := len(whole) - 8; size <= len(whole); size++ {
		must(t, os.WriteFile(path, []byte(whole[:size]), 0o600))
		must(t, openNumbers(t, path, 0).Add(7))
		want := append([]int{100, 200}[:(size-len(whole)+8)/4], 7)
		if slices.Reverse(want); !slices.Equal(openNumbers(t, path, 0).Newest(), want) {
			t.Errorf("cut to %d bytes, it holds %v, want %v", size, openNumbers(t, path, 0).Newest(), want)
		}
	}
}

func TestJournalSavesLaterWhatTheDiskRefused(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing")
	path := filepath.Join(dir, "numbers")
	j := openNumbers(t, path, 3)
	if j.Add(1) == nil {
		t.Fatal("saved in a missing folder")
	}
	must(t, errors.Join(MakeFolder(dir), j.Save()))
	if got := openNumbers(t, path, 3).Newest(); !slices.Equal(got, []int{1}) {
		t.Errorf("it holds %v", got)
	}
	for n := range 20 {
		must(t, j.Add(n))
	}
	if got := openNumbers(t, path, 0).Newest(); len(got) > 6 || !slices.Equal(got[:3], []int{19, 18, 17}) {
		t.Errorf("it holds %v", got)
	}
}

func TestJournalSkipsDamageAndTells(t *testing.T) {
	path, warnings := filepath.Join(t.TempDir(), "numbers"), 0
	must(t, os.WriteFile(path, []byte("{\"format\":1}\n1\n\x00\x00\n3\n"), 0o600))
	j, err := OpenJournal[int](path, 0, func(error) { warnings++ })
	if err != nil || warnings != 1 || !slices.Equal(j.Newest(), []int{3, 1}) {
		t.Errorf("%v, with %d warnings: %v", j.Newest(), warnings, err)
	}
}

// FuzzJournal demands that, whatever a file holds, what is added to it is read back.
func FuzzJournal(f *testing.F) {
	testenv.AddMutants(f, []byte("{\"format\":1}\n100\n200\n3"))
	path := filepath.Join(f.TempDir(), "numbers")
	f.Fuzz(func(t *testing.T, content []byte) {
		must(t, os.WriteFile(path, content, 0o600))
		j, err := OpenJournal[int](path, 0, func(error) {})
		if _, newer := errors.AsType[NewerError](err); newer {
			return
		}
		must(t, err)
		must(t, j.Add(7))
		again, err := OpenJournal[int](path, 0, func(error) {})
		if must(t, err); !slices.Equal(again.Newest(), j.Newest()) {
			t.Errorf("held %v, and then %v", j.Newest(), again.Newest())
		}
	})
}

package checkpoints

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"icsdqn/internal/learner"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/policy"
	"icsdqn/record"
)

var must = testenv.Must

func traffic(seed uint64) sim.GasTraffic {
	return sim.GasTraffic{Seed: seed, Cycles: 200, Start: time.Unix(1e9, 0), Period: time.Second}
}

var train = sync.OnceValues(func() (*learner.Result, error) {
	var w record.Window
	for r := range traffic(1).Records() {
		w.Append(r, record.Normal)
	}
	return learner.Train(context.Background(), []record.Window{w}, learner.DefaultSettings(), func(string, int, int) {})
})

func trained(tb testing.TB) *Checkpoint {
	tb.Helper()
	result, err := train()
	must(tb, err)
	return &Checkpoint{Model: result.Model, Training: result.Training, Pool: "POOL"}
}

// edited returns a checkpoint's file after a change to its sections, with the
// checksum right.
func edited(tb testing.TB, edit func([]section) []section) []byte {
	tb.Helper()
	sections, err := trained(tb).sections()
	must(tb, err)
	file, err := pack(edit(sections))
	must(tb, err)
	return file
}

func loadBytes(t *testing.T, file []byte) (*Checkpoint, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model")
	must(t, os.WriteFile(path, file, 0o600))
	return LoadWithModel(path)
}

func zipped(t *testing.T, data []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	must(t, err)
	must(t, w.Close())
	return out.Bytes()
}

func TestLoadedModelJudgesTheSame(t *testing.T) {
	saved, path := trained(t), filepath.Join(t.TempDir(), "model")
	must(t, Save(path, saved))
	file, err := os.ReadFile(path)
	must(t, err)
	for _, file := range [][]byte{file, zipped(t, file)} {
		loaded, err := loadBytes(t, file)
		must(t, err)
		if loaded.Training.Summary() != saved.Training.Summary() || loaded.Pool != saved.Pool || loaded.Model.Threshold != saved.Model.Threshold {
			t.Errorf("loaded %+v, saved %+v", loaded, saved)
		}
		before, after := policy.NewEngine(saved.Model, policy.Enforce), policy.NewEngine(loaded.Model, policy.Enforce)
		for r := range traffic(2).Records() {
			if want, got := before.Judge(r), after.Judge(r); got.Score != want.Score || got.Reason(r) != want.Reason(r) {
				t.Fatalf("verdict %+v, want %+v", got, want)
			}
		}
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	good := edited(t, slices.Clone)
	changed := func(at int) []byte {
		file := slices.Clone(good)
		file[at] ^= 0x40
		return file
	}
	without := func(name string) []byte {
		return edited(t, func(s []section) []section {
			return slices.DeleteFunc(s, func(s section) bool { return s.name == name })
		})
	}
	with := func(name string, data ...byte) []byte {
		return edited(t, func(s []section) []section { return append(s, section{name, data}) })
	}
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"empty":           {nil, "the file is empty"},
		"cut in header":   {good[:5], "cut short"},
		"cut in body":     {good[:len(good)/2], "cut short"},
		"cut in checksum": {good[:len(good)-1], "cut short"},
		"cut gzip":        {zipped(t, good)[:1000], "cut short"},
		"flipped bit":     {changed(len(good) / 2), "damaged"},
		"huge length":     {changed(headerSize - 1), "damaged"},
		"extra byte":      {append(slices.Clone(good), '\n'), "damaged"},
		"text":            {[]byte("a,b\n"), "not a checkpoint"},
		"newer format":    {changed(len(magic)), "newer icsdqn"},
		"newer section":   {with("from the future"), "newer icsdqn"},
		"no network":      {without("network"), "damaged"},
		"no threshold":    {without("threshold"), "damaged"},
		"NaN threshold":   {with("threshold", 0xff, 0xff, 0xff, 0x7f), "damaged"},
		"bad profile":     {with("profile", 1, 2, 3), "profile cannot be used"},
		"no model":        {edited(t, func([]section) []section { return nil }), "has no model"},
	} {
		if _, err := loadBytes(t, c.file); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want one line with %q", name, err, c.want)
		}
	}
}

func TestNoChangedByteGoesUnnoticed(t *testing.T) {
	good := edited(t, slices.Clone)
	rng := rand.New(rand.NewPCG(1, 1))
	for at := 0; at < len(good); at += 1 + rng.IntN(1+at/20) {
		file := slices.Clone(good)
		file[at] ^= byte(1 + rng.IntN(math.MaxUint8))
		if _, err := unpack(bytes.NewReader(file)); err == nil {
			t.Fatalf("a change at byte %d was accepted", at)
		}
	}
}

func TestSaveReplacesOnlyFiles(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "model"), filepath.Join(dir, "current")
	must(t, CheckWritable(path))
	must(t, Save(path, new(Checkpoint)))
	must(t, os.Symlink(path, link))
	must(t, Save(link, trained(t)))
	_, err := LoadWithModel(path)
	must(t, err)
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("saved as %v, %v", info, err)
	}
	for _, bad := range []string{dir, filepath.Join(dir, "missing", "model")} {
		if Save(bad, trained(t)) == nil || CheckWritable(bad) == nil {
			t.Errorf("%s was taken as writable", bad)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) != 2 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestHollowSectionsAreRefusedUndecoded(t *testing.T) {
	nothings := strings.Repeat("{},", 1_000_000) + "{}"
	var memory bytes.Buffer
	zipped := gzip.NewWriter(&memory)
	_, err := zipped.Write([]byte(`{"Guard":{"Rows":[` + nothings + "]}}"))
	must(t, errors.Join(err, zipped.Close()))
	for _, s := range []section{{"profile", []byte(`{"Blocks":[{"Points":[` + nothings + "]}]}")}, {"memory", memory.Bytes()}} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := fromSections([]section{s})
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; err == nil || taken > 30<<20 {
			t.Errorf("%s: took %d MB, and gave %v", s.name, taken>>20, err)
		}
	}
}

func bodyOf(file []byte) []byte { return file[headerSize : len(file)-sha256.Size] }

// checkSections goes behind the checksum, which anyone can compute: what splits
// must pack to the same bytes, and what loads must judge without a panic.
func checkSections(t *testing.T, data []byte) {
	sections, err := split(data)
	if err != nil {
		return
	}
	if file, err := pack(sections); err != nil || !bytes.Equal(bodyOf(file), data) {
		t.Fatalf("packed to other bytes: %v", err)
	}
	if c, err := fromSections(sections); err == nil && c.Model != nil {
		engine := policy.NewEngine(c.Model, policy.Enforce)
		for r := range traffic(2).Records() {
			engine.Judge(r).Reason(r)
		}
	}
}

func TestMutatedSections(t *testing.T) {
	random, whole := rand.New(rand.NewPCG(1, 2)), bodyOf(edited(t, slices.Clone))
	headers := bytes.Index(whole, []byte("\x07network")) + 60 // the profile, and the network's shape
	for range 200 {
		data := slices.Clone(whole)
		data[headers-1-random.IntN(1+random.IntN(headers))] = "\x00\x01\x7f\xff19"[random.IntN(6)]
		checkSections(t, data)
	}
}

func FuzzSections(f *testing.F) {
	f.Add(bodyOf(edited(f, slices.Clone)))
	f.Add([]byte("\x04pool\x01\x00\x00\x00x"))
	f.Fuzz(checkSections)
}

package replay

import (
	"bufio"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"icsdqn/internal/testenv"
	"icsdqn/record"
)

const (
	roomy     = 1 << 30
	unlimited = math.MaxInt32
	victimEnv = "REPLAY_TEST_VICTIM"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimEnv); dir != "" {
		recordUntilKilled(dir)
	}
	goleak.VerifyTestMain(m)
}

// poll returns the nth write of a master that writes ten times a second.
func poll(n int, values ...float64) *record.Record {
	return &record.Record{
		Time:     time.Unix(1e9, int64(n)*1e8).UTC(),
		Client:   netip.MustParseAddr("192.0.2.1"),
		Device:   record.Device{Addr: netip.MustParseAddr("192.0.2.2"), Unit: 4},
		Op:       record.Operation{Function: 16, Changes: true, Write: record.Span{Table: record.HoldingRegisters, Start: 10, Count: uint32(len(values))}},
		Exchange: uint64(n),
		Values:   values,
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func open(tb testing.TB, dir string, maxBytes int64) *Pool {
	tb.Helper()
	p, err := Open(dir, maxBytes, func(err error) { tb.Error(err) })
	must(tb, err)
	return p
}

// addPolls adds polls from up to to, no faster than the disk takes them.
func addPolls(tb testing.TB, p *Pool, from, to int) {
	tb.Helper()
	for n := from; n < to; n++ {
		p.Add(poll(n, 5), record.Normal)
		if n%20_000 == 0 {
			must(tb, p.Flush())
		}
	}
}

// spans returns each window's first poll and the one after its last, having
// checked that none is missing in between.
func spans(t *testing.T, p *Pool, limit int) (spans [][2]int) {
	t.Helper()
	windows, err := p.Windows(t.Context(), limit)
	must(t, err)
	for _, w := range windows {
		first := int(w.Records[0].Exchange)
		for i, r := range w.Records {
			if int(r.Exchange) != first+i || w.Labels[i] != record.Normal {
				t.Fatalf("record %d of the window from %d is poll %d, label %d", i, first, r.Exchange, w.Labels[i])
			}
		}
		spans = append(spans, [2]int{first, first + len(w.Records)})
	}
	return spans
}

func wantSpans(t *testing.T, p *Pool, want ...[2]int) {
	t.Helper()
	if got := spans(t, p, unlimited); !slices.Equal(got, want) {
		t.Errorf("windows %v, want %v", got, want)
	}
}

func TestWindowsEndOnlyAtGapsAndRestarts(t *testing.T) {
	dir := t.TempDir()
	p := open(t, dir, roomy)
	id := p.ID()
	wantSpans(t, p)
	addPolls(t, p, 0, 10_000)
	p.EndWindow()
	addPolls(t, p, 10_000, 10_010)
	must(t, p.Close())

	p = open(t, dir, roomy)
	addPolls(t, p, 10_010, 10_020)
	wantSpans(t, p, [2]int{0, 10_000}, [2]int{10_000, 10_010}, [2]int{10_010, 10_020})
	if p.ID() != id || id == "" {
		t.Errorf("id %q became %q", id, p.ID())
	}
	must(t, p.Close())
}

func TestStalledDiskShedsAndEndsTheWindow(t *testing.T) {
	s, err := openStore(t.TempDir(), roomy)
	must(t, err)
	p := newPool(s, func(err error) { t.Error(err) })
	added := 0
	for ; p.Shed() == 0; added++ { // with no writer, an Add that waited would hang
		p.Add(poll(added, 5), record.Normal)
	}
	go p.write()
	must(t, p.Flush())
	addPolls(t, p, added, added+10)
	wantSpans(t, p, [2]int{0, added - int(p.Shed())}, [2]int{added, added + 10})
	must(t, p.Close())
}

func TestEvictionReclaimsDisk(t *testing.T) {
	const maxBytes, polls = 2 << 20, 6000 // of 1 kB that does not compress
	dir := t.TempDir()
	rng := rand.New(rand.NewPCG(1, 1))
	values := make([]float64, 125)
	for run := range 2 { // the second must count what the first left
		p := open(t, dir, maxBytes)
		for n := run * polls / 2; n < (run+1)*polls/2; n++ {
			for i := range values {
				values[i] = rng.Float64()
			}
			p.Add(poll(n, values...), record.Normal)
			if n%1000 == 0 {
				must(t, p.Flush())
			}
		}
		got := spans(t, p, unlimited)
		if len(got) != 1 || got[0][1] != (run+1)*polls/2 || got[0][1]-got[0][0] < 1500 {
			t.Errorf("kept %v, want about the newest 2,000", got)
		}
		must(t, p.Close())
	}
	tables, _ := filepath.Glob(filepath.Join(dir, "*.sst"))
	var onDisk int64
	for _, table := range tables {
		info, err := os.Stat(table)
		must(t, err)
		onDisk += info.Size()
	}
	if onDisk > maxBytes || onDisk < maxBytes/2 {
		t.Errorf("%d bytes on disk, want just under %d", onDisk, maxBytes)
	}
}

func TestLimitKeepsRareEventsAndSpreadsTheRest(t *testing.T) {
	const polls, limit, rareJob, peak = 100_000, 16_000, 23_456, 61_234
	p := open(t, t.TempDir(), roomy)
	addPolls(t, p, 0, rareJob)
	p.Add(poll(rareJob, 5, 5), record.Normal)
	addPolls(t, p, rareJob+1, peak)
	p.Add(poll(peak, 99), record.Normal)
	addPolls(t, p, peak+1, polls)

	got := spans(t, p, limit)
	for _, n := range []int{rareJob, peak, polls - 1} {
		if !slices.ContainsFunc(got, func(s [2]int) bool { return s[0] <= n && n < s[1] }) {
			t.Errorf("poll %d is not in %v", n, got)
		}
	}
	total, previous := 0, 0
	for _, s := range got {
		if s[0]-previous > polls/3 {
			t.Errorf("nothing between polls %d and %d", previous, s[0])
		}
		total, previous = total+s[1]-s[0], s[1]
	}
	if total > limit || total < limit*3/4 {
		t.Errorf("read %d records, want nearly %d", total, limit)
	}
	if got := spans(t, p, 1); len(got) != 1 || got[0][1]-got[0][0] != 1 {
		t.Errorf("a limit of 1 read %v", got)
	}
	must(t, p.Close())
}

func TestFolderInUse(t *testing.T) {
	dir := t.TempDir()
	p := open(t, dir, roomy)
	if _, err := Open(dir, roomy, nil); err == nil || !strings.Contains(err.Error(), "in use by another gateway") {
		t.Errorf("second Open: %v", err)
	}
	must(t, p.Close())
}

// recordUntilKilled prints how many polls are safe after each flush. Its pool
// is so small that a kill often lands in an eviction.
func recordUntilKilled(dir string) {
	p, err := Open(dir, 64<<10, func(err error) { panic(err) })
	if err != nil {
		panic(err)
	}
	for n := range 10_000_000 {
		p.Add(poll(n, float64(rand.Uint32())), record.Normal)
		if n%1000 == 999 && p.Flush() == nil {
			fmt.Println(n + 1)
		}
	}
	os.Exit(1)
}

func TestSurvivesKill(t *testing.T) {
	dir := t.TempDir()
	for round := range 4 {
		victim := exec.Command(os.Args[0])
		victim.Env = append(os.Environ(), victimEnv+"="+dir)
		victim.Stderr = os.Stderr
		pipe, err := victim.StdoutPipe()
		must(t, err)
		must(t, victim.Start())
		flushed, out := 0, bufio.NewReader(pipe)
		for range 1 + 6*round {
			_, err = fmt.Fscanln(out, &flushed)
			must(t, err)
		}
		time.Sleep(rand.N(10 * time.Millisecond))
		must(t, victim.Process.Kill())
		_ = victim.Wait()
		// What a kill leaves if it lands just as Badger creates a log.
		must(t, os.WriteFile(filepath.Join(dir, "09999.mem"), nil, 0o600))

		p := open(t, dir, roomy)
		if got := spans(t, p, unlimited); len(got) == 0 || got[len(got)-1][1] < flushed {
			t.Errorf("kept %v, but %d polls were flushed", got, flushed)
		}
		must(t, p.Close())
	}
}

func TestFullDisk(t *testing.T) {
	testenv.Root(t)
	disk := t.TempDir()
	if err := unix.Mount("tmpfs", disk, "tmpfs", 0, "size=160m"); err != nil {
		testenv.Missing(t, "needs to mount a tmpfs: %v", err)
	}
	defer func() { must(t, unix.Unmount(disk, unix.MNT_DETACH)) }()
	var warnings []error
	p, err := Open(filepath.Join(disk, "pool"), roomy, func(err error) { warnings = append(warnings, err) })
	must(t, err)
	addPolls(t, p, 0, 100)
	must(t, p.Flush())

	filler, err := os.Create(filepath.Join(disk, "filler"))
	must(t, err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	addPolls(t, p, 100, 5000)
	wantSpans(t, p, [2]int{0, 100})
	if len(warnings) != 1 || p.Shed() != 4900 {
		t.Errorf("shed %d and warned %v, want 4900 and one warning", p.Shed(), warnings)
	}
	if _, err := Open(filepath.Join(disk, "other"), roomy, nil); err == nil || !strings.Contains(err.Error(), "make room") {
		t.Errorf("Open on a full disk: %v", err)
	}

	must(t, filler.Truncate(0))
	must(t, filler.Close())
	addPolls(t, p, 5000, 5100)
	wantSpans(t, p, [2]int{0, 100}, [2]int{5000, 5100})
	must(t, p.Close())
}

func BenchmarkAdd(b *testing.B) {
	p := open(b, b.TempDir(), roomy)
	r := poll(0, make([]float64, 18)...)
	b.ReportAllocs()
	for b.Loop() {
		r.Exchange++
		p.Add(r, record.Normal)
	}
	must(b, p.Close())
}

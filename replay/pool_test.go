package replay

import (
	"bufio"
	"errors"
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

var normal = Mark{Label: record.Normal}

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

var must = testenv.Must

func open(tb testing.TB, dir string, maxBytes int64) *Pool {
	tb.Helper()
	p := Open(dir, maxBytes, func(err error) { tb.Error(err) })
	must(tb, p.Trouble())
	return p
}

// addPolls adds polls from up to to, no faster than the disk takes them.
func addPolls(tb testing.TB, p *Pool, from, to int) {
	tb.Helper()
	for n := from; n < to; n++ {
		p.Add(poll(n, 5), normal)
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
	p.Add(poll(0, 5), Mark{}) // live traffic, which is no part of the baseline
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
	p := newPool(t.TempDir(), roomy, func(err error) { t.Error(err) })
	added := 0
	for ; p.Status().Shed == 0; added++ { // with no writer, an Add that waited would hang
		p.Add(poll(added, 5), normal)
	}
	shed := p.Status().Shed
	p.Add(poll(added, 5), Mark{Tag: 9})
	p.Add(poll(added, 5), normal) // seals the alert's chunk, which has room
	added++
	go p.write()
	must(t, p.Flush())
	if got := tagged(t, p); p.Status().Shed != shed || !slices.Equal(got, []uint32{9}) {
		t.Errorf("kept the alerts %v, and shed %d more", got, p.Status().Shed-shed)
	}
	addPolls(t, p, added, added+10)
	wantSpans(t, p, [2]int{0, added - 1 - int(shed)}, [2]int{added - 1, added + 10})
	must(t, p.Close())
}

// tagged returns the tags of all the alerts in the pool.
func tagged(t *testing.T, p *Pool) (tags []uint32) {
	t.Helper()
	must(t, p.Scan(t.Context(), Period{To: time.Unix(2e9, 0), Flagged: true}, func(_ *record.Record, mark Mark) {
		if mark.Tag != 0 {
			tags = append(tags, mark.Tag)
		}
	}))
	return tags
}

func TestThinningKeepsWhatMattersWithinTheSize(t *testing.T) {
	const maxBytes, polls = 2 << 20, 800_000
	const rareJob, alert, flood = 30_000, 70_000, 100_000
	dir, rng := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	p := open(t, dir, maxBytes)
	addPolls(t, p, 0, 1000)
	for n := 1000; n < polls; n++ {
		r, mark := poll(n, float64(rng.IntN(60)), float64(rng.IntN(60)), float64(rng.IntN(60))), Mark{}
		switch {
		case n == rareJob:
			r.Op.Function = 6
		case n == alert:
			mark.Tag = 1
		case n >= flood && n < 2*flood:
			mark.Tag = 2
		case n == polls/2: // the second run must count what the first left
			must(t, p.Close())
			p = open(t, dir, maxBytes)
		}
		if p.Add(r, mark); n%20_000 == 0 {
			must(t, p.Flush())
		}
	}
	wantSpans(t, p, [2]int{0, 1000})
	status := p.Status()
	var kept []uint64
	must(t, p.Scan(t.Context(), Period{To: time.Unix(2e9, 0)}, func(r *record.Record, _ Mark) { kept = append(kept, r.Exchange) }))
	if whole := uint64(status.WholeSince.Unix()-1e9+1) * 10; !slices.IsSorted(kept) || polls-whole < 20_000 || kept[len(kept)-int(polls-whole)] != whole {
		t.Errorf("the traffic is out of order, or not whole from poll %d", whole)
	}
	if len(kept) > polls/2 || status.Shed > 0 || status.Thinned == 0 {
		t.Errorf("kept %d polls: %+v", len(kept), status)
	}
	if tags := tagged(t, p); !slices.Contains(kept, rareJob) || !slices.Equal(slices.Compact(tags), []uint32{1, 2}) {
		t.Errorf("the rare job or an alert is gone; the alerts are %v", slices.Compact(tags))
	}
	must(t, p.Close())

	tables, _ := filepath.Glob(filepath.Join(dir, "db", "*.sst"))
	var onDisk int64
	for _, table := range tables {
		info, err := os.Stat(table)
		must(t, err)
		onDisk += info.Size()
	}
	if onDisk > maxBytes/2 || onDisk < maxBytes/4 {
		t.Errorf("%d bytes of tables, want just under %d", onDisk, maxBytes/2)
	}
}

func TestSweepCrowdsOutNoOtherClient(t *testing.T) {
	s := newSurvey()
	const chunks, other = 100, 77
	for n := range chunks * stretchRecords {
		r := poll(n, 1)
		r.Op.Write.Start = uint32(n)
		if n == other*stretchRecords {
			r.Client = netip.MustParseAddr("192.0.2.9")
		}
		s.add(uint64(n/stretchRecords), r, Mark{})
	}
	if !s.choose(s.records / thinning)(other) {
		t.Error("the other client's only request was thinned away")
	}
}

func TestScanReadsAPeriodAndItsLead(t *testing.T) {
	p := open(t, t.TempDir(), roomy)
	for n := range 100 { // a chunk a second
		if p.Add(poll(n, 5), Mark{}); n%10 == 9 {
			must(t, p.Flush())
		}
	}
	var got []uint64
	period := Period{From: poll(52).Time, To: poll(65).Time, Lead: 2}
	must(t, p.Scan(t.Context(), period, func(r *record.Record, _ Mark) { got = append(got, r.Exchange) }))
	if len(got) != 40 || got[0] != 30 || got[39] != 69 {
		t.Errorf("read %v, want 30 to 69", got)
	}
	must(t, p.Close())
}

func TestDamagedPoolIsSetAside(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"*.sst":    func(b []byte) []byte { return b[:len(b)/2] },
		"0*1.sst":  func(b []byte) []byte { return make([]byte, len(b)) },
		"00*.sst":  func([]byte) []byte { return nil },
		"0*.sst":   func(b []byte) []byte { b[len(b)/4]++; return b },
		"MANIFEST": func(b []byte) []byte { return b[3:] },
	} {
		dir := t.TempDir()
		p := open(t, dir, roomy)
		addPolls(t, p, 0, 100_000) // several blocks, since Badger itself checks only the last
		must(t, p.Close())
		files, _ := filepath.Glob(filepath.Join(dir, "db", name))
		content, err := os.ReadFile(files[0])
		must(t, errors.Join(err, os.WriteFile(files[0], damage(content), 0o600)))

		var warnings []error
		fresh := Open(dir, roomy, func(err error) { warnings = append(warnings, err) })
		addPolls(t, fresh, 0, 10)
		wantSpans(t, fresh, [2]int{0, 10})
		if len(warnings) != 1 || !strings.Contains(warnings[0].Error(), "set aside as") || fresh.ID() != p.ID() {
			t.Errorf("%s: warned %v", name, warnings)
		}
		must(t, fresh.Close())
	}
}

func TestLimitKeepsRareEventsAndSpreadsTheRest(t *testing.T) {
	const polls, limit, rareJob, peak = 100_000, 16_000, 23_456, 61_234
	p := open(t, t.TempDir(), roomy)
	addPolls(t, p, 0, rareJob)
	p.Add(poll(rareJob, 5, 5), normal)
	addPolls(t, p, rareJob+1, peak)
	p.Add(poll(peak, 99), normal)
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

// recordUntilKilled prints how many polls are safe after each flush. Its pool
// is so small that a kill often lands in an eviction.
func recordUntilKilled(dir string) {
	p := Open(dir, 512<<10, func(err error) { panic(err) })
	for n := range 10_000_000 {
		p.Add(poll(n, float64(rand.Uint32())), normal)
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
		must(t, os.WriteFile(filepath.Join(dir, "db", "09999.mem"), nil, 0o600))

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
	p := open(t, filepath.Join(disk, "pool"), roomy)
	addPolls(t, p, 0, 100)
	must(t, p.Flush())

	filler, err := os.Create(filepath.Join(disk, "filler"))
	must(t, err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	addPolls(t, p, 100, 5000)
	wantSpans(t, p, [2]int{0, 100})
	if err := p.Trouble(); err == nil || !strings.Contains(err.Error(), "make room") || p.Status().Shed != 4900 {
		t.Errorf("shed %d and said %v, want 4900 and a full disk", p.Status().Shed, err)
	}
	late := Open(filepath.Join(disk, "other"), roomy, nil)
	if _, err := late.Windows(t.Context(), 1); late.Trouble() == nil || err == nil {
		t.Error("a pool opened on a full disk has no trouble")
	}

	must(t, filler.Truncate(0))
	must(t, filler.Close())
	addPolls(t, p, 5000, 5100)
	wantSpans(t, p, [2]int{0, 100}, [2]int{5000, 5100})
	addPolls(t, late, 0, 10)
	wantSpans(t, late, [2]int{0, 10})
	must(t, errors.Join(p.Trouble(), late.Trouble(), late.Close()))
	must(t, p.Close())
}

func BenchmarkAdd(b *testing.B) {
	p := open(b, b.TempDir(), roomy)
	r := poll(0, make([]float64, 18)...)
	b.ReportAllocs()
	for b.Loop() {
		r.Exchange++
		p.Add(r, normal)
	}
	must(b, p.Close())
}

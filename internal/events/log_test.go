package events

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var unheard = slog.New(slog.DiscardHandler)

func alertsOf(n int) []Event {
	return slices.Repeat([]Event{{Record: coilWrite(), Verdict: refused}}, n)
}

func TestFloodHidesNoOtherAlert(t *testing.T) {
	l, now, admitted := newLimiter(10), time.Now(), 0
	for i, e := range alertsOf(100_000) {
		e.Record.Op.Write.Start = uint32(i) // a sweep
		if l.admit(&e, now) {
			admitted++
		}
	}
	if want := 1 + 10*burstSeconds; admitted != want {
		t.Errorf("%d alerts of a flood were let through, want %d", admitted, want)
	}
	other := alertsOf(1)[0]
	other.Record.Client = netip.MustParseAddr("192.0.2.200")
	if !l.admit(&other, now) || other.Suppressed != uint64(100_000-admitted) || !bytes.Contains(other.AppendJSON(nil), []byte(`"suppressed":99399}`)) {
		t.Errorf("another client's alert became %s", other.AppendJSON(nil))
	}
	if next := alertsOf(1)[0]; !l.admit(&next, now.Add(time.Second)) || next.Suppressed != 0 {
		t.Error("the flood's kind is not let through a second later")
	}
}

func TestFilesAreBounded(t *testing.T) {
	dir := t.TempDir()
	l := OpenLog(Settings{File: filepath.Join(dir, "eve.json"), FileMiB: 1, OldFiles: 1, PerSecond: 1_000_000}, io.Discard, unheard)
	file := l.outputs[1].queue
	for sent := uint64(0); sent < 12_000; { // about 5 MiB
		if err := l.Take(alertsOf(1000)); err != nil {
			t.Fatal(err)
		}
		for sent += 1000; file.delivered.Load()+file.Dropped() < sent; {
			time.Sleep(time.Millisecond)
		}
	}
	l.Close()
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	for tries := 0; len(paths) > 2 && tries < 1000; tries++ { // old files are removed in the background
		time.Sleep(10 * time.Millisecond)
		paths, _ = filepath.Glob(filepath.Join(dir, "*"))
	}
	if len(paths) != 2 || file.Dropped() > 0 {
		t.Fatalf("the files are %v, and %d alerts were dropped", paths, file.Dropped())
	}
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		if info, _ := os.Stat(path); len(text) == 0 || len(text) > 1<<20 || info.Mode().Perm()&0o007 != 0 {
			t.Errorf("%s has %d bytes and the mode %v", path, len(text), info.Mode())
		}
		for line := range bytes.Lines(text) {
			if !json.Valid(line) {
				t.Fatalf("%s has the line %q", path, line)
			}
		}
	}
}

func TestSyslogGoesOnWhenTheOtherOutputsFail(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	target, err := ParseSyslog("tcp://" + server.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	unread, stuck := io.Pipe()
	var log bytes.Buffer
	l := OpenLog(Settings{File: filepath.Join(os.DevNull, "eve.json"), Syslog: target}, stuck, slog.New(slog.NewTextHandler(&log, nil)))
	if err := l.Take(alertsOf(3)); err != nil {
		t.Fatal(err)
	}
	conn, err := server.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	lines := bufio.NewReader(conn)
	for _, e := range alertsOf(3) {
		// 130 is local0 and crit.
		if line, err := lines.ReadString('\n'); !strings.HasPrefix(line, "<130>") || !strings.HasSuffix(line, "]: "+string(e.AppendJSON(nil))) {
			t.Errorf("the server got %q, %v", line, err)
		}
	}
	_ = unread.Close()
	l.Close()
	if dropped := l.Dropped(); dropped["stdout"] != 3 || dropped["file"] != 3 || dropped["syslog"] != 0 {
		t.Errorf("the outputs dropped %v", dropped)
	}
	if !strings.Contains(log.String(), "output=file total=3") {
		t.Errorf("the log does not tell of the loss:\n%s", &log)
	}
}

// nearlyFull takes so many bytes, and then none.
type nearlyFull struct {
	bytes.Buffer
	room int
}

func (d *nearlyFull) Write(p []byte) (int, error) {
	n, _ := d.Buffer.Write(p[:min(len(p), d.room)])
	if d.room -= n; n < len(p) {
		return n, io.ErrShortWrite
	}
	return n, nil
}

func TestTornLineSpoilsNoOther(t *testing.T) {
	disk := &nearlyFull{room: 6}
	w := &wholeLines{Writer: disk}
	for _, line := range []string{"one\n", "two\n", "three\n"} {
		_, _ = io.WriteString(w, line)
	}
	disk.room = 100
	if _, err := io.WriteString(w, "four\n"); err != nil || disk.String() != "one\ntw\nfour\n" {
		t.Errorf("the file has %q, %v", disk, err)
	}
}

func TestParseSyslog(t *testing.T) {
	for text, want := range map[string]Syslog{
		"UDP://192.0.2.1": {"udp", "192.0.2.1:514"}, "tcp://[::1]:601/": {"tcp", "[::1]:601"}, "Local": {"unixgram", "/dev/log"},
		"192.0.2.1:514": {}, "tls://a": {}, "udp://": {}, "udp://a:70000": {},
	} {
		if got, err := ParseSyslog(text); got != want || (err != nil) != (want == Syslog{}) {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
}

package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"icsdqn/features"
	"icsdqn/policy"
	"icsdqn/record"
)

func TestMain(m *testing.M) {
	// lumberjack keeps a goroutine for each file until the process ends.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("gopkg.in/natefinch/lumberjack%2ev2.(*Logger).millRun"))
}

var refused = policy.Verdict{Alert: true, Block: true, Source: policy.Rule, Score: 0.25, Finding: features.Finding{Cause: features.UnknownOperation}}

func coilWrite() *record.Record {
	return &record.Record{
		Time:   time.Date(2025, 3, 1, 9, 0, 0, 42_999, time.FixedZone("CET", 3600)),
		Client: netip.MustParseAddr("192.0.2.1"),
		Device: record.Device{Addr: netip.MustParseAddr("2001:db8::2"), Unit: 4},
		Op:     record.Operation{Function: 5, Changes: true, Write: record.Span{Table: record.Coils, Start: 7, Count: 1}},
		Values: []float64{1},
		Origin: record.Origin{ClientPort: 40000, DevicePort: 502, Frame: 12},
	}
}

func TestJSON(t *testing.T) {
	row := coilWrite()
	row.Client, row.Reply = netip.Addr{}, true
	for _, c := range []struct {
		event Event
		want  string
	}{
		{
			Event{Record: coilWrite(), Verdict: refused, File: &File{"a.pcap", true}},
			`{"timestamp":"2025-03-01T08:00:00.000042+0000","event_type":"alert","pcap_cnt":12,"pcap_filename":"a.pcap",` +
				`"src_ip":"192.0.2.1","src_port":40000,"dest_ip":"2001:db8::2","dest_port":502,"app_proto":"modbus","direction":"to_server",` +
				`"alert":{"action":"blocked","signature":"` + refused.Signature() + `","category":"` + refused.Category() + `","severity":1},` +
				`"icsdqn":{"score":0.25,"source":"rule","reason":"` + refused.Reason(coilWrite()) + `","unit":4,"function":5}}`,
		},
		{
			Event{Record: row, Verdict: policy.Verdict{Score: -1}, File: &File{"a.csv", false}},
			`{"timestamp":"2025-03-01T08:00:00.000042+0000","event_type":"record",` +
				`"src_ip":"2001:db8::2","src_port":502,"dest_ip":"0.0.0.0","dest_port":40000,"app_proto":"modbus","direction":"to_client",` +
				`"icsdqn":{"score":-1,"unit":4,"function":5,"row":12,"file":"a.csv"}}`,
		},
	} {
		if got := string(c.event.AppendJSON(nil)); got != c.want+"\n" {
			t.Errorf("got  %swant %s", got, c.want)
		}
	}
}

func TestPassedRecordAllocatesNothing(t *testing.T) {
	e, line := Event{Record: coilWrite()}, make([]byte, 0, 1024)
	if n := testing.AllocsPerRun(10, func() { e.AppendJSON(line) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

// FuzzEvent checks that no name, score or time breaks out of its line.
func FuzzEvent(f *testing.F) {
	f.Add("a\"b\\c\n\x1b[2J\xff\u2028", float32(math.NaN()), int64(0))
	f.Add("größe.pcap", float32(math.Inf(-1)), int64(math.MinInt64))
	f.Fuzz(func(t *testing.T, name string, score float32, nanoseconds int64) {
		e := Event{Record: coilWrite(), Verdict: refused, File: &File{name, true}}
		e.Verdict.Score, e.Record.Time = score, time.Unix(0, nanoseconds)
		line := e.AppendJSON(nil)
		var got struct {
			Timestamp string `json:"timestamp"`
			Name      string `json:"pcap_filename"`
		}
		if err := json.Unmarshal(line, &got); err != nil || bytes.Count(line, []byte("\n")) != 1 {
			t.Fatalf("%v: %s", err, line)
		}
		if got.Name != string([]rune(name)) || got.Timestamp != e.Record.Time.UTC().Format("2006-01-02T15:04:05.000000-0700") {
			t.Errorf("read back %q", got)
		}
		if text := e.AppendText(nil); bytes.ContainsAny(text[:len(text)-1], "\n\r\x1b") {
			t.Errorf("control characters in %q", text)
		}
	})
}

func TestSummaryGroupsAndIsBounded(t *testing.T) {
	var s Summary
	e := Event{Record: coilWrite(), File: &File{"a.pcap", true}}
	s.Add(&e)
	e.Verdict = refused
	for range 3 {
		s.Add(&e)
		e.Record.Time = e.Record.Time.Add(time.Second)
		e.Record.Origin.Frame++
	}
	want := refused.Signature() + `: 3 blocked
  what   192.0.2.1 -> 2001:db8::2 unit 4, write coil 7 (function 5)
  why    ` + refused.Reason(e.Record) + `
  first  2025-03-01 08:00:00.000 UTC, a.pcap frame 12
  last   2025-03-01 08:00:02.000 UTC

4 messages, 3 flagged (75%), of which enforce mode would block 3.
`
	if got := s.Groups() + s.Totals(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}

	for range 20_000 {
		e.Record.Op.Write.Start++
		s.Add(&e)
	}
	if len(s.groups) != maxGroups || !strings.Contains(s.Groups(), "\n19951 more alerts") {
		t.Errorf("after a sweep, %d groups:\n%s", len(s.groups), s.Groups())
	}
}

func TestQueueCopiesAndKeepsOrder(t *testing.T) {
	var got []float64
	q := NewQueue(func(batch []Event) error {
		for _, e := range batch {
			got = append(got, e.Record.Values[0])
		}
		return nil
	})
	r := coilWrite()
	for i := range 1000 {
		r.Values[0] = float64(i)
		q.Add(r, refused)
	}
	if lost := q.Close(); lost != 0 || len(got) != 1000 {
		t.Fatalf("%d delivered, %d lost", len(got), lost)
	}
	for i, v := range got {
		if v != float64(i) {
			t.Fatalf("event %d holds %v", i, v)
		}
	}
}

func TestQueueCountsWhatAStuckOrFailingSinkLoses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unstick := make(chan struct{})
		q := NewQueue(func([]Event) error { <-unstick; return errors.New("broken pipe") })
		q.Add(coilWrite(), refused)
		synctest.Wait()
		for range queueLength + 5 {
			q.Add(coilWrite(), refused)
		}
		if dropped, lost := q.Dropped(), q.Close(); dropped != 5 || lost != queueLength+6 {
			t.Errorf("stuck: %d dropped, %d lost", dropped, lost)
		}
		close(unstick)
		synctest.Wait()
		if dropped := q.Dropped(); dropped != queueLength+6 {
			t.Errorf("failing: %d dropped", dropped)
		}
	})
}

func BenchmarkAppendJSON(b *testing.B) {
	e := Event{Record: coilWrite(), Verdict: policy.Verdict{Score: -0.98765}}
	var line []byte
	for b.Loop() {
		line = e.AppendJSON(line[:0])
	}
}

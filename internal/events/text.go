package events

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"icsdqn/ethercat"
	"icsdqn/modbus"
	"icsdqn/record"
)

const textTime = time.DateTime + ".000"

// maxGroups bounds a Summary's memory against a sweep of every address, and
// shownGroups its length.
const (
	maxGroups   = 10_000
	shownGroups = 50
)

// AppendText appends the event as one line for a person.
func (e *Event) AppendText(b []byte) []byte {
	b = append(e.Record.Time.UTC().AppendFormat(b, textTime), "  "...)
	b = fmt.Appendf(b, "%-7s  %s  %s", e.outcome(), e.place(), Describe(e.Record))
	if e.Verdict.Alert {
		b = append(append(b, ": "...), graphic(e.Verdict.Reason(e.Record))...)
	}
	return append(b, '\n')
}

// graphic keeps the names in a table from steering the terminal.
func graphic(text string) string {
	return strings.Map(func(c rune) rune {
		if !unicode.IsGraphic(c) {
			return unicode.ReplacementChar
		}
		return c
	}, text)
}

func (e *Event) outcome() string {
	switch {
	case e.Verdict.Block:
		return "blocked"
	case e.Verdict.Alert:
		return "flagged"
	}
	return "passed"
}

// Describe says who sent what.
func Describe(r *record.Record) string {
	if r.Op.Protocol == record.EtherCAT {
		return "EtherCAT " + ethercat.Describe(r.Op)
	}
	if r.IsRow() {
		return fmt.Sprintf("a row of %d values", len(r.Values))
	}
	client, device := "client", "unit "+strconv.Itoa(int(r.Device.Unit))
	if r.Client.IsValid() {
		client = r.Client.String()
	}
	if r.Device.Addr.IsValid() {
		device = r.Device.Addr.String() + " " + device
	}
	if r.Reply {
		return device + " -> " + client + ", reply to " + modbus.Describe(r.Op)
	}
	return client + " -> " + device + ", " + modbus.Describe(r.Op)
}

// place says where to find the message in its File.
func (e *Event) place() string {
	unit := " row "
	if e.File.Capture {
		unit = " frame "
	}
	// Quoting keeps a file's name from steering the terminal.
	name := strconv.QuoteToGraphic(e.File.Name)
	return name[1:len(name)-1] + unit + strconv.FormatUint(e.Record.Origin.Frame, 10)
}

// A Summary counts the events of Files, and groups the alerts that are alike.
// The zero value is ready to use.
type Summary struct {
	records, flagged, blocked int
	rows                      bool     // of a table
	groups                    []*group // as first seen
	byKind                    map[kind]*group
}

// A kind is what the alerts of one group share.
type kind struct {
	client       netip.Addr
	device       record.Device
	op           record.Operation
	reply, block bool
	signature    string
}

type group struct {
	first    Event
	count    int
	lastTime time.Time
}

// Add counts e, and keeps a copy if it is the first of its kind.
func (s *Summary) Add(e *Event) {
	s.records, s.rows = s.records+1, e.Record.IsRow()
	if !e.Verdict.Alert {
		return
	}
	s.flagged++
	if e.Verdict.Block {
		s.blocked++
	}
	r := e.Record
	k := kind{r.Client, r.Device, r.Op, r.Reply, e.Verdict.Block, e.Verdict.Signature()}
	g := s.byKind[k]
	if g == nil {
		if len(s.groups) == maxGroups {
			return
		}
		if s.byKind == nil {
			s.byKind = map[kind]*group{}
		}
		clone := r.Clone()
		g = &group{first: Event{Record: &clone, Verdict: e.Verdict, File: e.File}}
		s.byKind[k], s.groups = g, append(s.groups, g)
	}
	g.count++
	g.lastTime = r.Time
}

// Groups describes each group by its first alert, the most severe first.
func (s *Summary) Groups() string {
	groups := slices.SortedStableFunc(slices.Values(s.groups), func(a, b *group) int {
		return cmp.Compare(a.first.Verdict.Severity(), b.first.Verdict.Severity())
	})
	var text strings.Builder
	unlisted := s.flagged
	for _, g := range groups[:min(len(groups), shownGroups)] {
		e := &g.first
		fmt.Fprintf(&text, "%s: %d %s\n", graphic(e.Verdict.Signature()), g.count, e.outcome())
		fmt.Fprintf(&text, "  what   %s\n", Describe(e.Record))
		fmt.Fprintf(&text, "  why    %s\n", graphic(e.Verdict.Reason(e.Record)))
		fmt.Fprintf(&text, "  first  %s UTC, %s\n", e.Record.Time.UTC().Format(textTime), e.place())
		if g.count > 1 {
			fmt.Fprintf(&text, "  last   %s UTC\n", g.lastTime.UTC().Format(textTime))
		}
		text.WriteByte('\n')
		unlisted -= g.count
	}
	if unlisted > 0 {
		fmt.Fprintf(&text, "%d more alerts are of other kinds; --json lists every one.\n\n", unlisted)
	}
	return text.String()
}

// Totals returns one line of counts.
func (s *Summary) Totals() string {
	if s.rows {
		return fmt.Sprintf("%d rows, %d flagged (%.3g%%).\n", s.records, s.flagged, 100*float64(s.flagged)/float64(s.records))
	}
	if s.flagged == 0 {
		return fmt.Sprintf("%d messages, none flagged.\n", s.records)
	}
	return fmt.Sprintf("%d messages, %d flagged (%.3g%%), of which enforce mode would block %d.\n",
		s.records, s.flagged, 100*float64(s.flagged)/float64(s.records), s.blocked)
}

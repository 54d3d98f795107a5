package alerts

import (
	"net/netip"
	"path/filepath"
	"testing"
	"time"

	"icsdqn/features"
	"icsdqn/internal/events"
	"icsdqn/policy"
	"icsdqn/record"
)

func TestSweepsBuryNoOtherClientsAlert(t *testing.T) {
	path := filepath.Join(t.TempDir(), "alerts.jsonl")
	open := func() *Book {
		b, err := Open(path, func(err error) { t.Error(err) })
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
	b, now := open(), time.Unix(1e9, 0)
	alert := func(client byte, address int) netip.Addr {
		now = now.Add(time.Millisecond)
		r := &record.Record{Time: now, Client: netip.AddrFrom4([4]byte{192, 0, 2, client}), Op: record.Operation{
			Protocol: record.Modbus, Function: 3, Read: record.Span{Table: record.HoldingRegisters, Start: uint32(address), Count: 1},
		}}
		_ = b.Add([]events.Event{{Record: r, Verdict: policy.Verdict{Alert: true, Source: policy.Rule, Finding: features.Finding{Cause: features.UnknownOperation}}}})
		return r.Client
	}
	quiet := alert(200, 0)
	var sweeper netip.Addr
	for client := range byte(maxGroups/maxOpenPerClient + 1) {
		for address := range maxOpenPerClient + 50 {
			sweeper = alert(client, address)
		}
		if groups, total := b.List(Filter{Client: sweeper}, 0, 1); client == 0 && (total != Totals{maxOpenPerClient + 1, maxOpenPerClient + 50} || !groups[0].Overflow) {
			t.Errorf("a sweep made %+v, ending with %+v", total, groups)
		}
	}
	if err := b.Save(); err != nil {
		t.Fatal(err)
	}
	for _, b := range []*Book{b, open()} {
		_, all := b.List(Filter{}, 0, 0)
		if _, its := b.List(Filter{Client: quiet}, 0, 0); all.Groups > maxGroups || its.Groups != 1 {
			t.Errorf("%d groups, of which %d are the quiet client's", all.Groups, its.Groups)
		}
	}
}

package policy

import (
	"cmp"
	"fmt"

	"icsdqn/features"
	"icsdqn/modbus"
	"icsdqn/record"
)

// Reason says why r was flagged, in an engineer's words. It is empty for a
// Record that was not.
func (v Verdict) Reason(r *record.Record) string {
	switch {
	case !v.Alert:
		return ""
	case v.Source == Monitored:
		return v.monitor.Reason(v.Arm)
	case v.Class != nil:
		return fmt.Sprintf("resembles the rows labelled %q; the odds of an attack are %.0f%%", *v.Class, 50+50*v.Score)
	case r.IsRow() && v.Finding.Point == nil:
		return "the row resembles known attacks"
	case r.Op.Protocol == record.EtherCAT:
		return v.explainBus(r)
	}
	reason, access := "", "write to"
	if v.Inherited {
		reason = "reply to a flagged request: "
	} else if r.Reply {
		access = "reading of"
	}
	if v.Breach.Kind != NoBreach {
		reason += v.Breach.explain(r, access)
	} else {
		reason += explain(v.Finding, r, access)
	}
	if v.Spared != nil {
		reason += "; passed by " + v.Spared.String()
	}
	return reason
}

func explain(f features.Finding, r *record.Record, access string) string {
	if f.Point != nil {
		// Engineers take a bare address for a register.
		if table := cmp.Or(r.Span().Table, r.Op.Write.Table); table.HoldsBits() {
			access += " " + table.String()
		}
		return fmt.Sprintf("%s %s: %s, %s", access, f.Point.Title(), f.Point.Format(f.Value), explainValue(f))
	}
	return modbus.Describe(r.Op) + ": " + explainMessage(f, r)
}

func explainValue(f features.Finding) string {
	p := f.Point
	against := p.Format(f.Against)
	switch f.Cause {
	case features.OutOfLimits, features.OutOfRange:
		return p.Expected(f.Value)
	case features.OffGrid:
		return "learned resolution " + p.Resolution()
	case features.NovelValue:
		return "never seen before, " + p.Expected(f.Value)
	case features.Clashing:
		return fmt.Sprintf("rarely or never seen while %s is %s", f.Other.Title(), f.Other.Format(f.Against))
	case features.Jumped:
		return "a jump from " + against
	case features.Frozen:
		return "unchanged for far longer than ever before"
	case features.Displaced:
		return "still away from " + against + ", its last credible value"
	case features.Inconsistent:
		return "where the other readings imply " + against
	case features.Restless:
		return "one of a run of unusual changes"
	case features.Unexpected:
		return "changed at a time when changes do not come"
	default:
		return "an unusual change"
	}
}

func explainMessage(f features.Finding, r *record.Record) string {
	switch f.Cause {
	case features.BadChecksum:
		return "the checksum is wrong"
	case features.Malformed:
		return "the message is malformed"
	case features.UnknownDevice:
		return fmt.Sprintf("unit %d of this device was never seen in learning", r.Device.Unit)
	case features.UnknownClient:
		return fmt.Sprintf("client %s never used this device in learning", r.Client)
	case features.UnknownOperation:
		return "operation never seen in learning"
	case features.Held:
		return "the arm is held until 'icsdqn release'"
	case features.Flooding:
		return fmt.Sprintf("a flood of requests, learned peak %.0f a second", f.Against)
	case features.Stalled:
		return fmt.Sprintf("answered after %.3g s, learned slowest %.3g s", f.Value, f.Against)
	default:
		return "resembles known attacks"
	}
}

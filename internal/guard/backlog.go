package guard

import (
	"slices"

	"icsdqn/policy"
	"icsdqn/record"
)

// A backlog keeps judged Records from the Judged hook until the master has its
// answer, so that recording them adds nothing to the round trip.
type backlog []judged

type judged struct {
	record  record.Record
	verdict policy.Verdict
}

// maxBacklog bounds it while no frame comes back.
const maxBacklog = 64

// add reuses the memory of earlier Records.
func (b *backlog) add(r *record.Record, v *policy.Verdict) {
	*b = slices.Grow(*b, 1)[:len(*b)+1]
	last := &(*b)[len(*b)-1]
	last.record.CopyFrom(r)
	last.verdict = *v
}

func (b *backlog) flush(hook func(*record.Record, policy.Verdict)) {
	for i := range *b {
		hook(&(*b)[i].record, (*b)[i].verdict)
	}
	*b = (*b)[:0]
}

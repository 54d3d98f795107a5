package features

import (
	"time"

	"icsdqn/record"
)

// disrupt drills on what can happen to a Record apart from its values.
func (d *Drillmaster) disrupt(s *series) {
	source := pick(d.random, s.records)
	d.forget(source)
	r := d.copy(source)
	label := record.Attack
	switch d.random.IntN(5) {
	case 0:
		r.Op.Function ^= 1 << d.random.IntN(7)
		r.Op.Changes = d.random.IntN(2) == 0
	case 1:
		r.Faults = record.Malformed
	case 2:
		d.hurry(r, s)
		return
	case 3:
		d.delay(r)
		return
	default:
		// Devices are busy or restart, and captures begin mid-exchange.
		label, r.Reply, r.Values = record.Normal, true, nil
		if r.Exception = uint8(d.random.IntN(2)); r.Exception == 0 {
			r.Faults = record.Unpaired
		}
	}
	if cause := d.observe(r); label == record.Normal || cause.Certain() {
		d.emit(label)
	}
}

// hurry repeats a request with no time between: a burst at first, then a
// flood. Of a reading it repeats the value, until it counts as frozen.
func (d *Drillmaster) hurry(r *record.Record, s *series) {
	dialogue, op := d.tracker.lookUp(r, new(Finding))
	if r.Reply {
		d.freeze(r, s, op.Interval)
		return
	}
	dialogue.asked, dialogue.backlog = r.Time, dialogue.floodLimit()*(0.4+d.random.Float64())
	for range 3 {
		if cause := d.observe(r); cause == Flooding {
			d.emit(record.Attack)
		} else if !cause.Certain() {
			d.emit(record.Normal)
		}
	}
}

func (d *Drillmaster) freeze(r *record.Record, s *series, interval time.Duration) {
	d.observe(r)
	if s.block == nil || !hasValues(r) {
		return
	}
	dialogue, _ := d.tracker.lookUp(r, new(Finding))
	past := dialogue.historiesOf(s.block)
	from, to := s.block.touched(r.Span())
	for i := from; i < to; i++ {
		if habits := s.block.Points[i].Habits; habits != nil && habits.LongestHold > 0 {
			past.histories[i].held, past.rests[i] = habits.frozenAfter(), rest{}
		}
	}
	r.Time = r.Time.Add(interval)
	if d.observe(r) == Frozen {
		d.emit(record.Attack)
	}
}

// delay answers a request late: by jitter or a retransmission, or by a stall.
func (d *Drillmaster) delay(r *record.Record) {
	_, op := d.tracker.lookUp(r, new(Finding))
	if !r.Reply {
		return
	}
	op.asked = r.Time.Add(-time.Duration(float64(op.stallAfter()) * 2 * d.random.ExpFloat64()))
	if cause := d.observe(r); cause == Stalled {
		d.emit(record.Attack)
	} else if cause < Stalled {
		d.emit(record.Normal)
	}
}

package statemonitor

import (
	"slices"
)

// A Departure is the furthest that some motion went beyond a Model in one way.
type Departure struct {
	Alert Alert `json:"alert"`
	// From and To are the states of a transition. From is also that of a zone.
	From  State `json:"from,omitempty"`
	To    State `json:"to,omitempty"`
	Joint int   `json:"joint,omitempty"`
	// Below is set if Value fell short of the limit.
	Below bool    `json:"below,omitempty"`
	Value float64 `json:"value,omitempty"`
}

func (d Departure) sameWay(other Departure) bool {
	d.Value = other.Value
	return d == other
}

// Excuses reports whether allowing d would also allow other.
func (d Departure) Excuses(other Departure) bool {
	if d.Below {
		return d.sameWay(other) && d.Value <= other.Value
	}
	return d.sameWay(other) && d.Value >= other.Value
}

// Allowing returns the model that allows the departures too. It skips those
// that name a joint or a state that the model lacks.
func (m *Model) Allowing(departures []Departure) *Model {
	wider := *m
	wider.limits, wider.zones = slices.Clone(m.limits), slices.Clone(m.zones)
	wider.task.Transitions = slices.Clone(m.task.Transitions)
	for s := range wider.zones {
		wider.zones[s] = slices.Clone(wider.zones[s])
	}
	for _, d := range departures {
		wider.allow(d)
	}
	return &wider
}

// approvalSlack is the share of a joint's span, or of a speed, that is allowed
// beyond approved motion, since no two runs are quite alike. It is less than
// the margins of training, which has seen many runs.
const approvalSlack = 0.1

func (m *Model) allow(d Departure) {
	states := State(len(m.task.States))
	if d.Joint < 0 || d.Joint >= len(m.limits) || d.From > states || d.To > states {
		return
	}
	l, span := &m.limits[d.Joint], m.scales[d.Joint].Span
	switch inward := (positionMargin - approvalSlack) * span; d.Alert {
	case OutOfRange:
		l.Min, l.Max = min(l.Min, d.Value+inward), max(l.Max, d.Value-inward)
	case TooFast:
		l.Speed = max(l.Speed, d.Value*(1+approvalSlack)/speedMargin)
	case TooSudden:
		l.Acceleration = max(l.Acceleration, d.Value*(1+approvalSlack)/accelerationMargin)
	case GripperTooSoon:
		m.gripper.Rest = min(m.gripper.Rest, d.Value*(1-approvalSlack)/gripperMargin)
	case OutOfPlace:
		if d.From > 0 && len(m.zones) > 0 {
			z := &m.zones[d.From-1][d.Joint]
			z[0], z[1] = min(z[0], d.Value-approvalSlack*span), max(z[1], d.Value+approvalSlack*span)
		}
	case IllegalTransition:
		if pair := [2]State{d.From, d.To}; d.From > 0 && d.To > 0 && !slices.Contains(m.task.Transitions, pair) {
			m.task.Transitions = append(m.task.Transitions, pair)
		}
	}
}

// A Review finds how some motion departs from a Model.
type Review struct {
	monitor *Monitor
	// Departures has an entry for each way.
	Departures []Departure
}

// NewReview returns a Review that has seen no motion.
func (m *Model) NewReview() *Review { return &Review{monitor: m.NewMonitor()} }

// Reset is as a Monitor's.
func (r *Review) Reset() { r.monitor.Reset() }

// Add takes the next sample. One that is not under review is only history.
func (r *Review) Add(s Sample, reviewed bool) {
	m := r.monitor
	v := m.Judge(s)
	if !reviewed || v.Alert == NotANumber {
		return
	}
	// A verdict names one fault, and a sample can have many.
	switch v.Alert {
	case IllegalTransition:
		r.note(Departure{Alert: v.Alert, From: v.From, To: v.State})
	case GripperTooSoon:
		r.note(Departure{Alert: v.Alert, Below: true, Value: v.Value})
	}
	astray := checkZones(m.model.zones, m.order, s.Position).From
	for j, joint := range m.gauge.joints {
		l, margin := &m.model.limits[j], positionMargin*m.model.scales[j].Span
		r.beyond(Departure{Alert: OutOfRange, Joint: j, Value: joint.position}, l.Min-margin, l.Max+margin)
		r.beyond(Departure{Alert: TooFast, Joint: j, Value: joint.speed}, 0, speedMargin*l.Speed)
		r.beyond(Departure{Alert: TooSudden, Joint: j, Value: joint.acceleration}, 0, accelerationMargin*l.Acceleration)
		if astray != 0 {
			z := m.model.zones[astray-1][j]
			r.beyond(Departure{Alert: OutOfPlace, From: astray, Joint: j, Value: joint.position}, z[0], z[1])
		}
	}
}

func (r *Review) beyond(d Departure, low, high float64) {
	if d.Below = d.Value < low; d.Below || d.Value > high {
		r.note(d)
	}
}

func (r *Review) note(d Departure) {
	if i := slices.IndexFunc(r.Departures, d.sameWay); i < 0 {
		r.Departures = append(r.Departures, d)
	} else if d.Excuses(r.Departures[i]) {
		r.Departures[i] = d
	}
}

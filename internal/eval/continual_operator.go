package eval

import (
	"math/rand/v2"
	"slices"
	"time"

	"icsdqn/internal/dataset"
	"icsdqn/internal/learner"
	"icsdqn/policy"
	"icsdqn/record"
)

const (
	answerAfter = 10 * time.Minute
	reportEvery = 10 // of the episodes that raised no alert
	// historyRows is how far back a lesson's history reaches.
	historyRows = 256
)

// Verdicts counts what the simulated operator said.
type Verdicts struct {
	Attack int `json:"attack"`
	Normal int `json:"normal"`
	Missed int `json:"missed_episodes"`
	// Wrong verdicts are among those above. Contested ones were not applied.
	Wrong     int `json:"wrong"`
	Contested int `json:"contested"`
}

// An operator is simulated from the dataset's labels. It answers a whole
// group of alerts with one verdict, by the majority, as a person would have to.
type operator struct {
	Verdicts
	data   *dataset.Dataset
	wrong  float64 // the share of verdicts
	random *rand.Rand

	groups   map[policy.Group]*matter
	episodes map[dataset.Attack]*matter
	waiting  []*matter // by when they are due
	missed   int
	lessons  uint64
}

// A matter is the rows of an alert group or of an attack episode.
type matter struct {
	rows    []int
	due     time.Time
	last    time.Time
	group   *policy.Group // nil for an episode
	alerted bool
}

func newOperator(data *dataset.Dataset, wrong float64, random *rand.Rand) *operator {
	return &operator{data: data, wrong: wrong, random: random, groups: map[policy.Group]*matter{}, episodes: map[dataset.Attack]*matter{}}
}

// watch takes the verdict on a row, and returns the answers that have come due.
func (o *operator) watch(row int, v policy.Verdict) (lessons []learner.Lesson) {
	r := &o.data.Records[row]
	open := func(group *policy.Group) *matter {
		o.waiting = append(o.waiting, &matter{due: r.Time.Add(answerAfter), group: group})
		return o.waiting[len(o.waiting)-1]
	}
	if group := v.Group(r); v.Alert {
		if o.groups[group] == nil {
			o.groups[group] = open(&group)
		}
		o.groups[group].rows = append(o.groups[group].rows, row)
	}
	if attack := o.data.Attacks[row]; o.data.Labels[row] == record.Attack {
		if e := o.episodes[attack]; e == nil || r.Time.Sub(e.last) > episodeGap {
			o.episodes[attack] = open(nil)
		}
		e := o.episodes[attack]
		e.rows, e.last, e.alerted = append(e.rows, row), r.Time, e.alerted || v.Alert
	}

	for ; len(o.waiting) > 0 && !r.Time.Before(o.waiting[0].due); o.waiting = o.waiting[1:] {
		if m := o.waiting[0]; m.group != nil {
			delete(o.groups, *m.group)
			lessons = append(lessons, o.answer(m))
		} else if !m.alerted {
			if o.missed++; o.missed%reportEvery == 0 {
				o.Missed++
				lessons = append(lessons, o.lesson("missed", m.rows, record.Attack))
			}
		}
	}
	return lessons
}

func (o *operator) answer(m *matter) learner.Lesson {
	attacks := 0
	for _, row := range m.rows {
		if o.data.Labels[row] == record.Attack {
			attacks++
		}
	}
	attack := 2*attacks >= len(m.rows)
	if o.random.Float64() < o.wrong {
		o.Wrong++
		attack = !attack
	}
	if attack {
		o.Attack++
		return o.lesson(m.group.Signature, m.rows, record.Attack)
	}
	o.Normal++
	return o.lesson(m.group.Signature, m.rows, record.Normal)
}

// lesson labels the rows, and adds their operation's other Records as history.
func (o *operator) lesson(kind string, rows []int, label record.Label) learner.Lesson {
	o.lessons++
	l, first := learner.Lesson{ID: o.lessons, Kind: kind}, &o.data.Records[rows[0]]
	for row := max(rows[0]-historyRows, 0); row <= rows[len(rows)-1]; row++ {
		r := &o.data.Records[row]
		if _, covered := slices.BinarySearch(rows, row); covered {
			l.Window.Records, l.Window.Labels = append(l.Window.Records, *r), append(l.Window.Labels, label)
		} else if r.Op == first.Op && r.Device == first.Device && r.Client == first.Client && len(r.Values) > 0 {
			l.Window.Records, l.Window.Labels = append(l.Window.Records, *r), append(l.Window.Labels, record.Unlabelled)
		}
	}
	return l
}

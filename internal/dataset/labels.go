package dataset

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"icsdqn/internal/table"
	"icsdqn/record"
)

// The usual labels, squeezed. Any other names a category of attack.
var (
	normalWords     = []string{"0", "normal", "benign", "natural", "no", "none", "ok", "good"}
	attackWords     = []string{"1", "attack", "anomaly", "anomalous", "abnormal", "malicious", "yes", "bad"}
	unlabelledWords = []string{"", "-999", "-1", "unlabelled", "unlabeled", "unknown", "nolabel", "needmanuallabel"}
)

// PlainAttack is the category of a table's attack that has no other.
const PlainAttack = "Attack"

// squeeze evens out spellings such as "A ttack" and "normal.".
func squeeze(label string) string {
	return strings.TrimSuffix(strings.ReplaceAll(table.Normalize(label), " ", ""), ".")
}

// A meaning is what a label says of its row.
type meaning struct {
	record.Label
	// name is the first spelling of an attack's label, and plain is set if that
	// says no more than "attack".
	name  string
	plain bool
}

// A labeller interprets the cells of a column of labels or categories.
type labeller struct {
	normal   string   // the user's word for it, if any
	numbered []string // see format
	byCell   map[string]meaning
	byKey    map[string]meaning
}

func newLabeller(normal string, numbered []string) *labeller {
	return &labeller{normal: normal, numbered: numbered, byCell: map[string]meaning{}, byKey: map[string]meaning{}}
}

func (l *labeller) of(t *table.Reader, col int) meaning {
	cell := t.Text(col)
	if m, known := l.byCell[cell]; known {
		return m
	}
	name, key := strings.Clone(cell), squeeze(cell)
	if v, err := t.Number(col); err == nil && math.IsNaN(v) {
		key = ""
	} else if err == nil {
		key = strconv.FormatFloat(v, 'f', -1, 64)
		name = key
	}
	m, known := l.byKey[key]
	if !known {
		m = l.interpret(name, key)
	}
	l.byKey[key], l.byCell[strings.Clone(cell)] = m, m
	return m
}

func (l *labeller) interpret(name, key string) meaning {
	switch number, _ := strconv.Atoi(key); {
	case l.normal == "" && slices.Contains(normalWords, key),
		l.normal != "" && (strings.EqualFold(name, l.normal) || key == squeeze(l.normal) && !strings.HasPrefix(l.normal, "-")):
		return meaning{Label: record.Normal}
	case key == "-1" && l.normal != "": // then it is the other of 1 and -1
		return meaning{record.Attack, name, true}
	case slices.Contains(unlabelledWords, key):
		return meaning{}
	case number >= 1 && number <= len(l.numbered):
		return meaning{Label: record.Attack, name: l.numbered[number-1]}
	}
	return meaning{record.Attack, name, slices.Contains(attackWords, key)}
}

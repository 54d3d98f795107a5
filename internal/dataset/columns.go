package dataset

import (
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"icsdqn/internal/table"
	"icsdqn/record"
)

// MaxInputs limits the columns of a table that are inputs.
const MaxInputs = 1000

// What a column is, if not an input.
const (
	anIdentifier = "an identifier"
	anAddress    = "an address"
	aTimestamp   = "a timestamp"
	anotherLabel = "another label"
)

// These match normalized names.
var (
	labelName = regexp.MustCompile(`^(labels?|class|is attack|attack|normal/attack|att flag|is anomaly|anomaly)$`)
	timeName  = regexp.MustCompile(`^(time|time ?stamp|date|date[ /]?time|ts|[sl]time|(start|end) time|epoch)$`)

	telltaleNames = []struct {
		*regexp.Regexp
		reason string
	}{
		{regexp.MustCompile(`^(|#|no\.?|id|uid|uuid|index|row|(row|flow|record|session|pkseq) ?(id|no|number)|unnamed: \d+)$`), anIdentifier},
		{regexp.MustCompile(`^(src|dst|source|dest|destination|s|d|ds) ?(ip|mac|port|addr|address|ip address)$`), anAddress},
		{timeName, aTimestamp},
		{regexp.MustCompile(`(^| )(labels?|attack|anomaly)( |$)|^(class|(sub ?)?category|(binary|categorized|specific) result)$`), anotherLabel},
	}
)

// find returns the column that the user named, or else the format's, or else
// the first with a usual name. It returns -1 if there is none.
func find(t *table.Reader, named, known string, usual *regexp.Regexp) (int, error) {
	if named != "" {
		return mustFind(t, named)
	}
	if col, found := t.Column(known); found && known != "" {
		return col, nil
	}
	return slices.IndexFunc(t.Names(), usual.MatchString), nil
}

func mustFind(t *table.Reader, name string) (int, error) {
	col, found := t.Column(name)
	if !found {
		return -1, fmt.Errorf("no column is named %.40q; choose from %.300q", name, strings.Join(t.Names(), ", "))
	}
	return col, nil
}

// chooseInputs makes the Schema, of all columns but those that would give the
// label away.
func (r *rowReader) chooseInputs(ignore []string) error {
	reasons := map[int]string{r.time: aTimestamp, r.category: anotherLabel}
	for _, name := range ignore {
		col, err := mustFind(r.Reader, name)
		if err != nil {
			return err
		}
		reasons[col] = "as asked"
	}
	if len(r.Names()) > MaxInputs+len(reasons) {
		return fmt.Errorf("there are %d columns, and the limit is %d inputs; remove some", len(r.Names()), MaxInputs)
	}
	for col, c := range r.survey() {
		reason := reasons[col]
		if reason == "" {
			reason = r.telltale(col, c)
		}
		switch {
		case col == r.label:
		case reason != "":
			r.LeftOut = append(r.LeftOut, Omission{r.Title(col), reason})
		default:
			r.Schema.Columns = append(r.Schema.Columns, record.Column{Name: r.Title(col), Text: c.text()})
		}
	}
	if len(r.Schema.Columns) == 0 {
		return fmt.Errorf("each of the %d columns is a label, a time, an address or an identifier; add some measurements", len(r.Names()))
	}
	return nil
}

// A census is what the first rows hold in one column.
type census struct {
	rows, numbers, words int
	addresses, times     int
	distinct             map[string]bool // of the words
	// counted is the numbers that are one more than the last.
	counted int
	last    float64
	// echoes is the rows in which the cell reads as normal just if the label does.
	echoes int
}

// text reports whether the column holds words. A few among numbers are mistakes.
func (c *census) text() bool { return 4*c.words > c.numbers }

func (r *rowReader) survey() []census {
	const enough = 2000
	all, sample := make([]census, len(r.Names())), r.Sample()
	for n := 0; n < enough && sample.Next(); n++ {
		normal := r.label >= 0 && r.labels.of(sample, r.label).Label == record.Normal
		for col := range all {
			all[col].add(sample, col, normal)
		}
	}
	return all
}

func (c *census) add(t *table.Reader, col int, normal bool) {
	c.rows++
	cell := t.Text(col)
	v, err := t.Number(col)
	if err == nil && math.IsNaN(v) {
		return
	}
	if err == nil || ambiguousNumber.MatchString(cell) {
		if c.numbers++; v == c.last+1 {
			c.counted++
		}
		c.last = v
		return
	}
	if c.words++; c.distinct == nil {
		c.distinct = map[string]bool{}
	}
	c.distinct[cell] = true
	if isAddress(cell) {
		c.addresses++
	} else if timeLike.MatchString(cell) {
		c.times++
	}
	if normal == slices.Contains(normalWords, squeeze(cell)) {
		c.echoes++
	}
}

var (
	// An ambiguousNumber is refused when its row is read, and is no word.
	ambiguousNumber = regexp.MustCompile(`^[-+]?\d+[.,]\d+$`)
	timeLike        = regexp.MustCompile(`\d:\d\d|^\d+[/-]\w+[/-]\d+$|^\d\d?\.\d\d?\.\d{4}$`)
)

func isAddress(cell string) bool {
	_, notIP := netip.ParseAddr(cell)
	_, notEnd := netip.ParseAddrPort(cell)
	_, notMAC := net.ParseMAC(cell)
	return notIP == nil || notEnd == nil || notMAC == nil
}

// telltale says why a column must not be an input, if it must not.
func (r *rowReader) telltale(col int, c census) (reason string) {
	name := r.Names()[col]
	switch {
	case slices.Contains(r.format.measured, name):
		return ""
	case slices.Contains(r.format.identifiers, name):
		return anIdentifier
	case slices.Index(r.Names(), name) < col:
		return "a second of that name"
	}
	for _, t := range telltaleNames {
		if t.MatchString(name) {
			return t.reason
		}
	}
	const evidence = 20
	switch {
	case 2*c.addresses > c.rows:
		return anAddress
	case 2*c.times > c.rows:
		return aTimestamp
	case c.rows < evidence:
		return ""
	case c.counted >= c.rows-1 || 2*len(c.distinct) > c.rows:
		return anIdentifier
	case r.label >= 0 && c.echoes == c.rows:
		return anotherLabel
	}
	return ""
}

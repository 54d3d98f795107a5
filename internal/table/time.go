package table

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A dateFormat is what a Reader remembers from one date to the next.
type dateFormat struct {
	layout string   // the last that fitted
	days   []string // the spellings of a day that this file can mean
	usual  []string // those to take if no row shows which
}

var (
	plainDays  = []string{"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2.1.06", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "Jan 2, 2006", "January 2, 2006"}
	dayFirst   = []string{"2/1/2006", "2/1/06", "2-1-2006"}
	monthFirst = []string{"1/2/2006", "1/2/06", "1-2-2006"}
	clocks     = []string{" 15:04:05", "T15:04:05", " 3:04:05 PM", " 15:04", "T15:04", " 3:04 PM", " 15", ""}
	zones      = []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"}

	dayAndMonth = regexp.MustCompile(`^(\d\d?)[/-](\d\d?)[/-]\d\d`)
)

// PreferDayFirst settles dates such as 01/02/2024 where no row does, for a
// caller that knows which program wrote them.
func (r *Reader) PreferDayFirst() { r.dates.usual = dayFirst }

// Time returns a cell as seconds: since 1970 for a date, which is in UTC
// unless it says otherwise, and since midnight for a time of day. A number is
// taken as seconds, unless it is so large that it must count milli-, micro- or
// nanoseconds since 1970. A missing time is an error.
func (r *Reader) Time(col int) (float64, error) {
	cell := r.Text(col)
	if r.dates.layout != "" {
		if t, err := time.Parse(r.dates.layout, cell); err == nil {
			return seconds(t), nil
		}
	}
	if x, err := r.Number(col); err == nil && !math.IsNaN(x) && !math.IsInf(x, 0) {
		const year5138 = 1e11
		for range 3 {
			if x >= year5138 {
				x /= 1000
			}
		}
		return x, nil
	}
	if r.dates.days == nil {
		r.dates.days = r.daySpellings()
	}
	if t, ok := r.dates.parse(strings.ToUpper(cell)); ok {
		return seconds(t), nil
	}
	if dayAndMonth.MatchString(cell) && len(r.dates.days) == len(plainDays) {
		return 0, r.CellError(col, "could have the day or the month first; write dates as 2024-12-31")
	}
	return 0, r.CellError(col, "is not a time; give seconds, or a date such as 2024-12-31 23:59:59.5")
}

func (d *dateFormat) parse(cell string) (time.Time, bool) {
	if t, err := time.Parse(time.TimeOnly, cell); err == nil {
		d.layout = time.TimeOnly
		return t, true
	}
	for _, day := range d.days {
		for _, clock := range clocks {
			for _, zone := range zones {
				if t, err := time.Parse(day+clock+zone, cell); err == nil {
					d.layout = day + clock + zone
					return t, true
				}
			}
		}
	}
	return time.Time{}, false
}

// daySpellings admits 01/02/2024 only if some date shows which number is the day.
func (r *Reader) daySpellings() []string {
	for _, row := range r.sample {
		for _, cell := range row {
			match := dayAndMonth.FindStringSubmatch(r.clean(cell))
			for i, spellings := range [][]string{dayFirst, monthFirst} {
				if match == nil {
					break
				}
				if n, _ := strconv.Atoi(match[1+i]); n > 12 {
					return slices.Concat(spellings, plainDays)
				}
			}
		}
	}
	return slices.Concat(r.dates.usual, plainDays)
}

func seconds(t time.Time) float64 {
	if t.Year() == 0 { // a time of day
		t = t.AddDate(1970, 0, 0)
	}
	return float64(t.Unix()) + float64(t.Nanosecond())/1e9
}

package table

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A header is all that comes before the data rows.
type header struct {
	titles, names []string
	separator     rune
	arff          bool
	size, lines   int // its extent, title rows included
}

// Normalize returns a name in lower case, with single spaces for each run of
// spaces, underscores and hyphens, and none at the ends.
func Normalize(name string) string {
	words := strings.FieldsFunc(strings.ToLower(norm.NFKC.String(name)), func(c rune) bool {
		return c == '_' || c == '-' || unicode.IsSpace(c)
	})
	return strings.Join(words, " ")
}

func findHeader(head string, isHeader func([]string) bool) (header, error) {
	h, found := arffHeader(head)
	if !found {
		h, found = delimitedHeader(head, ",;\t|", func(names []string) bool { return len(names) > 1 && isHeader(names) })
	}
	if !found { // spaces come last, since titles and names hold them too
		h, found = delimitedHeader(head, ", ", isHeader)
	}
	if len(h.names) > MaxColumns {
		return h, fmt.Errorf("has %d columns, and the limit is %d; remove those not needed", len(h.names), MaxColumns)
	}
	if !found || !isHeader(h.names) {
		return h, ErrNoHeader
	}
	return h, nil
}

// delimitedHeader tries each row with each separator. Of those that make a
// header, the separator that gives the most columns wins. Excel's "sep="
// line needs no more than to be passed over like a title.
func delimitedHeader(head, separators string, isHeader func([]string) bool) (header, bool) {
	var best header
	size, lines, rows := 0, 0, 0
	for line := range strings.Lines(head) {
		size += len(line)
		lines++
		if strings.TrimSpace(line) == "" {
			continue
		}
		for _, separator := range separators {
			h := header{separator: separator, size: size, lines: lines}
			cells, err := h.newCSV(strings.NewReader(line)).Read()
			if err != nil {
				continue
			}
			for len(cells) > 0 && blank(cells[len(cells)-1:]) {
				cells = cells[:len(cells)-1]
			}
			for _, cell := range cells {
				h.add(cell)
			}
			if len(h.names) > len(best.names) && isHeader(h.names) {
				best = h
			}
		}
		if rows++; best.names != nil || rows > MaxTitleRows {
			break
		}
	}
	return best, best.names != nil
}

var arffAttribute = regexp.MustCompile(`(?i)^@attribute\s+('[^']*'|"[^"]*"|\S+)`)

func arffHeader(head string) (header, bool) {
	h := header{separator: ',', arff: true}
	for line := range strings.Lines(head) {
		h.size += len(line)
		h.lines++
		line = strings.TrimSpace(line)
		if match := arffAttribute.FindStringSubmatch(line); match != nil {
			h.add(strings.Trim(match[1], `"`))
		} else if strings.HasPrefix(strings.ToLower(line), "@data") {
			return h, h.names != nil
		} else if line != "" && line[0] != '%' && line[0] != '@' {
			break
		}
	}
	return header{}, false
}

func (h *header) add(title string) {
	title = h.clean(title)
	h.titles = append(h.titles, title)
	h.names = append(h.names, Normalize(title))
}

func (h *header) clean(cell string) string {
	cell = strings.TrimSpace(cell)
	if last := len(cell) - 1; h.arff && last > 0 && cell[0] == '\'' && cell[last] == '\'' {
		return cell[1:last]
	}
	return cell
}

func (h *header) newCSV(text io.Reader) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma = h.separator
	r.FieldsPerRecord = -1
	r.TrimLeadingSpace = h.separator != '\t' // which would swallow empty cells
	if h.arff {
		r.Comment = '%'
	}
	return r
}

// Package table streams the rows of a CSV, TSV, space-separated, ARFF or xlsx
// file, as programs write them and as people save them.
package table

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"icsdqn/internal/input"
)

// Limits on a table. Its length has none.
const (
	MaxRowBytes = 1 << 20
	MaxColumns  = 10_000
	// MaxTitleRows is how many rows may stand above the header.
	MaxTitleRows = 100
)

// ErrNoHeader is what Open returns, wrapped, for a file in which it finds no
// header. The caller knows which columns to ask for.
var ErrNoHeader = errors.New("no header row")

// A Reader is a cursor over a table's data rows. Empty rows are skipped.
type Reader struct {
	file  string
	sheet bool // of a workbook, whose rows end at their last value
	header
	source *rowLimit
	csv    *csv.Reader
	row    []string
	err    error

	// sample is the first rows. They settle what one cell cannot: the decimal
	// mark and the order of day and month.
	sample     [][]string
	sampleText string
	decimal    decimalMark
	dates      dateFormat
}

// Open finds the header of f: the first row for whose names, in the form that
// [Normalize] gives, isHeader is true. The caller still closes f.
func Open(f *input.File, isHeader func(names []string) bool) (*Reader, error) {
	if head, _ := f.Peek(len(zipMagic)); IsWorkbook(head) {
		return openWorkbook(f, isHeader)
	}
	return openText(f.Name, f, false, isHeader)
}

func openText(file string, source io.Reader, sheet bool, isHeader func([]string) bool) (*Reader, error) {
	decoded := transform.NewReader(source, transform.Chain(unicode.BOMOverride(transform.Nop), &lineEnds{}))
	text := bufio.NewReaderSize(decoded, MaxRowBytes)
	peeked, err := text.Peek(MaxRowBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, input.Explain(file, err)
	}
	head := string(peeked)
	if err == nil {
		head = head[:strings.LastIndexByte(head, '\n')+1]
	}
	if head == "" && err == nil {
		return nil, fmt.Errorf("%s: line 1: %w", file, errLongRow)
	}

	r := &Reader{file: file, sheet: sheet, source: &rowLimit{text: text}}
	if r.header, err = findHeader(head, isHeader); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	_, _ = text.Discard(r.size) // peeked above
	r.csv = r.newCSV(r.source)
	r.csv.ReuseRecord = true
	r.sampleText = head[r.size:]
	for rows := r.newCSV(strings.NewReader(r.sampleText)); ; {
		row, err := rows.Read()
		if err != nil {
			break // Next reports it, in its turn
		}
		r.sample = append(r.sample, row)
	}
	r.decimal = findDecimalMark(r.sample, r.separator)
	return r, nil
}

// Names returns the columns' names, normalized.
func (r *Reader) Names() []string { return r.names }

// Title returns a column's name as the file spells it.
func (r *Reader) Title(col int) string { return r.titles[col] }

// Column returns the index of the first of the names that the table has.
func (r *Reader) Column(names ...string) (int, bool) {
	for _, name := range names {
		if col := slices.Index(r.names, Normalize(name)); col >= 0 {
			return col, true
		}
	}
	return -1, false
}

// Sample returns a cursor over the first rows, about a megabyte of them, by
// which to judge what the columns hold. It does not move r.
func (r *Reader) Sample() *Reader {
	s := *r
	s.source = &rowLimit{text: strings.NewReader(r.sampleText)}
	s.csv = s.newCSV(s.source)
	return &s
}

// Next moves to the next row. It returns false at the end or after an error.
func (r *Reader) Next() bool {
	for r.err == nil {
		r.source.taken = 0
		row, err := r.csv.Read()
		if r.sheet && len(row) < len(r.names) {
			row = append(row, make([]string, len(r.names)-len(row))...)
		}
		var malformed *csv.ParseError
		switch {
		case err == io.EOF:
			return false
		case errors.As(err, &malformed):
			r.err = fmt.Errorf("%s: line %d: a quotation mark is misplaced or never closed; correct that line",
				r.file, r.lines+malformed.StartLine)
		case err != nil:
			r.err = input.Explain(r.file, err)
		case blank(row):
		case len(row) < len(r.names):
			r.err = r.Errorf("the row has %d of the header's %d columns; if the file was cut short, copy it again or delete that line",
				len(row), len(r.names))
		case !blank(row[len(r.names):]):
			r.err = r.Errorf("the row has %d columns and the header %d; put quotes around values that hold %q",
				len(row), len(r.names), r.separator)
		default:
			r.row = row
			return true
		}
	}
	return false
}

// Err returns the error that stopped Next, if any.
func (r *Reader) Err() error { return r.err }

// Line returns the line of the file on which the current row starts.
func (r *Reader) Line() int {
	line, _ := r.csv.FieldPos(0)
	return r.lines + line
}

// Text returns a cell of the current row, without quotes and outer spaces.
func (r *Reader) Text(col int) string { return r.clean(r.row[col]) }

// Errorf returns an error about the current row that names the file and line.
func (r *Reader) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: line %d: %w", r.file, r.Line(), fmt.Errorf(format, args...))
}

// CellError returns an error that names a cell and its value. The problem
// continues the sentence, as in "is not a number".
func (r *Reader) CellError(col int, problem string) error {
	return r.Errorf("%.40q in column %.40q %s", r.Text(col), r.titles[col], problem)
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

var errLongRow = fmt.Errorf("a row is longer than %d MB; check that this is a table and that its quotes are closed", MaxRowBytes>>20)

// rowLimit stops encoding/csv from gathering an endless row in memory.
type rowLimit struct {
	text  io.Reader
	taken int // since the row began
}

func (l *rowLimit) Read(p []byte) (int, error) {
	if l.taken > MaxRowBytes {
		return 0, errLongRow
	}
	n, err := l.text.Read(p)
	l.taken += n
	return n, err
}

// lineEnds turns CRLF and CR into LF; encoding/csv knows no lone CR.
type lineEnds struct{ afterCR bool }

func (l *lineEnds) Reset() { l.afterCR = false }

func (l *lineEnds) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	if len(src) > len(dst) {
		src, err = src[:len(dst)], transform.ErrShortDst
	}
	for _, c := range src {
		secondOfPair := c == '\n' && l.afterCR
		if l.afterCR = c == '\r'; l.afterCR {
			c = '\n'
		}
		if !secondOfPair {
			dst[written] = c
			written++
		}
	}
	return written, len(src), err
}

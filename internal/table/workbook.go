package table

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"icsdqn/internal/input"
)

// Limits on a workbook, which is held in memory. SWaT's is a quarter of each.
const (
	MaxWorkbookBytes = 512 << 20 // as a file, and one sheet as text
	maxUnzippedBytes = 4 << 30
)

var (
	zipMagic = []byte("PK\x03\x04")
	// oldMagic starts an xls file, and an xlsx file that has a password.
	oldMagic = []byte("\xd0\xcf\x11\xe0")

	errLargeWorkbook = fmt.Errorf("the workbook is over the limit of %d MB; save the table as CSV", MaxWorkbookBytes>>20)
)

// IsWorkbook reports whether a file that starts with head is a spreadsheet's own.
func IsWorkbook(head []byte) bool {
	return bytes.HasPrefix(head, zipMagic) || bytes.HasPrefix(head, oldMagic)
}

// openWorkbook reads the first visible sheet that has a header. The sheet
// becomes text, so that everything after this is the same for every format.
func openWorkbook(f *input.File, isHeader func([]string) bool) (*Reader, error) {
	file, err := io.ReadAll(io.LimitReader(f, MaxWorkbookBytes+1))
	if err != nil || len(file) > MaxWorkbookBytes {
		return nil, input.Explain(f.Name, cmp.Or(err, errLargeWorkbook))
	}
	most := min(maxUnzippedBytes, input.MostUnpacked(int64(len(file))))
	book, err := excelize.OpenReader(bytes.NewReader(file), excelize.Options{UnzipSizeLimit: most})
	if book != nil {
		defer book.Close()
	}
	if err != nil || len(book.GetSheetList()) == 0 {
		return nil, fmt.Errorf("%s: not a whole xlsx workbook, or one that has a password or unpacks to over %d MB; unpack a zip archive, or save the table as CSV or as plain xlsx",
			f.Name, most>>20)
	}
	for _, sheet := range book.GetSheetList() {
		if visible, _ := book.GetSheetVisible(sheet); !visible {
			continue
		}
		text, err := sheetText(book, sheet)
		if err != nil {
			return nil, fmt.Errorf("%s: sheet %.40q: %w", f.Name, sheet, err)
		}
		if r, err := openText(f.Name, text, true, isHeader); !errors.Is(err, ErrNoHeader) {
			return r, err
		}
	}
	return nil, fmt.Errorf("%s: %w", f.Name, ErrNoHeader)
}

// shownAsTime matches a date or a time of day as a cell's format shows it.
var shownAsTime = regexp.MustCompile(`\d:\d\d|^\d+[/-]\w+[/-]\d|^\d\d?\.\d\d?\.\d\d(\d\d)?$`)

// sheetText returns a sheet with a line for each row. Numbers keep all their
// digits, whatever is shown of them. A date is such a number too, and only the
// way in which the first rows show a column tells that it holds dates.
func sheetText(book *excelize.File, sheet string) (*bytes.Buffer, error) {
	rows, err := book.Rows(sheet)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	shownRows, err := book.Rows(sheet)
	if err != nil {
		return nil, err
	}
	defer shownRows.Close()

	text, dated, epoch := new(bytes.Buffer), map[int]bool{}, epochOf(book)
	lines := csv.NewWriter(text)
	lines.Comma = '\t'
	for n := 0; rows.Next(); n++ {
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		if err != nil {
			return nil, err
		}
		if n < 2*MaxTitleRows && shownRows.Next() {
			shown, _ := shownRows.Columns() // the same cells were just read
			for col := range min(len(shown), len(cells)) {
				dated[col] = dated[col] || shown[col] != cells[col] && shownAsTime.MatchString(shown[col])
			}
		}
		for col, cell := range cells {
			if cells[col] = strings.ReplaceAll(cell, "\n", " "); dated[col] {
				cells[col] = dateText(cells[col], epoch)
			}
		}
		if _ = lines.Write(cells); text.Len() > MaxWorkbookBytes { // a Buffer cannot fail
			return nil, errLargeWorkbook
		}
	}
	lines.Flush()
	return text, rows.Error()
}

// epochOf returns the day from which a workbook counts its dates.
func epochOf(book *excelize.File) time.Time {
	if p, err := book.GetWorkbookProps(); err == nil && p.Date1904 != nil && *p.Date1904 {
		return time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	return time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
}

// dateText spells out a count of days, to the millisecond.
func dateText(cell string, epoch time.Time) string {
	const day, mostDays = 24 * time.Hour, 100_000
	days, err := strconv.ParseFloat(cell, 64)
	if err != nil || !(days >= 0 && days < mostDays) {
		return cell
	}
	layout := time.DateTime
	if days < 1 {
		layout = time.TimeOnly
	}
	return epoch.Add(time.Duration(days * float64(day)).Round(time.Millisecond)).Format(layout + ".999")
}

package table

import (
	"archive/zip"
	"io/fs"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"icsdqn/internal/testenv"
)

func workbook(t testing.TB, from1904 bool, rows ...[]any) string {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	book := excelize.NewFile()
	check(book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &from1904}))
	check(book.SetCellStr("Sheet1", "A1", "A cover sheet"))
	_, err := book.NewSheet("Data")
	check(err)
	rounded, err := book.NewStyle(&excelize.Style{NumFmt: 1})
	check(err)
	check(book.SetColStyle("Data", "B", rounded))
	for i, row := range rows {
		cell, _ := excelize.CoordinatesToCellName(1, i+1)
		check(book.SetSheetRow("Data", cell, &row))
	}
	file, err := book.WriteToBuffer()
	check(err)
	return file.String()
}

func TestWorkbookKeepsDigitsAndDates(t *testing.T) {
	at := time.Date(2015, 12, 2, 16, 0, 1, 0, time.UTC)
	for _, from1904 := range []bool{false, true} {
		got, err := read(t.TempDir(), workbook(t, from1904,
			[]any{"Plant, north\n\"P1\""}, nil, []any{" Time", "Flow Rate"},
			[]any{at, 1.234}, nil, []any{"2015-12-02 16:00:02", "2.5"}, []any{at.Add(2 * time.Second)}))
		first := float64(at.Unix())
		if err != nil || len(got) != 6 || !slices.Equal(got[:5], []float64{first, 1.234, first + 1, 2.5, first + 2}) || !math.IsNaN(got[5]) {
			t.Errorf("got %v, %v", got, err)
		}
	}
}

func TestWorkbookErrors(t *testing.T) {
	bad := workbook(t, false, []any{"time", "flow"}, nil, []any{1, "#DIV/0!"})
	for content, want := range map[string]string{
		bad:                                 `line 3: "#DIV/0!" in column "flow" is not a number`,
		bad[:len(bad)/2]:                    "not a whole xlsx workbook",
		"\xd0\xcf\x11\xe0 of 1997":          "save the table as CSV",
		workbook(t, false, []any{"a", "b"}): "no header row",
	} {
		if _, err := read(t.TempDir(), content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzSheet goes behind the zip's checksum.
func FuzzSheet(f *testing.F) {
	const name = "xl/worksheets/sheet2.xml"
	whole := workbook(f, false, []any{"time", "flow"}, []any{time.Unix(1e9, 0).UTC(), 1.5}, []any{2, "3"})
	book, err := zip.NewReader(strings.NewReader(whole), int64(len(whole)))
	if err != nil {
		f.Fatal(err)
	}
	seed, _ := fs.ReadFile(book, name) // AddMutants fails without it
	testenv.AddMutants(f, seed)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, sheet []byte) {
		var file strings.Builder // which cannot fail
		zipped := zip.NewWriter(&file)
		for _, part := range book.File {
			if part.Name != name {
				_ = zipped.Copy(part)
			}
		}
		w, _ := zipped.CreateHeader(&zip.FileHeader{Name: name})
		_, _ = w.Write(sheet)
		_ = zipped.Close()
		if _, err := read(dir, file.String()); err != nil && (!strings.Contains(err.Error(), "t.csv") || strings.Contains(err.Error(), "\n")) {
			t.Errorf("%q is not one line that names the file", err)
		}
	})
}

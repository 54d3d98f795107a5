package pointmap

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math"

	"icsdqn/internal/input"
	"icsdqn/internal/table"
)

// isHeader asks for a column of places and a second known one, which a title
// above the header is unlikely to have.
func isHeader(titles []string) bool {
	places, others := 0, 0
	for _, title := range titles {
		if f, known := fields[squeeze(title)]; f == address || f == reference || countsAddresses(title) {
			places++
		} else if known {
			others++
		}
	}
	return places > 0 && others > 0
}

func readCSV(m *pointMap, text []byte) error {
	t, err := table.Open(&input.File{Reader: bufio.NewReader(bytes.NewReader(text)), Name: m.file}, isHeader)
	if errors.Is(err, table.ErrNoHeader) {
		return fmt.Errorf("%s: not a point map; give YAML with a list under 'points:', or CSV with the columns name and address or reference", m.file)
	} else if err != nil {
		return err
	}
	var seen fieldSet
	columns := map[field]int{}
	for column, title := range t.Names() {
		if title == "" {
			continue // a margin, or the row numbers
		}
		f, err := seen.add("column", t.Title(column))
		if err != nil {
			return fmt.Errorf("%s: header: %w", m.file, err)
		}
		columns[f] = column
	}

	var e entry
	e.number = func(f field) (float64, error) {
		if e.text[f] == "" || e.text[f] == "-" {
			return math.NaN(), nil
		}
		v, err := t.Number(columns[f])
		if err != nil || e.text[f] == "#N/A" { // a formula that failed, and not a limit left out
			return 0, e.refuse(f, "is not a number, or could be read as two; write it without a unit or thousands separators, as in 1234.5")
		}
		return v, nil
	}
	for t.Next() {
		for f, column := range columns {
			e.text[f] = t.Text(column)
		}
		if err := m.add(&e, t.Line()); err != nil {
			return err
		}
	}
	return t.Err()
}

package table

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A decimalMark is '.' or ',', or unknownMark if the file does not show which.
type decimalMark byte

const unknownMark decimalMark = 0

var (
	// eitherWay is 1.234 or 1,234: a fraction in one country, thousands in another.
	eitherWay   = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	pointNumber = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?([eE][-+]?\d+)?$`)
	commaNumber = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?([eE][-+]?\d+)?$`)

	// leftAsText are numbers such as 2.0 and 1.5e-05, which often keep their
	// point in a file that was converted to decimal commas.
	leftAsText = regexp.MustCompile(`\.0$|[eE]`)

	fromPoint = strings.NewReplacer(",", "", "'", "", " ", "")
	fromComma = strings.NewReplacer(".", "", "'", "", " ", "", ",", ".")
)

// findDecimalMark looks for cells that can be read in one way only.
func findDecimalMark(sample [][]string, separator rune) decimalMark {
	const enough = 1000
	points, commas, doubtful := 0, 0, separator == ';'
	for _, row := range sample {
		for _, cell := range row {
			if !strings.ContainsAny(cell, ".,") {
				continue
			}
			cell = strings.TrimSpace(cell)
			switch point, comma := pointNumber.MatchString(cell), commaNumber.MatchString(cell); {
			case point && !comma && !leftAsText.MatchString(cell):
				points++
			case comma && !point:
				commas++
			case comma && separator != ',' && strings.Contains(cell, ","):
				doubtful = true
			}
		}
		if points+commas > enough {
			break
		}
	}
	switch {
	case commas > 0 && points == 0:
		return ','
	case commas == 0 && (points > 0 || !doubtful):
		return '.'
	}
	return unknownMark
}

// Number returns a cell as a number. A missing value (empty, ?, n/a, null) is
// NaN, and true and false are 1 and 0. Infinities are returned as they are.
func (r *Reader) Number(col int) (float64, error) {
	cell := r.Text(col)
	if cell == "?" || cell == "" {
		return math.NaN(), nil
	}
	if len(cell) == 1 && cell[0]-'0' <= 9 {
		return float64(cell[0] - '0'), nil
	}
	if r.decimal == '.' || strings.IndexByte(cell, '.') < 0 {
		if x, err := strconv.ParseFloat(cell, 64); err == nil {
			return x, nil
		}
	}
	return r.typedNumber(col)
}

// typedNumber reads the spellings that strconv does not.
func (r *Reader) typedNumber(col int) (float64, error) {
	cell := strings.ReplaceAll(norm.NFKC.String(r.Text(col)), "−", "-")
	switch strings.ToLower(cell) {
	case "true":
		return 1, nil
	case "false":
		return 0, nil
	case "na", "n/a", "#n/a", "null":
		return math.NaN(), nil
	}
	if r.decimal == unknownMark && eitherWay.MatchString(cell) {
		return 0, r.CellError(col, "could be a fraction or thousands; save the file with decimal points and no thousands separators")
	}
	switch {
	case r.decimal != ',' && pointNumber.MatchString(cell):
		cell = fromPoint.Replace(cell)
	case commaNumber.MatchString(cell):
		cell = fromComma.Replace(cell)
	}
	x, err := strconv.ParseFloat(cell, 64)
	if err != nil {
		return 0, r.CellError(col, "is not a number; correct or delete that line")
	}
	return x, nil
}

package agent

// A Confusion weighs the rows by their true class, and then by the one given.
type Confusion [][]float64

// NewConfusion returns one with no rows in it.
func NewConfusion(classes int) Confusion {
	c := make(Confusion, classes)
	for i := range c {
		c[i] = make([]float64, classes)
	}
	return c
}

// Marks are the papers' figures. A ratio with nothing to divide by is 0.
type Marks struct {
	Accuracy  float64 `json:"accuracy"`
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
}

func ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}

// Of returns the marks of one class against all others, and its weight.
func (c Confusion) Of(class int) (m Marks, actual float64) {
	var given, total float64
	for i, row := range c {
		given, actual = given+row[class], actual+c[class][i]
		for _, weight := range row {
			total += weight
		}
	}
	right := c[class][class]
	return Marks{ratio(total-given-actual+2*right, total), ratio(right, given), ratio(right, actual), ratio(2*right, given+actual)}, actual
}

// Overall returns the share of rows that were given their own class, and the
// plain means of the other marks over the classes that have rows.
func (c Confusion) Overall() Marks {
	var sum Marks
	var classes, total float64
	for class := range c {
		if m, actual := c.Of(class); actual > 0 {
			sum = Marks{sum.Accuracy + c[class][class], sum.Precision + m.Precision, sum.Recall + m.Recall, sum.F1 + m.F1}
			classes, total = classes+1, total+actual
		}
	}
	return Marks{ratio(sum.Accuracy, total), ratio(sum.Precision, classes), ratio(sum.Recall, classes), ratio(sum.F1, classes)}
}

package kernel

// Each of these does the values that the assembly takes, and returns their number.

func logisticFast(x []float32, slope, height, base float32) int {
	n := vectorised(len(x))
	if n > 0 {
		logisticVectors(&x[0], n/lanes, slope, exponentLimit, 1, height, base)
	}
	return n
}

func expFast(x []float32, slope float32) int {
	n := vectorised(len(x))
	if n > 0 {
		expVectors(&x[0], n/lanes, slope, exponentLimit)
	}
	return n
}

func mixFast(y, a, b []float32, p, q float32) int {
	n := vectorised(len(y))
	if n > 0 {
		mixVectors(&y[0], &a[0], &b[0], n/lanes, p, q)
	}
	return n
}

func largerFast(y, a, b []float32) int {
	n := vectorised(len(y))
	if n > 0 {
		largerVectors(&y[0], &a[0], &b[0], n/lanes)
	}
	return n
}

func routeFast(da, db, dy, a, b []float32) int {
	n := vectorised(len(dy))
	if n > 0 {
		routeVectors(&da[0], &db[0], &dy[0], &a[0], &b[0], n/lanes)
	}
	return n
}

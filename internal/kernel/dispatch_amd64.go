package kernel

import "golang.org/x/sys/cpu"

const (
	lanes     = 8
	tileRows  = 4
	tileWidth = 2 * lanes
)

func hasAVX2() bool { return cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasPOPCNT }

var (
	noBias [tileWidth]float32
	// masks[tileWidth-n:] selects the first n columns of a tile.
	masks = [2 * tileWidth]int32{-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1}
	// setBits lists the positions of the ones in each byte.
	setBits = func() (table [256][lanes]uint8) {
		for b := range table {
			list := table[b][:0]
			for bit := range uint8(lanes) {
				if b>>bit&1 == 1 {
					list = append(list, bit)
				}
			}
		}
		return table
	}()
)

func multiply(p *product) {
	switch {
	case path != AVX2 || p.depth == 0:
		multiplyPortable(p)
	case p.transposed:
		multiplyTiles(p, 1, p.rows)
	default:
		multiplyTiles(p, p.depth, 1)
	}
}

// multiplyTiles finds element (i, k) of p.a at i*aRow + k*aColumn.
func multiplyTiles(p *product, aRow, aColumn int) {
	tall, rest := p.rows/tileRows, p.rows%tileRows
	for j := 0; j < p.width; j += tileWidth {
		b, bias := &p.b[j], &noBias[0]
		if p.bias != nil {
			bias = &p.bias[j]
		}
		missing := max(j+tileWidth-p.width, 0)
		if tall > 0 {
			c, a := &p.c[j], &p.a[0]
			if missing == 0 {
				tiles4(c, a, b, bias, tall, p.depth, p.width, aRow, aColumn, p.floor)
			} else {
				tiles4Masked(c, a, b, bias, tall, p.depth, p.width, aRow, aColumn, p.floor, &masks[missing])
			}
		}
		if i := tall * tileRows; rest > 0 {
			tiles1Masked(&p.c[i*p.width+j], &p.a[i*aRow], b, bias, rest, p.depth, p.width, aRow, aColumn, p.floor, &masks[missing])
		}
	}
}

func sumRows(sum, matrix []float32) {
	if path != AVX2 || len(matrix) == 0 {
		sumRowsPortable(sum, matrix)
		return
	}
	multiplyTiles(&product{
		rows: 1, depth: len(matrix) / len(sum), width: len(sum),
		c: sum, a: []float32{1}, b: matrix, floor: noFloor,
	}, 0, 0)
}

func row(l *Layer, y, x []float32, list []int32) {
	if path != AVX2 {
		rowPortable(l, y, x)
		return
	}
	n := 0
	if len(x) >= lanes {
		n = nonzero(&list[0], &x[0], len(x)/lanes, &setBits)
	}
	for i := len(x) &^ (lanes - 1); i < len(x); i++ {
		list[n] = int32(i)
		n++
	}
	w, bias := l.split()
	width, floor := len(y), l.floor()
	for j := 0; j < width; {
		switch left := width - j; {
		case left >= 64:
			combine64(&y[j], &x[0], &w[j], &bias[j], &list[0], n, width, floor)
			j += 64
		case left >= 32:
			combine32(&y[j], &x[0], &w[j], &bias[j], &list[0], n, width, floor)
			j += 32
		case left >= 16:
			combine16(&y[j], &x[0], &w[j], &bias[j], &list[0], n, width, floor)
			j += 16
		default:
			sum := bias[j]
			for _, i := range list[:n] {
				sum += x[i] * w[int(i)*width+j]
			}
			y[j] = max(sum, floor)
			j++
		}
	}
}

func transpose(to, from []float32, rows, columns int) {
	transposePortable(to, from, rows, columns)
}

// vectorised returns how many of n values the assembly takes.
func vectorised(n int) int {
	if path != AVX2 {
		return 0
	}
	return n &^ (lanes - 1)
}

func gate(dz, dy, y []float32) {
	n := vectorised(len(y))
	if n > 0 {
		gateVectors(&dz[0], &dy[0], &y[0], n/lanes)
	}
	gatePortable(dz[n:], dy[n:], y[n:])
}

func adam(s *AdamStep, weights, gradient, mean, square []float32) {
	n := vectorised(len(weights))
	if n > 0 {
		adamVectors(&weights[0], &gradient[0], &mean[0], &square[0], n/lanes, s.Beta1, s.Beta2, s.Rate, s.Epsilon, s.Keep, tiny)
	}
	adamPortable(s, weights[n:], gradient[n:], mean[n:], square[n:])
}

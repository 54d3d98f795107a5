package kernel

import "golang.org/x/sys/cpu"

const (
	lanes     = 8
	tileRows  = 4
	tileWidth = 2 * lanes
)

func assemblyPaths() []Path {
	switch {
	case !cpu.X86.HasAVX2 || !cpu.X86.HasFMA || !cpu.X86.HasPOPCNT:
		return nil
	case cpu.X86.HasAVX512F:
		return []Path{AVX512, AVX2}
	}
	return []Path{AVX2}
}

var (
	noBias [4 * tileWidth]float32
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
	if path == Portable || p.depth == 0 {
		multiplyPortable(p)
		return
	}
	tall, rest := p.rows/tileRows, p.rows%tileRows
	bias := func(j int) *float32 {
		if p.bias == nil {
			return &noBias[0]
		}
		return &p.bias[j]
	}
	mask := func(j int) *int32 { return &masks[max(j+tileWidth-p.width, 0)] }
	for j := 0; j < p.width && tall > 0; {
		c, a, b := &p.c[j], &p.a[0], &p.b[j]
		switch left, wide := p.width-j, path == AVX512; {
		case left >= 64 && wide:
			tiles4x64Wide(c, a, b, bias(j), tall, p.depth, p.stride, p.aRow, p.aColumn, p.floor)
			j += 64
		case left >= 32 && wide:
			tiles4x32Wide(c, a, b, bias(j), tall, p.depth, p.stride, p.aRow, p.aColumn, p.floor)
			j += 32
		case left >= tileWidth:
			tiles4x16(c, a, b, bias(j), tall, p.depth, p.stride, p.aRow, p.aColumn, p.floor)
			j += tileWidth
		default:
			tiles4x16Masked(c, a, b, bias(j), tall, p.depth, p.stride, p.aRow, p.aColumn, p.floor, mask(j))
			j += tileWidth
		}
	}
	for i, j := tall*tileRows, 0; j < p.width && rest > 0; j += tileWidth {
		tiles1x16Masked(&p.c[i*p.stride+j], &p.a[i*p.aRow], &p.b[j], bias(j), rest, p.depth, p.stride, p.aRow, p.aColumn, p.floor, mask(j))
	}
}

func row(l *Layer, y, x []float32, list []int32) {
	if path == Portable {
		l.Forward(y, x)
		return
	}
	w, bias := l.split()
	width, floor := len(y), l.floor()
	whole := width &^ (tileWidth - 1)
	if whole < width {
		tiles1x16Masked(&y[whole], &x[0], &w[whole], &bias[whole], 1, len(x), width, 0, 1, floor, &masks[whole+tileWidth-width])
	}
	if whole == 0 {
		return
	}
	n := listNonzero(list, x)
	for j := 0; j < whole; {
		switch left, wide := whole-j, path == AVX512; {
		case left >= 128 && wide:
			combine128Wide(&y[j], &x[0], &w[j], &bias[j], &list[0], n, width, floor)
			j += 128
		case left >= 64 && wide:
			combine64Wide(&y[j], &x[0], &w[j], &bias[j], &list[0], n, width, floor)
			j += 64
		case left >= 32 && wide:
			combine32Wide(&y[j], &x[0], &w[j], &bias[j], &list[0], n, width, floor)
			j += 32
		case left >= 64:
			combine64(&y[j], &x[0], &w[j], &bias[j], &list[0], n, width, floor)
			j += 64
		case left >= 32:
			combine32(&y[j], &x[0], &w[j], &bias[j], &list[0], n, width, floor)
			j += 32
		default:
			combine16(&y[j], &x[0], &w[j], &bias[j], &list[0], n, width, floor)
			j += 16
		}
	}
}

// listNonzero also lists whatever follows the last whole vector of x.
func listNonzero(list []int32, x []float32) (n int) {
	if len(x) >= lanes {
		n = nonzero(&list[0], &x[0], len(x)/lanes, &setBits)
	}
	for i := len(x) &^ (lanes - 1); i < len(x); i++ {
		list[n] = int32(i)
		n++
	}
	return n
}

func transpose(to, from []float32, rows, columns int) {
	const blockColumns = 4
	if path == Portable || rows%lanes != 0 || columns%blockColumns != 0 {
		transposePortable(to, from, rows, columns)
		return
	}
	for i := 0; i < rows; i += lanes {
		transposeBlocks(&to[i], &from[i*columns], columns/blockColumns, rows, columns)
	}
}

// vectorised returns how many of n values the assembly takes.
func vectorised(n int) int {
	if path == Portable {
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

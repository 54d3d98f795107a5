// Kernelgen writes the AVX2 assembly of package kernel. Run it with
// "go generate ./internal/kernel".
package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A vector holds lanes float32 values.
const (
	lanes       = 8
	floatBytes  = 4
	vectorBytes = lanes * floatBytes
)

func vector() reg.VecVirtual { return YMM() }

// Predicates of VCMPPS.
const (
	notEqual    = U8(0x04) // true for NaN
	notLess     = U8(0x05) // true for NaN
	greaterThan = U8(0x1e)
)

func main() {
	tiles(4, false)
	tiles(4, true)
	tiles(1, true)
	nonzero()
	for _, vectors := range []int{8, 4, 2} {
		combine(vectors)
	}
	transpose()
	gate()
	adam()
	exp2 := exponential()
	rbf(exp2)
	activations(exp2)
	arithmetic()
	Generate()
}

func function(name, signature, doc string) {
	TEXT(name, NOSPLIT, "func"+signature)
	Doc(name + " " + doc)
	Pragma("noescape")
}

func finish() {
	VZEROUPPER()
	RET()
}

func argument(name string) reg.Register { return Load(Param(name), GP64()) }

// stride loads a count of floats as a count of bytes.
func stride(name string) reg.Register {
	r := argument(name)
	SHLQ(U8(2), r)
	return r
}

func broadcast(name string) reg.VecVirtual {
	scalar, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	v := vector()
	VBROADCASTSS(scalar.Addr, v)
	return v
}

func zeros() reg.VecVirtual {
	v := vector()
	VXORPS(v, v, v)
	return v
}

func clone(r reg.Register) reg.Register {
	c := GP64()
	MOVQ(r, c)
	return c
}

// at addresses the nth vector after base.
func at(base reg.Register, n int) Mem { return Mem{Base: base, Disp: n * vectorBytes} }

// repeat runs body count times, which must be at least once, and clears count.
func repeat(label string, count reg.Register, body func()) {
	Label(label)
	body()
	DECQ(count)
	JNZ(LabelRef(label))
}

// tiles multiplies matrices, keeping a tile of the product in registers.
func tiles(rows int, masked bool) {
	const vectors = 2
	name, extra := fmt.Sprintf("tiles%d", rows), ""
	doc := fmt.Sprintf("sets count tiles of c, each %d by %d and below the last, to max(floor, bias + a*b).", rows, vectors*lanes)
	if masked {
		name, extra = name+"Masked", ", mask *int32"
		doc += " It touches only the columns in mask."
	}
	function(name, "(c, a, b, bias *float32, count, depth, width, aRow, aColumn int, floor float32"+extra+")", doc)

	c, a, count := argument("c"), argument("a"), argument("count")
	width, aRow, aColumn := stride("width"), stride("aRow"), stride("aColumn")
	aRow3 := GP64()
	LEAQ(Mem{Base: aRow, Index: aRow, Scale: 2}, aRow3)
	floor := broadcast("floor")
	var masks [vectors]reg.VecVirtual
	if masked {
		mask := argument("mask")
		for j := range masks {
			masks[j] = vector()
			VMOVUPS(at(mask, j), masks[j])
		}
	}
	move := func(from, to Op, j int) {
		if masked {
			VMASKMOVPS(from, masks[j], to)
		} else {
			VMOVUPS(from, to)
		}
	}

	repeat("tile", count, func() {
		sums := make([][vectors]reg.VecVirtual, rows)
		bias := argument("bias")
		for i := range sums {
			for j := range vectors {
				sums[i][j] = vector()
				move(at(bias, j), sums[i][j], j)
			}
		}
		column, b := clone(a), argument("b")
		factors := []Mem{
			{Base: column},
			{Base: column, Index: aRow, Scale: 1},
			{Base: column, Index: aRow, Scale: 2},
			{Base: column, Index: aRow3, Scale: 1},
		}
		repeat("term", argument("depth"), func() {
			var row [vectors]reg.VecVirtual
			for j := range row {
				row[j] = vector()
				move(at(b, j), row[j], j)
			}
			for i := range sums {
				factor := vector()
				VBROADCASTSS(factors[i], factor)
				for j := range row {
					VFMADD231PS(row[j], factor, sums[i][j])
				}
			}
			ADDQ(aColumn, column)
			ADDQ(width, b)
		})
		for i := range sums {
			for j, sum := range sums[i] {
				VMAXPS(sum, floor, sum) // in this order a NaN survives
				move(sum, at(c, j), j)
			}
			ADDQ(width, c)
		}
		LEAQ(Mem{Base: a, Index: aRow, Scale: uint8(rows)}, a)
	})
	finish()
}

// nonzero lists the inputs that matter, without a branch on the data.
func nonzero() {
	function("nonzero", "(list *int32, x *float32, vectors int, setBits *[256][8]uint8) int",
		"lists the indices of the nonzero values of x and returns their number.")
	list, x, setBits := argument("list"), argument("x"), argument("setBits")
	n, zero, first, step := GP64(), zeros(), zeros(), vector()
	MOVQ(U32(lanes), n)
	VMOVQ(n, step.AsX())
	VPBROADCASTD(step.AsX(), step)
	XORQ(n, n)
	repeat("next", argument("vectors"), func() {
		v, bits := vector(), GP64()
		VCMPPS(notEqual, at(x, 0), zero, v)
		VMOVMSKPS(v, bits.As32())
		VPMOVZXBD(Mem{Base: setBits, Index: bits, Scale: lanes}, v)
		VPADDD(first, v, v)
		VMOVDQU(v, Mem{Base: list, Index: n, Scale: floatBytes})
		POPCNTQ(bits, bits)
		ADDQ(bits, n)
		VPADDD(step, first, first)
		ADDQ(U8(vectorBytes), x)
	})
	Store(n, ReturnIndex(0))
	finish()
}

// combine multiplies a sparse row by a strip of a matrix.
func combine(vectors int) {
	function(fmt.Sprintf("combine%d", vectors*lanes), "(y, x, w, bias *float32, list *int32, count, width int, floor float32)",
		fmt.Sprintf("sets %d values of y to max(floor, bias + x*w), reading only the listed rows of w.", vectors*lanes))
	x, w, bias := argument("x"), argument("w"), argument("bias")
	list, count, width := argument("list"), argument("count"), stride("width")
	sums := make([]reg.VecVirtual, vectors)
	for j := range sums {
		sums[j] = vector()
		VMOVUPS(at(bias, j), sums[j])
	}
	TESTQ(count, count)
	JZ(LabelRef("done"))
	repeat("term", count, func() {
		row, factor := GP64(), vector()
		MOVL(Mem{Base: list}, row.As32())
		VBROADCASTSS(Mem{Base: x, Index: row, Scale: floatBytes}, factor)
		IMULQ(width, row)
		ADDQ(w, row)
		for j, sum := range sums {
			VFMADD231PS(at(row, j), factor, sum)
		}
		ADDQ(U8(floatBytes), list)
	})
	Label("done")
	y, floor := argument("y"), broadcast("floor")
	for j, sum := range sums {
		VMAXPS(sum, floor, sum)
		VMOVUPS(sum, at(y, j))
	}
	finish()
}

// transpose turns blocks of 8 rows by 4 columns. It loads rows i and i+4 into
// the halves of one vector, so that no shuffle has to cross between halves.
func transpose() {
	function("transposeBlocks", "(to, from *float32, count, rows, columns int)",
		"transposes count blocks of 8 rows by 4 columns that lie side by side in from.")
	to, from, toStride, fromStride := argument("to"), argument("from"), stride("rows"), stride("columns")
	repeat("block", argument("count"), func() {
		var in [4]reg.VecVirtual
		row := clone(from)
		for i := range in {
			in[i] = vector()
			VBROADCASTF128(Mem{Base: row}, in[i])
			VINSERTF128(U8(1), Mem{Base: row, Index: fromStride, Scale: 4}, in[i], in[i])
			ADDQ(fromStride, row)
		}
		for _, pair := range []func(...Op){VUNPCKLPS, VUNPCKHPS} {
			upper, lower := vector(), vector()
			pair(in[1], in[0], upper)
			pair(in[3], in[2], lower)
			for _, join := range []func(...Op){VUNPCKLPD, VUNPCKHPD} {
				column := vector()
				join(lower, upper, column)
				VMOVUPS(column, Mem{Base: to})
				ADDQ(toStride, to)
			}
		}
		ADDQ(U8(len(in)*floatBytes), from)
	})
	finish()
}

// elementwise runs body on each vector of equally long arrays.
func elementwise(body func(element func(array reg.Register) Mem)) {
	offset := GP64()
	XORQ(offset, offset)
	repeat("next", argument("vectors"), func() {
		body(func(array reg.Register) Mem { return Mem{Base: array, Index: offset, Scale: 1} })
		ADDQ(U8(vectorBytes), offset)
	})
	finish()
}

func gate() {
	function("gateVectors", "(dz, dy, y *float32, vectors int)", "is Gate on whole vectors.")
	dz, dy, y, zero := argument("dz"), argument("dy"), argument("y"), zeros()
	elementwise(func(element func(reg.Register) Mem) {
		v := vector()
		VMOVUPS(element(y), v)
		VCMPPS(greaterThan, zero, v, v)
		VANDPS(element(dy), v, v)
		VMOVUPS(v, element(dz))
	})
}

func adam() {
	function("adamVectors", "(weights, gradient, mean, square *float32, vectors int, beta1, beta2, rate, epsilon, keep, tiny float32)",
		"is AdamStep.Apply on whole vectors.")
	weights, gradient, mean, square := argument("weights"), argument("gradient"), argument("mean"), argument("square")
	beta1, beta2, rate := broadcast("beta1"), broadcast("beta2"), broadcast("rate")
	epsilon, keep, tiny := broadcast("epsilon"), broadcast("keep"), broadcast("tiny")
	magnitude := zeros()
	VPCMPEQD(magnitude, magnitude, magnitude)
	VPSRLD(U8(1), magnitude, magnitude)

	// average moves a stored moment towards sample, and flushes it if tiny.
	average := func(moment Mem, sample, beta reg.VecVirtual) reg.VecVirtual {
		v, large := vector(), vector()
		VMOVUPS(moment, v)
		VSUBPS(sample, v, v)
		VFMADD213PS(sample, beta, v)
		VANDPS(magnitude, v, large)
		VCMPPS(notLess, tiny, large, large)
		VANDPS(large, v, v)
		VMOVUPS(v, moment)
		return v
	}
	elementwise(func(element func(reg.Register) Mem) {
		g, w := vector(), vector()
		VMOVUPS(element(gradient), g)
		m := average(element(mean), g, beta1)
		VMULPS(g, g, g)
		v := average(element(square), g, beta2)
		VSQRTPS(v, v)
		VADDPS(epsilon, v, v)
		VDIVPS(v, m, m)
		VMULPS(element(weights), keep, w)
		VFNMADD231PS(rate, m, w)
		VMOVUPS(w, element(weights))
	})
}

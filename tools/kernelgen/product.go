package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// tiles multiplies matrices, keeping a tile of the product in registers.
func (u unit) tiles(rows, vectors int, masked bool) {
	name, extra := fmt.Sprintf("tiles%dx%d%s", rows, vectors*u.lanes, u.suffix), ""
	doc := fmt.Sprintf("sets count tiles of c, each %d by %d and below the last, to max(floor, bias + a*b).", rows, vectors*u.lanes)
	if masked {
		name, extra = name+"Masked", ", mask *int32"
		doc += " It touches only the columns in mask."
	}
	function(name, "(c, a, b, bias *float32, count, depth, width, aRow, aColumn int, floor float32"+extra+")", doc)

	c, a, count := argument("c"), argument("a"), argument("count")
	width, aRow, aColumn := stride("width"), stride("aRow"), stride("aColumn")
	aRow3 := GP64()
	LEAQ(Mem{Base: aRow, Index: aRow, Scale: 2}, aRow3)
	floor := u.broadcast("floor")
	masks := make([]reg.VecVirtual, vectors)
	if masked {
		mask := argument("mask")
		for j := range masks {
			masks[j] = u.vector()
			VMOVUPS(u.at(mask, j), masks[j])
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
		sums := make([][]reg.VecVirtual, rows)
		bias := argument("bias")
		for i := range sums {
			sums[i] = make([]reg.VecVirtual, vectors)
			for j := range vectors {
				sums[i][j] = u.vector()
				move(u.at(bias, j), sums[i][j], j)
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
			row := make([]reg.VecVirtual, vectors)
			for j := range row {
				row[j] = u.vector()
				move(u.at(b, j), row[j], j)
			}
			for i := range sums {
				factor := u.vector()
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
				move(sum, u.at(c, j), j)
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
		VCMPPS(notEqual, avx2.at(x, 0), zero, v)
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
func (u unit) combine(vectors int) {
	function(fmt.Sprintf("combine%d%s", vectors*u.lanes, u.suffix), "(y, x, w, bias *float32, list *int32, count, width int, floor float32)",
		fmt.Sprintf("sets %d values of y to max(floor, bias + x*w), reading only the listed rows of w.", vectors*u.lanes))
	x, w, bias := argument("x"), argument("w"), argument("bias")
	list, count, width := argument("list"), argument("count"), stride("width")
	sums := make([]reg.VecVirtual, vectors)
	for j := range sums {
		sums[j] = u.vector()
		VMOVUPS(u.at(bias, j), sums[j])
	}
	TESTQ(count, count)
	JZ(LabelRef("done"))
	repeat("term", count, func() {
		row, factor := GP64(), u.vector()
		MOVL(Mem{Base: list}, row.As32())
		VBROADCASTSS(Mem{Base: x, Index: row, Scale: floatBytes}, factor)
		IMULQ(width, row)
		ADDQ(w, row)
		for j, sum := range sums {
			VFMADD231PS(u.at(row, j), factor, sum)
		}
		ADDQ(U8(floatBytes), list)
	})
	Label("done")
	y, floor := argument("y"), u.broadcast("floor")
	for j, sum := range sums {
		VMAXPS(sum, floor, sum)
		VMOVUPS(sum, u.at(y, j))
	}
	finish()
}

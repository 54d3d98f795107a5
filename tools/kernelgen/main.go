// Kernelgen writes the AVX2 and AVX-512 assembly of package kernel. Run it with
// "go generate ./internal/kernel".
package main

import (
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

// A unit is a size of vector. Only products gain from the wider one.
type unit struct {
	suffix string
	lanes  int
	vector func() reg.VecVirtual
}

var (
	avx2   = unit{"", lanes, vector}
	avx512 = unit{"Wide", 2 * lanes, ZMM}
)

// Predicates of VCMPPS.
const (
	notEqual    = U8(0x04) // true for NaN
	notLess     = U8(0x05) // true for NaN
	greaterThan = U8(0x1e)
)

func main() {
	avx2.tiles(4, 2, false)
	avx2.tiles(4, 2, true)
	avx2.tiles(1, 2, true)
	avx512.tiles(4, 4, false)
	avx512.tiles(4, 2, false)
	nonzero()
	for _, vectors := range []int{8, 4, 2} {
		avx2.combine(vectors)
		avx512.combine(vectors)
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

func broadcast(name string) reg.VecVirtual { return avx2.broadcast(name) }

func (u unit) broadcast(name string) reg.VecVirtual {
	scalar, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	v := u.vector()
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
func (u unit) at(base reg.Register, n int) Mem {
	return Mem{Base: base, Disp: n * u.lanes * floatBytes}
}

// repeat runs body count times, which must be at least once, and clears count.
func repeat(label string, count reg.Register, body func()) {
	Label(label)
	body()
	DECQ(count)
	JNZ(LabelRef(label))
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

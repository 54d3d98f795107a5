package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// exponential declares the series for 2^f, and returns what emits 2^t. That
// spoils t.
func exponential() (exp2 func(t reg.VecVirtual) reg.VecVirtual) {
	const degree = 6 // exact to float32 for |f| <= 1/2
	series := GLOBL("exp2Series", RODATA|NOPTR)
	for n := range degree + 1 {
		for lane := range lanes {
			DATA(n*vectorBytes+lane*floatBytes, F32(math.Pow(math.Ln2, float64(n))/math.Gamma(float64(n+1))))
		}
	}
	return func(t reg.VecVirtual) reg.VecVirtual {
		whole, rounded, power := vector(), vector(), vector()
		VCVTPS2DQ(t, whole)
		VCVTDQ2PS(whole, rounded)
		VSUBPS(rounded, t, t)
		VMOVUPS(series.Offset(degree*vectorBytes), power)
		for n := degree - 1; n >= 0; n-- {
			VFMADD213PS(series.Offset(n*vectorBytes), t, power)
		}
		VPSLLD(U8(23), whole, whole) // into the exponent
		VPADDD(whole, power, power)
		return power
	}
}

// rbf computes 2^(scale * squared distance) from x to blocks of 64 points.
func rbf(exp2 func(reg.VecVirtual) reg.VecVirtual) {
	const vectors = 8
	// eachBlock calls use with each vector of results and its place in values.
	eachBlock := func(use func(result reg.VecVirtual, place Mem)) {
		values, points, blocks := argument("values"), argument("points"), argument("blocks")
		scale, floor := broadcast("scale"), broadcast("floor")
		repeat("block", blocks, func() {
			var sums [vectors]reg.VecVirtual
			for i := range sums {
				sums[i] = zeros()
			}
			x := argument("x")
			repeat("dimension", argument("dimensions"), func() {
				coordinate := vector()
				VBROADCASTSS(Mem{Base: x}, coordinate)
				for i, sum := range sums {
					difference := vector()
					VSUBPS(avx2.at(points, i), coordinate, difference)
					VFMADD231PS(difference, difference, sum)
				}
				ADDQ(U8(floatBytes), x)
				ADDQ(U32(vectors*vectorBytes), points)
			})
			for i, sum := range sums {
				VMULPS(scale, sum, sum)
				VMAXPS(floor, sum, sum)
				use(exp2(sum), avx2.at(values, i))
			}
			ADDQ(U32(vectors*vectorBytes), values)
		})
	}

	const arguments = "values, x, points *float32, blocks, dimensions int, scale, floor float32"
	function("rbfRow", "("+arguments+")", "sets values to 2^max(floor, scale * squared distance from x to each point).")
	eachBlock(func(result reg.VecVirtual, place Mem) { VMOVUPS(result, place) })
	finish()

	function("rbfSum", "(sums *[8]float32, "+arguments+")", "sets sums to parts of the dot product of values and rbfRow's result.")
	total := zeros()
	eachBlock(func(result reg.VecVirtual, place Mem) { VFMADD231PS(place, result, total) })
	VMOVUPS(total, Mem{Base: argument("sums")})
	finish()
}

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// activations writes the functions that are built on an exponential.
func activations(exp2 func(reg.VecVirtual) reg.VecVirtual) {
	// power returns 2^(slope*x), with the exponent held within the limit.
	power := func() func(x Mem) reg.VecVirtual {
		slope, high, low := broadcast("slope"), broadcast("limit"), zeros()
		VSUBPS(high, low, low)
		return func(x Mem) reg.VecVirtual {
			t := vector()
			VMULPS(x, slope, t)
			VMAXPS(low, t, t)
			VMINPS(high, t, t)
			return exp2(t)
		}
	}

	function("expVectors", "(x *float32, vectors int, slope, limit float32)", "sets x to 2^(slope*x).")
	x, raise := argument("x"), power()
	elementwise(func(element func(reg.Register) Mem) { VMOVUPS(raise(element(x)), element(x)) })

	function("logisticVectors", "(x *float32, vectors int, slope, limit, one, height, base float32)",
		"sets x to base + height/(one + 2^(slope*x)).")
	x, raise = argument("x"), power()
	one, height, base := broadcast("one"), broadcast("height"), broadcast("base")
	elementwise(func(element func(reg.Register) Mem) {
		v := raise(element(x))
		VADDPS(one, v, v)
		VDIVPS(v, height, v)
		VADDPS(base, v, v)
		VMOVUPS(v, element(x))
	})
}

// arithmetic writes the sums of vectors that lie between matrix products.
func arithmetic() {
	function("mixVectors", "(y, a, b *float32, vectors int, p, q float32)", "is Mix on whole vectors.")
	y, a, b, p, q := argument("y"), argument("a"), argument("b"), broadcast("p"), broadcast("q")
	elementwise(func(element func(reg.Register) Mem) {
		v := vector()
		VMULPS(element(a), p, v)
		VFMADD231PS(element(b), q, v)
		VMOVUPS(v, element(y))
	})

	function("largerVectors", "(y, a, b *float32, vectors int)", "is Larger on whole vectors.")
	y, a, b = argument("y"), argument("a"), argument("b")
	elementwise(func(element func(reg.Register) Mem) {
		v := vector()
		VMOVUPS(element(a), v)
		VMAXPS(element(b), v, v)
		VMOVUPS(v, element(y))
	})

	function("routeVectors", "(da, db, dy, a, b *float32, vectors int)", "is Route on whole vectors.")
	da, db, dy := argument("da"), argument("db"), argument("dy")
	a, b = argument("a"), argument("b")
	elementwise(func(element func(reg.Register) Mem) {
		first, v := vector(), vector()
		VMOVUPS(element(a), first)
		VCMPPS(notLess, element(b), first, first)
		VANDPS(element(dy), first, v)
		VMOVUPS(v, element(da))
		VANDNPS(element(dy), first, v)
		VMOVUPS(v, element(db))
	})
}

package statemonitor

import (
	"math"
	"testing"
)

func TestLowPassIsButterworthAtAnyRate(t *testing.T) {
	for _, rate := range []float64{200, 1000, 8000} {
		for _, hz := range []float64{1, cutoff, 2 * cutoff} {
			var step stepResponse
			step.set(1 / rate)
			var output, change, peak float64
			for i := range int(3 * rate) {
				at := func(i int) float64 { return math.Sin(2 * math.Pi * hz * float64(i) / rate) }
				if output, change = step.lowPass(output, change, at(i), at(i+1)); i > int(rate) {
					peak = max(peak, output)
				}
			}
			if want := 1 / math.Sqrt(1+math.Pow(hz/cutoff, 4)); math.Abs(peak-want) > 0.01 {
				t.Errorf("%g Hz sampled at %g Hz: the gain is %g, want %g", hz, rate, peak, want)
			}
		}
	}
}

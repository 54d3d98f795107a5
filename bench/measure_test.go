package bench

import (
	"slices"
	"time"

	"icsdqn/internal/testenv"
)

var must = testenv.Must

// quantile returns, in microseconds, the time that a share of all stay under.
// It sorts them.
func quantile(times []time.Duration, share float64) float64 {
	if slices.Sort(times); len(times) == 0 {
		return 0
	}
	return float64(times[int(share*float64(len(times)))].Nanoseconds()) / 1e3
}

func median(times []time.Duration) float64 { return quantile(times, 0.5) }

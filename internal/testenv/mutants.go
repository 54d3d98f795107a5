package testenv

import (
	"math/rand/v2"
	"regexp"
	"testing"
)

var (
	number      = regexp.MustCompile(`\d+(\.\d+)?`)
	edgeNumbers = []string{"0", "1", "2", "-1", "255", "256", "65535", "65536", "4294967295", "0.5", "1e300", "null", ""}
)

// AddMutants adds a seed to a fuzz target of one argument, with the same damaged
// copies of it every time. So go test alone runs the target as a property test.
func AddMutants[T string | []byte](f *testing.F, seed T) {
	const copies = 150
	f.Add(seed)
	random, text := rand.New(rand.NewPCG(1, 2)), string(seed)
	numbers := number.FindAllStringIndex(text, -1)
	for i := range copies {
		from := random.IntN(len(text))
		to, with := min(from+random.IntN(4), len(text)), string(text[random.IntN(len(text))])
		if i%3 > 0 && len(numbers) > 0 { // another number gets further into a parser than broken syntax does
			at := numbers[random.IntN(len(numbers))]
			from, to, with = at[0], at[1], edgeNumbers[random.IntN(len(edgeNumbers))]
		}
		f.Add(T(text[:from] + with + text[to:]))
	}
}

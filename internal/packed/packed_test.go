package packed

import (
	"compress/gzip"
	"slices"
	"testing"

	"icsdqn/internal/testenv"
)

func TestOnlyWhatIsWholeAndWithinLimitsIsDecoded(t *testing.T) {
	want := []int{1, 20, 300}
	data, err := Encode(want, gzip.BestSpeed)
	testenv.Must(t, err)
	if got, err := Decode[[]int](data, 100); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := Decode[[]int](data, 5); err == nil {
		t.Error("decoded past the limit")
	}
	if _, err := Decode[[]int](data[:len(data)-1], 100); err == nil {
		t.Error("decoded what was cut short")
	}
	data, err = Encode(make([]struct{}, 1_000_000), gzip.BestSpeed)
	testenv.Must(t, err)
	if _, err := Decode[[]struct{}](data, 8<<20); err == nil {
		t.Error("decoded a million empty objects")
	}
}

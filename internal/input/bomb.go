package input

import (
	"bytes"
	"fmt"
	"io"
)

// Logs and captures unpack to under 50 times their size.
const (
	maxRatio = 200
	// freeBytes is what any compressed file may unpack to.
	freeBytes = 32 << 20
)

var errBomb = fmt.Errorf("the file unpacks to over %d times its size; if it is the right one, unpack it first", maxRatio)

// MostUnpacked returns how much so many compressed bytes may stand for.
func MostUnpacked(packed int64) int64 { return freeBytes + maxRatio*packed }

// A bombGuard stops a decompressor that gives far more than it takes.
type bombGuard struct {
	io.Reader
	packed   func() int64
	unpacked int64
}

func (g *bombGuard) Read(p []byte) (int, error) {
	if g.unpacked > MostUnpacked(g.packed()) {
		return 0, errBomb
	}
	n, err := g.Reader.Read(p)
	g.unpacked += int64(n)
	return n, err
}

// Hollow reports whether JSON has more objects than its size can fill. Decoded,
// each takes the memory of a full one. Every stored format passes.
func Hollow(json []byte) bool {
	const spare, leastBytes, most = 100_000, 16, 6_000_000
	objects := bytes.Count(json, []byte("{")) + bytes.Count(json, []byte("[")) + bytes.Count(json, []byte("null"))
	return objects > min(spare+len(json)/leastBytes, most)
}

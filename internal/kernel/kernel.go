// Package kernel is the float32 arithmetic of dense layers. It runs generated
// AVX-512 or AVX2 assembly where the processor has it, and gonum or plain Go elsewhere.
//
// Matrices are row-major slices. Slices that are too short cause a panic.
// Results repeat exactly on one Path. Portable's differ from the others' by rounding.
package kernel

//go:generate go run -C ../../tools ./kernelgen -pkg kernel -out ../internal/kernel/simd_amd64.s -stubs ../internal/kernel/simd_amd64.go

// A Path is one implementation of the arithmetic.
type Path string

// The paths. Portable runs everywhere.
const (
	Portable Path = "portable"
	AVX2     Path = "avx2"
	AVX512   Path = "avx512" // for products; the rest is AVX2's
)

var path = Paths()[0]

// Paths lists what this processor can run, fastest first.
func Paths() []Path { return append(assemblyPaths(), Portable) }

// Use lets a test force one of Paths until it calls restore. Nothing else may
// be using the package at either moment.
func Use(p Path) (restore func()) {
	previous := path
	path = p
	return func() { path = previous }
}

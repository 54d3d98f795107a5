//go:build !amd64

package kernel

func (p *Points) row(row, x []float32, scale float32) { p.rowPortable(row, x, scale) }

func (p *Points) sum(weights, x []float32, scale float32) float32 {
	return p.sumPortable(weights, x, scale)
}

package kernel

import "math"

const (
	// pointBlock is how many points lie side by side, dimension by dimension.
	pointBlock = 64
	// rbfFloor is the least power of two that a kernel value takes, which keeps
	// products clear of the slow denormal numbers.
	rbfFloor = -60
)

// Points are packed for the Gaussian kernel exp(-gamma * squared distance).
type Points struct {
	blocks, dimensions int
	values             []float32
}

// PackPoints copies points, which have one length, of 1 or more.
func PackPoints(points [][]float32) Points {
	if len(points) == 0 {
		return Points{}
	}
	p := Points{blocks: (len(points) + pointBlock - 1) / pointBlock, dimensions: len(points[0])}
	p.values = make([]float32, p.Padded()*p.dimensions)
	for i, point := range points {
		column := p.column(i)
		for d, x := range point[:p.dimensions] {
			column[d*pointBlock] = x
		}
	}
	return p
}

// column starts at point i, whose coordinates are pointBlock apart.
func (p *Points) column(i int) []float32 {
	return p.values[i/pointBlock*pointBlock*p.dimensions+i%pointBlock:]
}

// Padded is the number of points, with those added to fill the last block.
func (p *Points) Padded() int { return p.blocks * pointBlock }

// RBF sets row, of Padded length, to the kernel of x and each point.
func (p *Points) RBF(row, x []float32, gamma float32) {
	if p.blocks > 0 {
		p.row(row[:p.Padded():len(row)], x[:p.dimensions:len(x)], -gamma*math.Log2E)
	}
}

// RBFSum returns the sum of each point's weight times its kernel with x.
// Weights are filled up to Padded length with zeros.
func (p *Points) RBFSum(weights, x []float32, gamma float32) float32 {
	if p.blocks == 0 {
		return 0
	}
	return p.sum(weights[:p.Padded():len(weights)], x[:p.dimensions:len(x)], -gamma*math.Log2E)
}

func (p *Points) kernelPortable(i int, x []float32, scale float32) float32 {
	var squared float32
	column := p.column(i)
	for d, coordinate := range x {
		difference := coordinate - column[d*pointBlock]
		squared += difference * difference
	}
	return float32(math.Exp(math.Ln2 * float64(max(scale*squared, rbfFloor))))
}

func (p *Points) rowPortable(row, x []float32, scale float32) {
	for i := range row {
		row[i] = p.kernelPortable(i, x, scale)
	}
}

func (p *Points) sumPortable(weights, x []float32, scale float32) (sum float32) {
	for i, weight := range weights {
		if weight != 0 {
			sum += weight * p.kernelPortable(i, x, scale)
		}
	}
	return sum
}

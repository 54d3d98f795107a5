package kernel

func (p *Points) row(row, x []float32, scale float32) {
	if path == Portable {
		p.rowPortable(row, x, scale)
		return
	}
	rbfRow(&row[0], &x[0], &p.values[0], p.blocks, p.dimensions, scale, rbfFloor)
}

func (p *Points) sum(weights, x []float32, scale float32) (sum float32) {
	if path == Portable {
		return p.sumPortable(weights, x, scale)
	}
	var parts [8]float32
	rbfSum(&parts, &weights[0], &x[0], &p.values[0], p.blocks, p.dimensions, scale, rbfFloor)
	for _, part := range parts {
		sum += part
	}
	return sum
}

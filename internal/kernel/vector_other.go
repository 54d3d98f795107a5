//go:build !amd64

package kernel

func logisticFast(_ []float32, _, _, _ float32) int { return 0 }
func expFast([]float32, float32) int                { return 0 }
func mixFast(_, _, _ []float32, _, _ float32) int   { return 0 }
func largerFast(_, _, _ []float32) int              { return 0 }
func routeFast(_, _, _, _, _ []float32) int         { return 0 }

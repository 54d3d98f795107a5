package agent

import "icsdqn/internal/kernel"

// A stage is one fused step of a network, over a batch of rows. Scoring calls
// it directly, and training as an op of Gorgonia's graph. It keeps what the
// backward pass needs, so each goroutine has stages of its own.
type stage interface {
	// layers lists the stage's weights in the order that they are stored.
	layers() []*linear
	// outputs is the length of a row of y.
	outputs() int
	forward(y, x []float32)
	// backward follows forward. It sets the gradient dw of the weights, and
	// dx of the input unless dx is empty.
	backward(dx, dw, dy, x, y []float32)
}

func weightCount(stages ...stage) (count int) {
	for _, s := range stages {
		for _, l := range s.layers() {
			count += l.Size()
		}
	}
	return count
}

// sized sets the length of a buffer, which grows only for a larger batch.
func sized[T any](buffer *[]T, n int) []T {
	if cap(*buffer) < n {
		*buffer = make([]T, n)
	}
	*buffer = (*buffer)[:n]
	return *buffer
}

// part returns the ith of the parts of length n that values consists of.
func part(values []float32, i, n int) []float32 { return values[i*n:][:n] }

// A linear is a matrix of weights, with the scratch space to apply it.
type linear struct {
	kernel.Layer
	offset int          // of its weights among its stage's
	back   kernel.Layer // set by turn

	list            []int32
	turned, partial []float32
}

func biased(inputs, outputs int) linear {
	return linear{Layer: kernel.Layer{Inputs: inputs, Outputs: outputs}}
}

func unbiased(inputs, outputs int) linear {
	return linear{Layer: kernel.Layer{Inputs: inputs, Outputs: outputs, Unbiased: true}}
}

func (l *linear) apply(y, x []float32) {
	if len(x) == l.Inputs {
		l.Row(y, x, sized(&l.list, l.Inputs))
	} else {
		l.Forward(y, x)
	}
}

// turn readies back, which takes gradients to the inputs, for the present weights.
func (l *linear) turn() { l.back = l.Transposed(sized(&l.turned, l.Size())) }

// gradientRows is how many rows of a batch stay in the first-level cache.
const gradientRows = 128

// setGradient sets l's part of its stage's gradient dw.
func (l *linear) setGradient(dw, x, dz []float32) {
	rows := min(len(x)/l.Inputs, gradientRows)
	l.WeightGradient(dw[l.offset:], x[:rows*l.Inputs], dz)
	l.addGradient(dw, x[rows*l.Inputs:], dz[rows*l.Outputs:])
}

func (l *linear) addGradient(dw, x, dz []float32) {
	for len(x) > 0 {
		rows := min(len(x)/l.Inputs, gradientRows)
		l.WeightGradient(sized(&l.partial, l.Size()), x[:rows*l.Inputs], dz)
		kernel.Add(dw[l.offset:][:l.Size()], l.partial)
		x, dz = x[rows*l.Inputs:], dz[rows*l.Outputs:]
	}
}

// descend sets the gradients of the weights, and of x unless dx is empty.
func (l *linear) descend(dx, dw, dz, x []float32) {
	l.setGradient(dw, x, dz)
	if len(dx) > 0 {
		l.turn()
		l.back.Forward(dx, dz)
	}
}

// dense is a fully connected layer.
type dense struct {
	linear
	dz []float32
}

func newDense(inputs, outputs int, relu bool) *dense {
	d := &dense{linear: biased(inputs, outputs)}
	d.ReLU = relu
	return d
}

func (d *dense) layers() []*linear      { return []*linear{&d.linear} }
func (d *dense) outputs() int           { return d.Outputs }
func (d *dense) forward(y, x []float32) { d.apply(y, x) }

func (d *dense) backward(dx, dw, dy, x, y []float32) {
	if d.ReLU {
		kernel.Gate(sized(&d.dz, len(y)), dy, y)
		dy = d.dz
	}
	d.descend(dx, dw, dy, x)
}

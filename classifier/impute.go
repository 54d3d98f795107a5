package classifier

import "math"

// impute fills each gap with the mean of the nearest donors that have that
// value: the MHA-SConv paper's equations 1 and 2.
func (e *encoder) impute() {
	width := len(e.Inputs)
	for i, v := range e.values {
		e.scaled[i] = e.Inputs[i].scale(v)
	}
	for d := range e.distances {
		e.distances[d] = e.distance(e.scaledDonors[d*width:][:width])
	}
	for i, v := range e.values {
		if v == absent {
			e.values[i] = e.meanOfNearest(i)
		}
	}
}

// distance is the mean square over the values that both rows have. With the
// paper's sum, a donor would be the nearer the more gaps it has.
func (e *encoder) distance(donor []float32) float32 {
	var sum, shared float32
	for i, v := range e.scaled {
		// NaN passes neither test.
		if gap := (v - donor[i]) * (v - donor[i]); gap <= 1 {
			sum, shared = sum+gap, shared+1
		} else if gap > 1 { // two words are the same, or a whole range apart
			sum, shared = sum+1, shared+1
		}
	}
	if shared == 0 {
		return math.MaxFloat32
	}
	return sum / shared
}

func (e *encoder) meanOfNearest(input int) float64 {
	type neighbour struct {
		distance float32
		value    float64
	}
	var nearest [neighbours]neighbour // ascending
	found := 0
	for d, distance := range e.distances {
		if found == neighbours && distance >= nearest[neighbours-1].distance {
			continue
		}
		if value := e.Donors[d*len(e.Inputs)+input]; value != absent {
			found = min(found+1, neighbours)
			i := found - 1
			for ; i > 0 && nearest[i-1].distance > distance; i-- {
				nearest[i] = nearest[i-1]
			}
			nearest[i] = neighbour{distance, value}
		}
	}
	if knots := e.Inputs[input].Knots; found == 0 {
		return knots[len(knots)/2]
	}
	var sum float64
	for _, n := range nearest[:found] {
		sum += n.value
	}
	return sum / float64(found)
}

package sim

import (
	"math"
	"math/rand/v2"
)

// The waterworks' input registers, which the master polls.
const (
	TankLevel    = 0 // millimetres
	TankChlorine = 1 // micrograms a litre
	TankOutflow  = 2 // litres a minute
	TankMeter    = 3 // hectolitres delivered, wrapping
	tankReadings = 4
)

// TankDose is the holding register that the master writes: the strokes a
// minute of the chlorine pump.
const TankDose = 40

// The doses that the operator chooses from.
const (
	TankLowestDose  = 20
	TankHighestDose = 50
	tankDoseStep    = 2
	// cyclesPerDose is how often, on average, the operator moves the dose.
	cyclesPerDose = 45
)

const tankUnit = 7

// A tank is a waterworks' contact tank: an inlet valve holds its level against
// the town's draw, and a pump doses what comes in with chlorine.
type tank struct {
	dose uint16

	rng                    *rand.Rand
	seconds                float64
	level, chlorine, meter float64
}

func newTank(seed uint64) tank {
	return tank{rng: rand.New(rand.NewPCG(seed, 4)), dose: 34, level: 2930, chlorine: 680}
}

// step advances the tank by one second, and returns its readings.
func (t *tank) step() []uint16 {
	t.seconds++
	outflow := 900 + 250*math.Sin(t.seconds/110) + 6*t.rng.NormFloat64()
	inflow := 3 * (3230 - t.level)
	t.level += (inflow - outflow) / 60
	t.chlorine += (20*float64(t.dose) - t.chlorine) / 25
	t.meter += outflow / 6000
	sensed := func(value, noise float64) uint16 { return uint16(value + noise*t.rng.NormFloat64() + 0.5) }
	return []uint16{TankLevel: sensed(t.level, 1), TankChlorine: sensed(t.chlorine, 2), TankOutflow: sensed(outflow, 0), TankMeter: uint16(int(t.meter))}
}

// A tankOperator decides the dose that the master writes.
type tankOperator struct {
	rng  *rand.Rand
	dose uint16
}

func newTankOperator(seed uint64) tankOperator {
	return tankOperator{rand.New(rand.NewPCG(seed, 5)), 34}
}

func (o *tankOperator) next() uint16 {
	if o.rng.IntN(cyclesPerDose) == 0 {
		o.dose = uint16(TankLowestDose + tankDoseStep*o.rng.IntN((TankHighestDose-TankLowestDose)/tankDoseStep+1))
	}
	return o.dose
}

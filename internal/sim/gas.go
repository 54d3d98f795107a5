// Package sim simulates plants for the demo and for tests.
package sim

import "math/rand/v2"

// The gas pipeline's holding registers. Pressures are in kPa.
const (
	// Readings, which the master polls.
	GasPressure   = 100
	GasCompressor = 101 // percent of full speed
	GasRelief     = 102 // 1 while the relief valve is open
	gasReadings   = 3

	// Settings, which the master writes.
	GasMode     = 200 // 0 stops the compressor, 1 is automatic control
	GasSetpoint = 201
	GasGain     = 202 // thousandths of full speed per kPa of error
	GasReset    = 203 // integral time, seconds
	GasRate     = 204 // derivative time, seconds
	gasSettings = 5

	// GasReliefLimit is where the relief valve opens. It was set at
	// commissioning, and the master never touches it.
	GasReliefLimit = 300

	gasRegisters = GasReliefLimit + 1
)

// GasVent is the coil that opens the pipe to the air. The master never uses it.
const GasVent = 0

// GasUnit is the unit that the master addresses.
const GasUnit = 1

// The operator's setpoints.
const (
	GasLowestSetpoint  = 400
	GasHighestSetpoint = 600
	gasSetpointStep    = 25
)

// Flows, in kPa a second.
const (
	compressorFlow = 60   // at full speed
	meanDemand     = 0.05 // share of the pressure that customers draw
	valveFlow      = 0.2  // share of the pressure that an open valve releases
	sensorNoise    = 1.5  // standard deviation, kPa
)

func commissionedSettings() [gasSettings]uint16 { return [...]uint16{1, 500, 3, 20, 1} }

// A gasPipe is one section of pipeline: a compressor under PID control fills
// it, and customers drain it.
type gasPipe struct {
	registers [gasRegisters]uint16
	venting   bool

	rng      *rand.Rand
	pressure float64
	demand   float64
	integral float64 // the controller's, as a share of full speed
}

// newGasPipe returns a pipe that is steady at its setpoint.
func newGasPipe(seed uint64) gasPipe {
	p := gasPipe{rng: rand.New(rand.NewPCG(seed, 1)), demand: meanDemand}
	settings := commissionedSettings()
	copy(p.registers[GasMode:], settings[:])
	p.registers[GasReliefLimit] = 800
	p.registers[GasPressure] = p.registers[GasSetpoint]
	p.pressure = float64(p.registers[GasSetpoint])
	p.integral = p.pressure * p.demand / compressorFlow
	return p
}

// step advances the pipe by one second.
func (p *gasPipe) step() {
	measured := max(0, p.pressure+sensorNoise*p.rng.NormFloat64())
	speed := p.control(measured)
	relieving := p.pressure > float64(p.registers[GasReliefLimit])

	p.demand += 0.02*(meanDemand-p.demand) + 0.0004*p.rng.NormFloat64()
	drain := p.demand
	if relieving || p.venting {
		drain += valveFlow
	}
	p.pressure += speed*compressorFlow - drain*p.pressure

	p.registers[GasPressure] = uint16(measured + 0.5)
	p.registers[GasCompressor] = uint16(100*speed + 0.5)
	p.registers[GasRelief] = bit(relieving)
}

// control returns the compressor's speed, from 0 to 1.
func (p *gasPipe) control(measured float64) float64 {
	setting := func(register int) float64 { return float64(p.registers[register]) }
	if setting(GasMode) == 0 {
		return 0
	}
	gain, shortfall := setting(GasGain)/1000, setting(GasSetpoint)-measured
	rise := measured - setting(GasPressure)
	p.integral = min(1, max(0, p.integral+gain*shortfall/max(1, setting(GasReset))))
	return min(1, max(0, gain*(shortfall-setting(GasRate)*rise)+p.integral))
}

func bit(set bool) uint16 {
	if set {
		return 1
	}
	return 0
}

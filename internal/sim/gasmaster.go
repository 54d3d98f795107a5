package sim

import (
	"math/rand/v2"
	"slices"

	"github.com/simonvetter/modbus"
)

// cyclesPerChange is how often, on average, the operator moves the setpoint.
const cyclesPerChange = 30

// A gasOperator decides the settings that the master writes.
type gasOperator struct {
	rng      *rand.Rand
	settings [gasSettings]uint16
}

func newGasOperator(seed uint64) gasOperator {
	return gasOperator{rng: rand.New(rand.NewPCG(seed, 2)), settings: commissionedSettings()}
}

// next returns the settings for one more cycle.
func (o *gasOperator) next() []uint16 {
	if o.rng.IntN(cyclesPerChange) == 0 {
		choices := (GasHighestSetpoint-GasLowestSetpoint)/gasSetpointStep + 1
		o.settings[GasSetpoint-GasMode] = uint16(GasLowestSetpoint + gasSetpointStep*o.rng.IntN(choices))
	}
	return o.settings[:]
}

// A GasMaster is the control room's end of a connection. Each cycle it reads
// the readings, then writes the settings. Other requests can be sent through
// its client, as an intruder on the same machine would.
type GasMaster struct {
	*modbus.ModbusClient
	operator gasOperator
}

// DialGas connects a master to a GasDevice, or to a gateway in front of one.
func DialGas(addr string, seed uint64) (*GasMaster, error) {
	client, err := dial(addr, GasUnit)
	return &GasMaster{ModbusClient: client, operator: newGasOperator(seed)}, err
}

// Poll is the first half of a cycle. It returns the pressure.
func (m *GasMaster) Poll() (uint16, error) {
	readings, err := m.ReadRegisters(GasPressure, gasReadings, modbus.HOLDING_REGISTER)
	if err != nil {
		return 0, err
	}
	return readings[0], nil
}

// Command is the second half of a cycle.
func (m *GasMaster) Command() error { return m.WriteRegisters(GasMode, m.operator.next()) }

// Tamper sends the usual command with one setting replaced.
func (m *GasMaster) Tamper(register, value uint16) error {
	settings := slices.Clone(m.operator.settings[:])
	settings[register-GasMode] = value
	return m.WriteRegisters(GasMode, settings)
}

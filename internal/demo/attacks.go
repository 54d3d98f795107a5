package demo

import (
	"github.com/simonvetter/modbus"

	"icsdqn/internal/sim"
)

// An attack is one hostile message.
type attack struct {
	goal string
	// launch sends it, and reports whether it reached its target.
	launch func(*plant) (landed bool, err error)
	// excuse, if not empty, is why no detector could tell.
	excuse string
}

var attacks = []attack{
	{goal: "Raise the setpoint to 5000 kPa, to burst the pipe", launch: tamper(sim.GasSetpoint, 5000)},
	{goal: "Raise the setpoint to 700 kPa, a little too high", launch: tamper(sim.GasSetpoint, 700)},
	{goal: "Turn the controller's gain up twentyfold, to make it swing", launch: tamper(sim.GasGain, 60)},
	{goal: "Stop the compressor", launch: tamper(sim.GasMode, 0)},
	{
		goal:   "Open the vent, with a function that the master never uses",
		launch: request(func(m *sim.GasMaster) error { return m.WriteCoil(sim.GasVent, true) }),
	},
	{
		goal:   "Disable the relief valve, in a register that is never written",
		launch: request(func(m *sim.GasMaster) error { return m.WriteRegisters(sim.GasReliefLimit, []uint16{9999}) }),
	},
	{
		goal: "Scout the controller's memory",
		launch: request(func(m *sim.GasMaster) error {
			_, err := m.ReadRegisters(0, 125, modbus.HOLDING_REGISTER)
			return err
		}),
	},
	{goal: "Forge a pressure of 5000 kPa, to cause a shutdown", launch: forge(5000)},
	{goal: "Forge a pressure of 40 kPa, to fake a leak", launch: forge(40)},
	{
		goal:   "Set the setpoint to 500 kPa, as the operator might",
		launch: tamper(sim.GasSetpoint, 500),
		excuse: "on the wire, this is what the operator does",
	},
}

// request returns the launch of a request, which has landed if the device
// has logged anything.
func request(send func(*sim.GasMaster) error) func(*plant) (bool, error) {
	return func(p *plant) (bool, error) {
		_, err := refusal(send(p.master))
		return len(p.device.TakeLog()) > 0, err
	}
}

// tamper returns the launch of the usual command with one setting replaced.
func tamper(register, value uint16) func(*plant) (bool, error) {
	return request(func(m *sim.GasMaster) error { return m.Tamper(register, value) })
}

// forge returns the launch of a false reading, which has landed if the master
// gets it.
func forge(pressure uint16) func(*plant) (bool, error) {
	return func(p *plant) (bool, error) {
		p.device.Forge(pressure)
		got, err := p.master.Poll()
		refused, err := refusal(err)
		return !refused && got == pressure, err
	}
}

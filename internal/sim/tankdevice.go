package sim

import (
	"iter"
	"sync"

	"github.com/simonvetter/modbus"

	wire "icsdqn/modbus"
	"icsdqn/record"
)

// A TankDevice is the waterworks' controller, serving Modbus/TCP. One second
// passes in the tank each time that it is read.
type TankDevice struct {
	// Addr is where it listens.
	Addr   string
	server *modbus.ModbusServer

	mu     sync.Mutex
	tank   tank
	writes int
}

// StartTankDevice starts a device on a free port.
func StartTankDevice(seed uint64) (*TankDevice, error) {
	return onFreePort(func(addr string) (_ *TankDevice, err error) {
		d := &TankDevice{Addr: addr, tank: newTank(seed)}
		d.server, err = serve(addr, tankHandler{d})
		return d, err
	})
}

// Close stops the device and drops its connections.
func (d *TankDevice) Close() error { return d.server.Stop() }

// TakeWrites returns how many doses have arrived since the last call.
func (d *TankDevice) TakeWrites() (n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, d.writes = d.writes, 0
	return n
}

// tankHandler keeps the library's callbacks out of TankDevice's methods.
type tankHandler struct{ *TankDevice }

func (h tankHandler) HandleInputRegisters(req *modbus.InputRegistersRequest) ([]uint16, error) {
	if req.Addr != TankLevel || req.Quantity != tankReadings {
		return nil, modbus.ErrIllegalDataAddress
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tank.step(), nil
}

func (h tankHandler) HandleHoldingRegisters(req *modbus.HoldingRegistersRequest) ([]uint16, error) {
	if req.Addr != TankDose || req.Quantity != 1 {
		return nil, modbus.ErrIllegalDataAddress
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if req.IsWrite {
		h.tank.dose = req.Args[0]
		h.writes++
	}
	return []uint16{h.tank.dose}, nil
}

func (tankHandler) HandleCoils(*modbus.CoilsRequest) ([]bool, error) {
	return nil, modbus.ErrIllegalFunction
}

func (tankHandler) HandleDiscreteInputs(*modbus.DiscreteInputsRequest) ([]bool, error) {
	return nil, modbus.ErrIllegalFunction
}

// A TankMaster is the control room's end of a connection. Each cycle it reads
// the readings, then writes the dose.
type TankMaster struct {
	*modbus.ModbusClient
	operator tankOperator
}

// DialTank connects a master to a TankDevice, or to a gateway in front of one.
func DialTank(addr string, seed uint64) (*TankMaster, error) {
	client, err := dial(addr, tankUnit)
	return &TankMaster{ModbusClient: client, operator: newTankOperator(seed)}, err
}

// Poll is the first half of a cycle. It returns the chlorine.
func (m *TankMaster) Poll() (uint16, error) {
	readings, err := m.ReadRegisters(TankLevel, tankReadings, modbus.INPUT_REGISTER)
	if err != nil {
		return 0, err
	}
	return readings[TankChlorine], nil
}

// Command is the second half of a cycle.
func (m *TankMaster) Command() error { return m.Tamper(TankDose, m.operator.next()) }

// Tamper sends the usual command with a value of the caller's.
func (m *TankMaster) Tamper(register, value uint16) error { return m.WriteRegister(register, value) }

// TankTraffic is GasTraffic for a TankMaster and a TankDevice.
type TankTraffic GasTraffic

// Records yields the traffic as the gateway would judge it.
func (t TankTraffic) Records() iter.Seq[*record.Record] {
	return GasTraffic(t).records(GasTraffic(t).play(tankUnit, tankScript))
}

func tankScript(seed uint64) func() [4][]byte {
	tank, operator := newTank(seed), newTankOperator(seed)
	read := appendWords([]byte{wire.ReadInputRegisters}, TankLevel, tankReadings)
	return func() [4][]byte {
		readings := appendWords([]byte{wire.ReadInputRegisters, 2 * tankReadings}, tank.step()...)
		tank.dose = operator.next()
		write := appendWords([]byte{wire.WriteRegister}, TankDose, tank.dose)
		return [4][]byte{read, readings, write, write}
	}
}

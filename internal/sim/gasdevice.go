package sim

import (
	"slices"
	"sync"

	"github.com/simonvetter/modbus"

	"icsdqn/record"
)

// A GasDevice is the pipeline's controller, serving Modbus/TCP.
// One second passes in the pipe each time that its pressure is read, so the
// plant runs as fast as it is polled, and the same on a busy machine.
type GasDevice struct {
	// Addr is where it listens.
	Addr   string
	server *modbus.ModbusServer

	mu     sync.Mutex
	pipe   gasPipe
	forged *uint16
	log    []GasRequest
}

// A GasRequest is one line of the device's own log.
type GasRequest struct {
	Points  record.Span
	Written []uint16 // nil for a read
}

// StartGasDevice starts a device on a free port.
func StartGasDevice(seed uint64) (*GasDevice, error) {
	return onFreePort(func(addr string) (*GasDevice, error) { return StartGasDeviceAt(addr, seed) })
}

// StartGasDeviceAt starts a device at host:port.
func StartGasDeviceAt(addr string, seed uint64) (_ *GasDevice, err error) {
	d := &GasDevice{Addr: addr, pipe: newGasPipe(seed)}
	if d.server, err = serve(addr, gasHandler{d}); err != nil {
		return nil, err
	}
	return d, nil
}

// Close stops the device and drops its connections.
func (d *GasDevice) Close() error { return d.server.Stop() }

// TakeLog returns the reads and writes of points that have arrived since the
// last call, valid or not.
func (d *GasDevice) TakeLog() []GasRequest {
	d.mu.Lock()
	defer d.mu.Unlock()
	taken := d.log
	d.log = nil
	return taken
}

// Forge makes the next reading of the pressure a lie.
func (d *GasDevice) Forge(pressure uint16) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forged = &pressure
}

// gasHandler keeps the library's callbacks out of GasDevice's methods.
type gasHandler struct{ *GasDevice }

// receive logs a request, and refuses it if it reaches past a table's size.
// The caller holds h.mu.
func (h gasHandler) receive(table record.Table, size uint32, start, count uint16, written []uint16) error {
	points := record.Span{Table: table, Start: uint32(start), Count: uint32(count)}
	h.log = append(h.log, GasRequest{Points: points, Written: slices.Clone(written)})
	if points.End() > size {
		return modbus.ErrIllegalDataAddress
	}
	return nil
}

func (h gasHandler) HandleHoldingRegisters(req *modbus.HoldingRegistersRequest) ([]uint16, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.receive(record.HoldingRegisters, gasRegisters, req.Addr, req.Quantity, req.Args); err != nil {
		return nil, err
	}
	registers := h.pipe.registers[req.Addr:][:req.Quantity]
	if req.IsWrite {
		copy(registers, req.Args)
		return nil, nil
	}
	if req.Addr != GasPressure {
		return slices.Clone(registers), nil
	}
	h.pipe.step()
	readings := slices.Clone(registers)
	if h.forged != nil {
		readings[0], h.forged = *h.forged, nil
	}
	return readings, nil
}

func (h gasHandler) HandleCoils(req *modbus.CoilsRequest) ([]bool, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var written []uint16
	for _, on := range req.Args {
		written = append(written, bit(on))
	}
	if err := h.receive(record.Coils, GasVent+1, req.Addr, req.Quantity, written); err != nil {
		return nil, err
	}
	if req.IsWrite {
		h.pipe.venting = req.Args[0]
	}
	return []bool{h.pipe.venting}, nil
}

func (h gasHandler) HandleDiscreteInputs(req *modbus.DiscreteInputsRequest) ([]bool, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return nil, h.receive(record.DiscreteInputs, 0, req.Addr, req.Quantity, nil)
}

func (h gasHandler) HandleInputRegisters(req *modbus.InputRegistersRequest) ([]uint16, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return nil, h.receive(record.InputRegisters, 0, req.Addr, req.Quantity, nil)
}

package sim

import (
	"math"
	"time"

	"icsdqn/ethercat"
	"icsdqn/policy"
	"icsdqn/record"
	"icsdqn/statemonitor"
)

// A Cell is the simulated arm on EtherCAT: a drive for each joint, and after
// them a terminal with the gripper, a lamp, a valve and an FSoE connection.
type Cell struct {
	Master
	Chain
	Arm *Arm

	drives []int // their positions
	ticks  uint32
}

// CountsPerRadian is the resolution of the joints' encoders, and GripperCounts
// the gripper's full travel.
const (
	CountsPerRadian = 1 << 20
	GripperCounts   = 10_000
)

// Terminal is the terminal's position.
const Terminal = ArmJoints

// The terminal's outputs. The lamp is lit while a part is gripped; the valve is
// never used.
const (
	Gripper  ethercat.Object = 0x7000_01
	Lamp     ethercat.Object = 0x7010_01
	Valve    ethercat.Object = 0x7010_02
	SafeData ethercat.Object = 0x7021_01

	safetyCommand, safetyConnection, safetyChecksum ethercat.Object = 0x7020_01, 0x7020_02, 0x7020_03
)

func entry(o ethercat.Object, bits uint8) ethercat.Entry {
	return ethercat.Entry{Object: o, Bits: bits}
}

// NewCell returns a cell that is switched off, with its arm at home. Its
// Exchange must be set.
func NewCell(seed uint64, cycle time.Duration) *Cell {
	c := &Cell{
		Master: Master{Cycle: cycle, Now: time.Now()},
		Chain:  Chain{Watchdog: 100 * time.Millisecond},
		Arm:    NewArm(seed, float64(time.Second)/float64(cycle)),
	}
	c.AddDrives(ArmJoints)
	c.Slaves, c.Mappings = append(c.Slaves, newSlave(5001)), append(c.Mappings, Mapping{
		Outputs: []ethercat.Entry{entry(Gripper, 16), entry(Lamp, 1), entry(Valve, 1), entry(0, 6)},
		Safety:  []ethercat.Entry{entry(safetyCommand, 8), entry(SafeData, 8), entry(safetyChecksum, 16), entry(safetyConnection, 16)},
		Inputs:  []ethercat.Entry{entry(0x6000_01, 8)},
	})
	return c
}

// AddDrives adds drives to the end of a cell that is switched off. Those beyond
// the arm's joints repeat their movements.
func (c *Cell) AddDrives(drives int) {
	for range drives {
		angle := armHome[len(c.drives)%ArmJoints]
		c.drives = append(c.drives, len(c.Slaves))
		s := newSlave(402)
		s.Drive = &Drive{Position: counts(angle)}
		c.Slaves, c.Mappings = append(c.Slaves, s), append(c.Mappings, Mapping{
			Outputs: []ethercat.Entry{
				entry(object(ethercat.Controlword), 16), entry(object(ethercat.Mode), 8), entry(0, 8),
				entry(object(ethercat.TargetPosition), 32), entry(object(ethercat.PositionOffset), 32),
				entry(object(ethercat.TargetVelocity), 32), entry(object(ethercat.TargetTorque), 16),
			},
			Inputs: []ethercat.Entry{entry(object(ethercat.Statusword), 16), entry(object(ethercat.ActualPosition), 32)},
		})
	}
}

func counts(radians float64) int32 { return int32(math.Round(radians * CountsPerRadian)) }

// Wiring returns where the arm is, in the units of an Arm.
func (c *Cell) Wiring() *policy.Wiring {
	w := &policy.Wiring{Gripper: &policy.Signal{Table: record.Outputs, Slave: Terminal, Object: Gripper, Scale: 1.0 / GripperCounts}}
	for drive := range c.drives {
		w.Joints = append(w.Joints, policy.Signal{Table: record.DriveCommands, Drive: drive, Scale: 1.0 / CountsPerRadian})
	}
	return w
}

// PowerUp starts the bus and enables the drives where they are.
func (c *Cell) PowerUp() error {
	if err := c.Start(); err != nil {
		return err
	}
	return c.Enable()
}

// Enable takes the drives to "operation enabled", in position mode.
func (c *Cell) Enable() error {
	for _, word := range []uint32{0x06, 0x06, 0x07, 0x0F, 0x0F} {
		c.Adopt()
		c.SetAll(ethercat.Mode, ethercat.PositionMode)
		c.SetAll(ethercat.Controlword, word)
		if err := c.Tick(); err != nil {
			return err
		}
	}
	return nil
}

// SetAll gives one output of every drive the same value.
func (c *Cell) SetAll(index uint16, value uint32) {
	for _, drive := range c.drives {
		c.Set(drive, object(index), value)
	}
}

// Adopt makes the actual positions the targets.
func (c *Cell) Adopt() {
	for _, drive := range c.drives {
		c.Set(drive, object(ethercat.TargetPosition), c.Get(drive, object(ethercat.ActualPosition)))
	}
}

// Tick is a Step in which the FSoE frame changes, as it does all the time.
func (c *Cell) Tick() error {
	c.ticks++
	c.Set(Terminal, safetyCommand, 0x36)
	c.Set(Terminal, SafeData, c.ticks)
	c.Set(Terminal, safetyChecksum, c.ticks*40503>>7)
	return c.Step()
}

// Aim sets the outputs to one of the Arm's commands.
func (c *Cell) Aim(s statemonitor.Sample) {
	for n, drive := range c.drives {
		c.Set(drive, object(ethercat.TargetPosition), uint32(counts(s.Position[n%ArmJoints])))
	}
	c.Set(Terminal, Gripper, uint32(s.Gripper*GripperCounts))
	c.Set(Terminal, Lamp, uint32(math.Round(s.Gripper)))
}

// Play sends commands of the Arm, one a cycle.
func (c *Cell) Play(samples []statemonitor.Sample) error {
	for _, s := range samples {
		c.Aim(s)
		if err := c.Tick(); err != nil {
			return err
		}
	}
	return nil
}

// Idle sends the same commands for a while.
func (c *Cell) Idle(d time.Duration) error {
	for range d / c.Cycle {
		if err := c.Tick(); err != nil {
			return err
		}
	}
	return nil
}

// Positions returns where the joints are, in counts, as the master last read it.
func (c *Cell) Positions() (positions [ArmJoints]int32) {
	for drive := range positions {
		positions[drive] = int32(c.Get(drive, object(ethercat.ActualPosition)))
	}
	return positions
}

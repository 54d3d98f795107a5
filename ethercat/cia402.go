package ethercat

// The CiA 402 objects of a slave's first axis. Each further axis has them
// axisStride higher.
const (
	Controlword    = 0x6040
	Statusword     = 0x6041
	Mode           = 0x6060
	ModeDisplay    = 0x6061
	ActualPosition = 0x6064
	ActualVelocity = 0x606C
	TargetTorque   = 0x6071
	TargetPosition = 0x607A
	PositionOffset = 0x60B0
	VelocityOffset = 0x60B1
	TorqueOffset   = 0x60B2
	TargetVelocity = 0x60FF

	axisStride = 0x800
	maxAxes    = 8
)

// The cyclic modes of operation.
const (
	PositionMode = 8
	VelocityMode = 9
	TorqueMode   = 10
)

// Bits of a controlword.
const (
	EnableOperation = 0x000F // all four; clearing any of them stops the drive
	NoQuickStop     = 0x0004
	Halt            = 0x0100
)

// Enables reports whether a controlword tells the drive to follow its commands.
func Enables(controlword uint32) bool { return controlword&EnableOperation == EnableOperation }

// Enabled reports whether a statusword says that the drive does.
func Enabled(statusword uint32) bool { return statusword&0x6F == 0x27 }

// commandObjects names the outputs that can move an axis, or let it fall.
var commandObjects = map[uint16]string{
	Controlword: "controlword", Mode: "mode",
	TargetPosition: "target position", TargetVelocity: "target velocity", TargetTorque: "target torque",
	PositionOffset: "position offset", VelocityOffset: "velocity offset", TorqueOffset: "torque offset",
	0x6042: "vl target velocity", 0x6072: "maximum torque", 0x6073: "maximum current",
	0x607C: "home offset", 0x607E: "polarity", 0x607F: "maximum profile velocity", 0x6080: "maximum motor speed",
	0x6081: "profile velocity", 0x6083: "profile acceleration", 0x6084: "profile deceleration",
	0x6085: "quick stop deceleration", 0x6087: "torque slope", 0x6098: "homing method",
	0x60C1: "interpolation data", 0x60E0: "positive torque limit", 0x60E1: "negative torque limit",
}

var feedbackObjects = map[uint16]string{
	Statusword: "statusword", ModeDisplay: "mode display", ActualPosition: "actual position",
	ActualVelocity: "actual velocity", 0x6077: "actual torque", 0x603F: "error code", 0x60F4: "following error",
}

// A Drive is one axis. Its numbers are indexes into the Image's Points, or
// Unmapped.
type Drive struct {
	Slave int
	// Commands is every output that can move the axis. An object may be mapped
	// more than once; the fields below name its last copy.
	Commands                          []int
	Controlword, Mode, Target, Offset int
	Velocity                          int
	Statusword, ModeDisplay, Actual   int
	// StartMode is the mode that the start-up downloads, or 0.
	StartMode int8
}

// Unmapped stands for an object that is not in the process image.
const Unmapped = -1

// findDrives assigns a slave's points, which start at first, to its axes.
func (im *Image) findDrives(slave, first int) {
	for axis := range uint16(maxAxes) {
		// On an I/O terminal these indexes are channels, which have sub-indexes.
		find := func(index uint16, output bool) int {
			for i := len(im.Points) - 1; i >= first; i-- {
				if p := &im.Points[i]; p.Object == NewObject(index+axis*axisStride, 0) && p.Output == output {
					return i
				}
			}
			return Unmapped
		}
		d := Drive{
			Slave: slave, Controlword: find(Controlword, true), Mode: find(Mode, true),
			Target: find(TargetPosition, true), Offset: find(PositionOffset, true), Velocity: find(TargetVelocity, true),
			Statusword: find(Statusword, false), ModeDisplay: find(ModeDisplay, false), Actual: find(ActualPosition, false),
		}
		if d.Controlword == Unmapped || im.Points[d.Controlword].Bits != 16 {
			continue
		}
		for i := first; i < len(im.Points); i++ {
			p := &im.Points[i]
			role := p.Object.Index() - axis*axisStride
			if p.Output && commandObjects[role] != "" {
				p.Drive, p.Role, d.Commands = len(im.Drives), role, append(d.Commands, i)
			} else if !p.Output && feedbackObjects[role] != "" {
				p.Drive, p.Role = len(im.Drives), role
			}
		}
		for _, s := range im.Layout.Settings {
			if s.Slave == slave && s.Function == DownloadObject && Object(s.Address) == NewObject(Mode+axis*axisStride, 0) {
				d.StartMode = int8(s.Digest)
			}
		}
		im.Drives = append(im.Drives, d)
	}
}

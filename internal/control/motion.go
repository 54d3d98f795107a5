package control

import (
	"time"

	"icsdqn/policy"
	"icsdqn/statemonitor"
)

// The routes of an arm and of an EtherCAT segment.
var (
	// GetArm tells what the arm is doing. It answers without an arm too.
	GetArm = Read[None, Arm]("/arm")
	// GetFrames returns the EtherCAT frames around an alert group's first alert.
	GetFrames = Read[ID, Frames]("/frames")
	// Release ends a hold.
	Release = Change[None, None]("/release")
	// Approve accepts a changed layout.
	Approve = Change[None, Approval]("/layout/approve")
)

// ArmHeld is among a Status's troubles while there is a hold.
const ArmHeld = "the arm is held; 'icsdqn release' ends that"

// An Arm is the arm and the segment that a gateway guards.
type Arm struct {
	// Configured is set if there is an arm, and Watched while a monitor judges
	// it, which none does in learn mode.
	Configured bool `json:"configured"`
	Watched    bool `json:"watched"`
	Joints     int  `json:"joints"`
	Gripper    bool `json:"gripper"`
	// States names the task's states, from state 1 on.
	States []string `json:"states,omitempty"`
	// State is the latest, or 0 before the first command.
	State statemonitor.State `json:"state"`
	// Timeline and Trail cover about the last minute of commands, oldest first.
	// They are what the master sent, which a held arm does not follow.
	Timeline []StateSpan       `json:"timeline,omitempty"`
	Trail    []policy.Waypoint `json:"trail,omitempty"`

	// Hold is nil while the arm is free. Drives can be held without a monitor.
	Hold *Hold `json:"hold,omitempty"`
	// Segment is nil without EtherCAT.
	Segment *Segment `json:"segment,omitempty"`
}

// A StateSpan is a stretch of time in one state.
type StateSpan struct {
	State statemonitor.State `json:"state"`
	From  time.Time          `json:"from"`
	To    time.Time          `json:"to"`
}

// A Hold keeps the master's commands from the arm.
type Hold struct {
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
	// Obstacle is why Release would be refused just now, or empty.
	Obstacle string `json:"obstacle,omitempty"`
}

// A Segment is an EtherCAT bus.
type Segment struct {
	// Slaves and Drives are 0 until the layout is known.
	Slaves    int    `json:"slaves"`
	Drives    int    `json:"drives"`
	Forwarded uint64 `json:"forwarded_frames"`
	Lost      uint64 `json:"lost_frames"`
	// Pinned names the plain outputs that are kept from the master's values.
	Pinned []string `json:"pinned,omitempty"`
	// Mismatch is how the bus differs from its layout, while that awaits Approve.
	Mismatch string `json:"mismatch,omitempty"`
}

// Frames is a pcap file.
type Frames struct {
	Pcap []byte `json:"pcap"`
}

// An Approval says what was accepted.
type Approval struct {
	Difference string `json:"difference"`
}

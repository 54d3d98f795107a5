package control

// The routes of an arm and of an EtherCAT segment.
var (
	// Release ends a hold.
	Release = Change[None, None]("/release")
	// Approve accepts a changed layout.
	Approve = Change[None, Approval]("/layout/approve")
)

// An Approval says what was accepted.
type Approval struct {
	Difference string `json:"difference"`
}

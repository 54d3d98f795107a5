package features

// A Cause is a way in which a Record departs from the profile.
type Cause uint8

// The causes, from the least telling to the most.
const (
	NoCause Cause = iota
	Changed
	Unexpected // changed at an unusual time
	Restless
	Inconsistent // a reading out of line with others
	Displaced    // still away from its last trusted value
	Stalled
	Frozen
	Jumped
	NovelValue
	Clashing
	OffGrid
	OutOfRange
	Flooding

	// The rest need no network to judge them.
	OutOfLimits
	UnknownOperation
	UnknownClient
	UnknownDevice
	Malformed
	BadChecksum
	ChangedLayout // an EtherCAT start-up that differs from the learned one
	Held          // a command to an arm that is held
)

// Certain reports whether the cause breaks a rule, whatever the score.
func (c Cause) Certain() bool { return c >= OutOfLimits }

// A Finding is the most telling thing about a Record.
type Finding struct {
	Cause Cause
	// Point and Value are set if one value is the cause.
	Point *Point
	Value float64
	// Against is what Value is measured against: the value before a change,
	// the value of the Other point in a clash, the value that other readings
	// imply, or the usual number of
	// requests a second or seconds a reply.
	Against float64
	Other   *Point
}

func (f *Finding) note(other Finding) {
	if other.Cause > f.Cause {
		*f = other
	}
}

// cause names the strongest of a point's signals.
func (h *history) cause() Cause {
	switch s := &h.signals; {
	case h.breach:
		return OutOfLimits
	case s[outside] > 0 || s[isExotic] > 0:
		return OutOfRange
	case s[offGrid] > 0:
		return OffGrid
	case s[novel] >= surprising:
		return NovelValue
	case s[leap] > 0 && s[returned] == 0:
		return Jumped
	case s[frozen] > 0:
		return Frozen
	case s[churnFast] > 0.4 && s[unrest] > 0:
		return Restless
	case s[offBeat] >= 0.5:
		return Unexpected
	case h.away > 0:
		return Displaced
	case s[freshness] > 0:
		return Changed
	}
	return NoCause
}

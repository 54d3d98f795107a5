package policy

import (
	"fmt"
	"slices"
	"strings"
)

// A Mode is what the gateway does with its verdicts. There is no default: the
// zero Mode is not valid.
type Mode uint8

// The modes, in the order that a site goes through them.
const (
	Learn   Mode = iota + 1 // judge nothing, and take the traffic as normal
	Monitor                 // report and forward
	Enforce                 // report and block
)

var modeNames = []string{Learn: "learn", Monitor: "monitor", Enforce: "enforce"}

func (m Mode) String() string { return modeNames[m] }

// MarshalText returns the mode's name.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText takes a mode's name.
func (m *Mode) UnmarshalText(name []byte) (err error) {
	*m, err = ParseMode(string(name))
	return err
}

// ParseMode returns the mode with the given name.
func ParseMode(name string) (Mode, error) {
	if i := slices.Index(modeNames, strings.ToLower(name)); i > 0 {
		return Mode(i), nil
	}
	return 0, fmt.Errorf("%q is not a mode; choose learn, monitor or enforce", name)
}

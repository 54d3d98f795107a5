package policy

import (
	"fmt"
	"net/netip"
	"slices"

	"icsdqn/agent"
	"icsdqn/features"
)

// A Model is everything that a verdict depends on besides the traffic. It
// does not change once made.
type Model struct {
	Profile *features.Profile
	Network *agent.Network
	// Threshold is the score above which the network alerts.
	Threshold float32
	// Bus and Arm are nil for a site without an EtherCAT layout, or without an arm.
	Bus *Bus
	Arm *Arm
}

// Check reports whether the parts of a stored model fit together.
func (m *Model) Check() error {
	if got, want := m.Network.Inputs(), m.Profile.Width(); got != want {
		return fmt.Errorf("the network takes %d inputs, and the profile gives %d", got, want)
	}
	return nil
}

// Bind returns the model for a gateway whose device is at the live address.
// A model that knows one other address is taken to mean this one, since a
// capture is often made elsewhere in the network than the gateway stands.
func (m *Model) Bind(live netip.Addr) (*Model, error) {
	known := m.Profile.Addresses()
	if len(known) > 1 && !known[0].IsValid() {
		known = known[1:] // an EtherCAT segment has no address
	}
	switch {
	case slices.Contains(known, live):
		return m, nil
	case len(known) != 1:
		return nil, fmt.Errorf("the model knows %d devices, and none is at %s; train it on that device's traffic", len(known), live)
	}
	bound := *m
	bound.Profile = m.Profile.Moved(known[0], live)
	return &bound, nil
}

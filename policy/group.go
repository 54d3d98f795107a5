package policy

import (
	"net/netip"

	"icsdqn/record"
)

// A Group is what alerts that are alike have in common, so that a person can
// judge a thousand of them at once. It is comparable.
type Group struct {
	Client    netip.Addr       `json:"client"`
	Device    record.Device    `json:"device"`
	Op        record.Operation `json:"op"`
	Reply     bool             `json:"reply"`
	Signature string           `json:"signature"`
	// Point is the address and name of the point at fault, if one is.
	Point string `json:"point,omitempty"`
}

// Group returns the group of the alert on r. A reply that is flagged for its
// request is in the request's group.
func (v Verdict) Group(r *record.Record) Group {
	g := Group{Client: r.Client, Device: r.Device, Op: r.Op, Reply: r.Reply && !v.Inherited, Signature: v.Signature()}
	if p := v.Finding.Point; p != nil {
		g.Point = p.Title()
	}
	return g
}

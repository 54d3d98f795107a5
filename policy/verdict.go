package policy

import (
	"icsdqn/features"
	"icsdqn/statemonitor"
)

// A Verdict is the judgement on one Record. It is a plain value, so it can be
// queued and put into words away from the forwarding path.
type Verdict struct {
	Alert bool
	Block bool
	// Source is the detector that alerted.
	Source Source
	// Score is the network's view: from about -1, normal, to +1, attack.
	Score   float32
	Finding features.Finding
	// Breach, if it has a Kind, is the reason for the alert in place of Finding.
	Breach Breach
	// Spared is the always-pass rule or exemption that keeps an alert from blocking.
	Spared *Clause
	// Urgent is set on a command to an arm that an always-pass rule covers,
	// which no hold may refuse.
	Urgent bool
	// Inherited is set if the alert is on a reply, because of its request.
	Inherited bool
	// Class is what a classifier took a table's row for, if that is an attack.
	Class *string
	// Arm is the state monitor's verdict, if that is the Source.
	Arm statemonitor.Verdict

	// What puts the verdict into words.
	monitor *statemonitor.Model
	bus     *Bus
}

// A Source is a detector.
type Source uint8

// The detectors.
const (
	NoSource Source = iota
	Rule
	DQN
	Monitored // the arm's state monitor
)

func (s Source) String() string {
	return [...]string{NoSource: "", Rule: "rule", DQN: "dqn", Monitored: "arm"}[s]
}

// Signature names the kind of alert in a few words that never vary.
func (v Verdict) Signature() string {
	if v.Source == Monitored {
		return v.armSignature()
	}
	return v.kind().signature
}

// Category is the alert's class, in Suricata's wording.
func (v Verdict) Category() string { return v.kind().category }

// Severity runs from 1, the worst, to 3, as Suricata's does.
func (v Verdict) Severity() int {
	switch {
	case v.Inherited:
		return 3
	case v.Source == Rule, v.Source == Monitored:
		return 1
	}
	return 2
}

const (
	badTraffic      = "Potentially Bad Traffic"
	denialOfService = "Attempted Denial of Service"
	protocolDecode  = "Generic Protocol Command Decode"
)

type kind struct{ signature, category string }

func (v *Verdict) kind() kind {
	if v.Class != nil {
		return kind{"Classified as " + *v.Class, badTraffic}
	}
	if v.Breach.Kind != NoBreach {
		return kind{breachSignatures[v.Breach.Kind], badTraffic}
	}
	return kinds[v.Finding.Cause]
}

var breachSignatures = [...]string{
	Unlisted:    "Operation not allowed",
	Denied:      "Operation denied",
	NotReadOnly: "Change by a read-only client",
	BeyondLimit: "Value outside a rule's limits",
	Uncheckable: "Partial write of a limited value",
}

var kinds = [...]kind{
	features.NoCause:          {"Unusual traffic", badTraffic},
	features.Changed:          {"Unusual change of value", badTraffic},
	features.Unexpected:       {"Change at an unusual time", badTraffic},
	features.Restless:         {"Value changing erratically", badTraffic},
	features.Inconsistent:     {"Reading out of line with others", badTraffic},
	features.Displaced:        {"Value away from its course", badTraffic},
	features.Stalled:          {"Stalled reply", denialOfService},
	features.Frozen:           {"Frozen reading", badTraffic},
	features.Jumped:           {"Jump in value", badTraffic},
	features.NovelValue:       {"Value never seen", badTraffic},
	features.Clashing:         {"Unusual combination of settings", badTraffic},
	features.OffGrid:          {"Value finer than its resolution", badTraffic},
	features.OutOfRange:       {"Value outside its range", badTraffic},
	features.Flooding:         {"Request flood", denialOfService},
	features.OutOfLimits:      {"Value outside its limits", badTraffic},
	features.UnknownOperation: {"Operation never seen", badTraffic},
	features.UnknownClient:    {"Client never seen", badTraffic},
	features.UnknownDevice:    {"Device never seen", badTraffic},
	features.Malformed:        {"Malformed message", protocolDecode},
	features.BadChecksum:      {"Bad checksum", protocolDecode},
	features.ChangedLayout:    {"Bus layout changed", badTraffic},
	features.Held:             {"Command to a held arm", badTraffic},
}

package policy

import (
	"fmt"
	"strings"
	"time"

	"icsdqn/agent"
	"icsdqn/features"
)

// Training records how a Model was made, and what to expect of it.
type Training struct {
	Inputs  []string `json:"inputs,omitempty"`
	Normal  int      `json:"normal_records"`
	Attacks int      `json:"attack_records"`
	Drilled int      `json:"drilled_states"`

	Baseline features.Overview `json:"baseline"`
	HeldOut  HeldOut           `json:"held_out"`

	// Budget is the falsely flagged Records a day that the threshold allows.
	Budget    float64          `json:"false_alarm_budget"`
	Threshold float32          `json:"threshold"`
	Features  features.Options `json:"features"`
	Agent     agent.Settings   `json:"agent"`
	Curve     []agent.Round    `json:"curve"`
	Search    agent.Candidates `json:"search,omitempty"`
}

// HeldOut is how the model did on the end of the baseline, which neither its
// network nor the profile used for the trial had seen.
type HeldOut struct {
	Duration time.Duration `json:"duration_ns"`
	Records  int           `json:"records"`
	ByRule   int           `json:"flagged_by_rule"`
	ByDQN    int           `json:"flagged_by_dqn"`
}

const day = 24 * time.Hour

// PerDay returns the rate at which a count of held-out Records would recur.
func (h HeldOut) PerDay(count int) float64 {
	return float64(count) * float64(day) / float64(max(h.Duration, time.Millisecond))
}

// Doubts lists the reasons not to enforce with this model yet.
func (t *Training) Doubts() []string {
	var doubts []string
	if !t.Baseline.Thorough {
		doubts = append(doubts, "it covers less than a day, so rarer operations and values may be missing, and would be blocked")
	}
	if h := t.HeldOut; h.PerDay(h.ByRule) > t.Budget {
		doubts = append(doubts, fmt.Sprintf("%d records in its last %s were unlike all before them, so the plant was still showing new behaviour", h.ByRule, round(h.Duration)))
	}
	if !t.Baseline.ReadingsSettled {
		doubts = append(doubts, "readings that stood still in its first half moved in the second, so more may, and only readings that moved often are judged")
	}
	return doubts
}

// Summary says what was learned, how settled it is, and what to expect.
func (t *Training) Summary() string {
	var s strings.Builder
	line := func(title, format string, args ...any) {
		fmt.Fprintf(&s, "%-14s%s\n", title, fmt.Sprintf(format, args...))
	}
	b := t.Baseline
	line("Traffic", "%d normal records over %s, %d labelled attack records, %d drilled states", t.Normal, round(b.Observed), t.Attacks, t.Drilled)
	line("Learned", "clients: %d, devices: %d, operations: %d", b.Clients, b.Devices, b.Operations)
	line("Written", "%s", b.Written)
	line("Read", "%s", b.Read)
	line("Threshold", "%.3f, for a budget of %g falsely flagged records a day", t.Threshold, t.Budget)
	line("False alarms", "%s", t.FalseAlarms())
	doubts := t.Doubts()
	if len(doubts) == 0 {
		line("Baseline", "settled; run it in monitor mode, then enforce")
		return s.String()
	}
	line("Baseline", "too short to enforce; learn for longer, or use monitor mode:")
	for _, doubt := range doubts {
		line("", "- %s", doubt)
	}
	return s.String()
}

// FalseAlarms says how many normal Records were flagged, and what that is a day.
func (t *Training) FalseAlarms() string {
	h := t.HeldOut
	switch flagged := h.ByRule + h.ByDQN; {
	case h.Records == 0:
		return "unknown: there was too little traffic to hold any out"
	case h.Duration < 5*time.Minute:
		return fmt.Sprintf("%d in %d held-out records over %s, which is too short to predict a daily rate", flagged, h.Records, round(h.Duration))
	case flagged == 0:
		// The rule of three: a 95% bound on something that was never seen.
		return fmt.Sprintf("none in %d held-out records over %s: expect under %s a day", h.Records, round(h.Duration), Rate(h.PerDay(3)))
	default:
		return fmt.Sprintf("%d in %d held-out records over %s: expect about %s a day", flagged, h.Records, round(h.Duration), Rate(h.PerDay(flagged)))
	}
}

// Rate returns a count a day as a whole number, unless it is under 1.
func Rate(perDay float64) string {
	if perDay < 1 {
		return fmt.Sprintf("%.2g", perDay)
	}
	return fmt.Sprintf("%.0f", perDay)
}

func round(d time.Duration) time.Duration {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond)
	case d < time.Minute:
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Second)
}

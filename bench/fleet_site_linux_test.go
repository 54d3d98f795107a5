package bench

import (
	"context"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"icsdqn/agent"
	"icsdqn/internal/alerts"
	"icsdqn/internal/control"
	"icsdqn/internal/learner"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
)

// A simulatedSite stands for a gateway behind a real fleet.Member. It has the
// model of a simulated plant, and 20 open alert groups that never stop growing.
type simulatedSite struct {
	trained *learner.Result
	lesson  learner.Lesson

	// confirmed makes it have the lesson's verdict.
	confirmed      atomic.Bool
	given, offered atomic.Int32
}

func (s *simulatedSite) Knowledge() (*policy.Model, *policy.Memory) {
	return s.trained.Model, s.trained.Memory
}
func (s *simulatedSite) Lessons() []learner.Lesson { return []learner.Lesson{s.lesson} }
func (s *simulatedSite) Rehearse(*policy.Examples) {}

// Offer tries nothing, since that is the gateway's own time.
func (s *simulatedSite) Offer(*agent.Network, string) (control.Decision, error) {
	s.offered.Add(1)
	return control.Decision{Decision: learner.Decision{Accepted: true, Reason: "simulated"}}, nil
}

func (s *simulatedSite) api() http.Handler {
	api := new(control.Mux)
	control.GetStatus.Serve(api, func(context.Context, control.None) (control.Status, error) {
		return control.Status{Mode: policy.Enforce, ConfiguredMode: policy.Enforce}, nil
	})
	control.ListAlerts.Serve(api, func(context.Context, control.AlertQuery) (list control.AlertList, _ error) {
		for i := range 20 {
			list.Items = append(list.Items, alerts.Group{
				ID: uint64(i + 1), Group: policy.Group{Client: netip.AddrFrom4([4]byte{192, 0, 2, byte(i)}), Signature: "Value out of range"},
				What: "192.0.2.1 writes holding registers 200-204 of 192.0.2.10", Reason: "the setpoint is 5000, and was learned as 400 to 600",
				Count: uint64(time.Now().Unix()), First: time.Unix(1e9, 0), Last: time.Now(),
			})
		}
		list.Total.Groups = len(list.Items)
		return list, nil
	})
	control.ListVerdicts.Serve(api, func(_ context.Context, page control.Page) (control.List[control.Verdict], error) {
		var all []control.Verdict
		if s.confirmed.Load() {
			all = append(all, control.Verdict{Verdict: verdicts.Verdict{ID: s.lesson.ID, State: verdicts.Standing}})
		}
		return control.Paged(all, page), nil
	})
	control.GiveVerdict.Serve(api, func(context.Context, control.VerdictRequest) (control.Outcome, error) {
		s.given.Add(1)
		return control.Outcome{}, nil
	})
	return api
}

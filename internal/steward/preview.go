package steward

import (
	"context"
	"fmt"
	"math"
	"slices"

	"icsdqn/checkpoints"
	"icsdqn/internal/control"
	"icsdqn/internal/events"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
	"icsdqn/record"
)

const previewedFlows = 100

func (s *Steward) preview(ctx context.Context, request control.VerdictRequest) (control.Preview, error) {
	st := s.now.Load()
	m, err := s.gather(ctx, st, request)
	if err != nil {
		return control.Preview{}, err
	}
	var flows []control.Flow
	for _, f := range m.Flows() {
		flows = append(flows, control.Flow{
			What: events.Describe(&f.Example), Messages: f.Messages, Flagged: f.Flagged, First: f.First, Last: f.Last,
			Written: ranges(f.Written), Read: ranges(f.Read),
		})
	}
	m.ID = math.MaxUint64
	result := st.checkpoint
	if st.mode != policy.Learn && m.Label == verdicts.Normal {
		result = s.amended(result, append(s.lessons(st.settings), m.lesson()))
	}
	return control.Preview{
		Selection: m.Selection, Messages: m.Verdict.Messages, Flows: control.Paged(flows, control.Page{Limit: previewedFlows}),
		Groups: append([]uint64{}, m.Groups...), Warnings: m.warnings(st, result),
	}, nil
}

func ranges(found []verdicts.Range) (ranges []control.Range) {
	for _, r := range found {
		ranges = append(ranges, control.Range{Low: control.Number(r.Low), High: control.Number(r.High)})
	}
	return ranges
}

const contestedWarning = "it is not applied, because it would also let through traffic that has an attack verdict; narrow it, or withdraw that verdict"

// warnings say where the verdict, which gives result, falls short of what a
// person may expect.
func (m *matter) warnings(st *state, result *checkpoints.Checkpoint) []string {
	warnings := []string{}
	warnIf := func(so bool, warning string) {
		if so {
			warnings = append(warnings, warning)
		}
	}
	attack, selection := m.Label == verdicts.Attack, &m.Selection
	warnIf(m.Incomplete, "the traffic is too varied to keep in full, so only part of it is learned; give several narrower verdicts")
	warnIf(m.group != nil && len(m.Groups) == 0, "the group has alerts that this does not cover, so it stays open")
	warnIf(attack && m.Kind == verdicts.Missed && !selection.Flagged && len(m.Flows()) > 1,
		"it calls several operations an attack, with any routine polling among them; narrow it by client, function or address")
	warnIf(attack && m.learned, "some of it came in learn mode, and stays part of what is normal; to be rid of it, learn again in a new data folder")
	switch {
	case st.mode == policy.Learn:
		return append(warnings, "it takes effect when the gateway leaves learn mode")
	case attack:
		return warnings
	case slices.Contains(result.Lineage.Contested, m.ID):
		return append(warnings, contestedWarning)
	}
	return append(warnings, stillFlagged(m.Window(), result.Model, st.settings.Rules)...)
}

// stillFlagged tells of approved traffic that breaks a rule or a limit all the
// same. What the network flags is left out, since the learner is yet to train.
func stillFlagged(approved record.Window, model *policy.Model, rules *policy.Rules) []string {
	engine := policy.NewEngine(nil, policy.Learn)
	engine.Update(model, policy.Monitor, rules)
	for i := range approved.Records {
		r := &approved.Records[i]
		if v := engine.Judge(r); approved.Labels[i] == record.Normal && v.Source == policy.Rule && !v.Inherited {
			return []string{fmt.Sprintf("some of it is still flagged (%s); a verdict never widens the rules or the limits of a point map", v.Reason(r))}
		}
	}
	return nil
}

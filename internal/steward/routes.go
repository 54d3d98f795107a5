package steward

import (
	"context"
	"fmt"

	"icsdqn/internal/control"
)

// Serve answers the routes that concern a Steward, one route a line.
func (s *Steward) Serve(api *control.Mux) {
	control.GetStatus.Serve(api, func(context.Context, control.None) (control.Status, error) { return s.Status(), nil })
	control.GetActivity.Serve(api, s.activity)
	control.SetMode.Serve(api, s.setMode)
	control.ListAudit.Serve(api, paged(s.audit.Newest))
	control.NoteAccount.Serve(api, s.noteAccount)

	control.GetRehearsal.Serve(api, s.rehearse)
	control.GetProposal.Serve(api, s.proposal)
	control.GetTraining.Serve(api, s.trainingInUse)

	control.ListAlerts.Serve(api, s.listAlerts)
	control.GetAlert.Serve(api, s.getAlert)

	control.PreviewVerdict.Serve(api, s.preview)
	control.GiveVerdict.Serve(api, s.giveVerdict)
	control.WithdrawVerdict.Serve(api, s.withdraw)
	control.ReinstateVerdict.Serve(api, s.reinstate)
	control.ListVerdicts.Serve(api, s.listVerdicts)

	control.OpenWindow.Serve(api, s.openWindow)
	control.CloseWindow.Serve(api, s.closeWindow)
	control.ListWindows.Serve(api, paged(s.changeWindows))

	control.ListCheckpoints.Serve(api, paged(s.checkpoints.List))
	control.GetCheckpoint.Serve(api, s.getCheckpoint)
	control.ExportCheckpoint.Serve(api, s.export)
	control.ImportCheckpoint.Serve(api, s.importCheckpoint)
	control.RollBack.Serve(api, s.rollBack)
	control.PinCheckpoint.Serve(api, s.pin)
	control.ListDecisions.Serve(api, paged(s.decisions.Newest))
}

func paged[T any](all func() []T) func(context.Context, control.Page) (control.List[T], error) {
	return func(_ context.Context, page control.Page) (control.List[T], error) {
		return control.Paged(all(), page), nil
	}
}

func (s *Steward) setMode(ctx context.Context, change control.ModeChange) (control.Status, error) {
	err := s.SetMode(ctx, change.Mode, nil)
	return s.Status(), err
}

func (s *Steward) noteAccount(ctx context.Context, account control.AccountChange) (control.None, error) {
	detail := fmt.Sprintf("added %.64q as %.16q", account.Name, account.Role)
	if account.Role == "" {
		detail = fmt.Sprintf("removed %.64q", account.Name)
	}
	s.Audit(ctx, "account", 0, detail)
	return control.None{}, nil
}

package console

import (
	"fmt"
	"time"

	"icsdqn/internal/access"
	"icsdqn/internal/control"
	"icsdqn/policy"
)

func mode(v *visit) any {
	return struct {
		control.Status
		Now time.Time
	}{v.status, time.Now()}
}

// enforceReview is what a person sees before the gateway may block.
func enforceReview(v *visit) any {
	page := struct {
		control.Status
		Rehearsal control.Rehearsal
		Proposed  string
	}{Status: v.status}
	if v.status.Checkpoint != nil {
		page.Rehearsal = ask(v, control.GetRehearsal, control.None{})
		page.Proposed = ask(v, control.GetProposal, control.None{}).Rules
	}
	return page
}

func proposedRules(v *visit) file {
	return file{"rules.yaml", "application/yaml", []byte(ask(v, control.GetProposal, control.None{}).Rules)}
}

func setMode(v *visit) (string, access.Notice) {
	status := ask(v, control.SetMode, control.ModeChange{Mode: field(v, "mode", "a mode", policy.ParseMode)})
	return modeTab.Address, access.Notice{Text: fmt.Sprintf("The gateway is in %s mode.", status.Mode)}
}

func openWindow(v *visit) (string, access.Notice) {
	window := ask(v, control.OpenWindow, control.WindowRequest{
		Scope:    control.Scope{Client: v.address("client"), Device: v.address("device"), Arm: v.FormValue("arm") != ""},
		Duration: field(v, "duration", "a time such as 30m or 2h", time.ParseDuration),
		Note:     v.FormValue("note"),
	})
	return modeTab.Address, access.Notice{Text: fmt.Sprintf("Change window %d is open.", window.ID)}
}

func closeWindow(v *visit) (string, access.Notice) {
	window := ask(v, control.CloseWindow, v.id())
	return modeTab.Address, access.Notice{Text: fmt.Sprintf("Change window %d is closed. Approve or reject its traffic.", window.ID)}
}

package console

import (
	"encoding/json"
	"fmt"

	"icsdqn/internal/access"
	"icsdqn/internal/control"
	"icsdqn/internal/verdicts"
)

// verdictPreview shows what a verdict would cover. Its form holds the exact
// selection, so that traffic which comes meanwhile is not approved unseen.
func verdictPreview(v *visit) any {
	request := control.VerdictRequest{
		Label:     verdicts.Label(v.FormValue("label")),
		Selection: verdicts.Selection{Group: v.number("group"), Window: v.number("window")},
	}
	preview := ask(v, control.PreviewVerdict, request)
	selection, err := json.Marshal(preview.Selection)
	v.fail(err)
	return struct {
		control.Preview
		Label      verdicts.Label
		Form, Back string
	}{preview, request.Label, string(selection), pageOf(request.Selection)}
}

func pageOf(s verdicts.Selection) string {
	if s.Group != 0 {
		return fmt.Sprint("alert?id=", s.Group)
	}
	return modeTab.Address
}

func giveVerdict(v *visit) (string, access.Notice) {
	request := control.VerdictRequest{Label: verdicts.Label(v.FormValue("label")), Note: v.FormValue("note")}
	request.Selection = field(v, "selection", "a selection of traffic", func(text string) (s verdicts.Selection, err error) {
		err = json.Unmarshal([]byte(text), &s)
		return s, err
	})
	return pageOf(request.Selection), NoticeOf("is in force", ask(v, control.GiveVerdict, request))
}

func withdrawVerdict(v *visit) (string, access.Notice) {
	return "verdicts", NoticeOf("is withdrawn", ask(v, control.WithdrawVerdict, v.id()))
}

func reinstateVerdict(v *visit) (string, access.Notice) {
	return "verdicts", NoticeOf("is in force again", ask(v, control.ReinstateVerdict, v.id()))
}

// NoticeOf tells what has become of a verdict, such as that it "is in force".
func NoticeOf(what string, o control.Outcome) access.Notice {
	if o.Pending {
		return access.Notice{Text: "The gateway has not answered yet. This is stored, and takes effect when it is back."}
	}
	notice := access.Notice{Text: "There was nothing to judge.", Warnings: o.Warnings}
	if o.Verdict != nil {
		if o.Verdict.Contested {
			what = "is stored, but not applied"
		}
		notice.Text = fmt.Sprintf("Verdict %d (%s, %s) %s.", o.Verdict.ID, o.Verdict.Label, counted(o.Verdict.Messages, "message"), what)
	}
	if o.Checkpoint != 0 {
		notice.Text += fmt.Sprintf(" The gateway judges with checkpoint %d.", o.Checkpoint)
	}
	return notice
}

func verdictList(v *visit) any { return list(v, control.ListVerdicts) }

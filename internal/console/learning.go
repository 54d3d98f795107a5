package console

import (
	"fmt"

	"icsdqn/agent"
	"icsdqn/checkpoints"
	"icsdqn/internal/access"
	"icsdqn/internal/control"
	"icsdqn/internal/report"
)

const latestDecisions = 10

func learning(v *visit) any {
	page := struct {
		control.Status
		Used         int64
		Reward, Loss *Figure
		Checkpoints  listing[checkpoints.Entry]
		Decisions    []control.Decision
	}{Status: v.status, Checkpoints: list(v, control.ListCheckpoints)}
	page.Used = page.Pool.Baseline + page.Pool.Recent + page.Pool.Thinned
	page.Decisions = ask(v, control.ListDecisions, control.Page{Limit: latestDecisions}).Items

	reward, loss := report.Lines{Title: "Reward", XLabel: "Training step"}, report.Lines{Title: "Loss", XLabel: "Training step"}
	add := func(name string, curve []agent.Round) {
		rewards, losses := report.Series{Name: name}, report.Series{Name: name}
		for _, round := range curve {
			rewards.X, rewards.Y = append(rewards.X, float64(round.Step)), append(rewards.Y, round.Reward)
			losses.X, losses.Y = append(losses.X, float64(round.Step)), append(losses.Y, round.Loss)
		}
		if len(curve) > 0 {
			reward.Series, loss.Series = append(reward.Series, rewards), append(loss.Series, losses)
		}
	}
	if training := trainingInUse(v); training != nil {
		add("Baseline and drills", training.Curve)
	}
	if len(page.Decisions) > 0 {
		add("Latest candidate", page.Decisions[0].Curve)
	}
	if len(reward.Series) > 0 {
		page.Reward, page.Loss = v.draw(reward, HalfWidth), v.draw(loss, HalfWidth)
	}
	return page
}

func rollBack(v *visit) (string, access.Notice) {
	id := v.id()
	done := ask(v, control.RollBack, id)
	notice := access.Notice{Text: fmt.Sprintf("Rolled back to checkpoint %d, which is now in use as checkpoint %d.", id.ID, done.Checkpoint.Number)}
	if n := len(done.Suspended); n > 0 {
		notice.Warnings = append(notice.Warnings, fmt.Sprintf("suspended %s given since; the list of verdicts can reinstate each", counted(n, "verdict")))
	}
	if n := len(done.Reinstated); n > 0 {
		notice.Warnings = append(notice.Warnings, fmt.Sprintf("put %s back in force", counted(n, "verdict")))
	}
	return learningTab.Address, notice
}

func pin(v *visit) (string, access.Notice) {
	entry := ask(v, control.PinCheckpoint, control.Pin{ID: v.number("id"), Pinned: v.FormValue("pinned") == "true"})
	fate := "may be removed when it is old"
	if entry.Pinned {
		fate = "is kept, however old it gets"
	}
	return learningTab.Address, access.Notice{Text: fmt.Sprintf("Checkpoint %d %s.", entry.Number, fate)}
}

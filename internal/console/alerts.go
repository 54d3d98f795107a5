package console

import (
	"fmt"
	"html/template"
	"slices"
	"strings"

	"icsdqn/internal/alerts"
	"icsdqn/internal/control"
	"icsdqn/internal/report"
	"icsdqn/record"
)

const (
	// An alert's page shows so many messages before and from its first one.
	messagesBefore, messagesFrom = 6, 10
	shownValues                  = 16
)

func (v *visit) alertFilter() alerts.Filter {
	return alerts.Filter{All: v.FormValue("all") != "", Client: v.address("client"), Device: v.address("device")}
}

func alertList(v *visit) any {
	filter := v.alertFilter()
	groups := ask(v, control.ListAlerts, control.AlertQuery{Filter: filter, Page: v.page()})
	return struct {
		control.AlertList
		Filter  alerts.Filter
		Export  template.URL
		Dropped uint64
		Pager   Pager
	}{groups, filter, template.URL("alerts.csv?" + v.URL.Query().Encode()), v.status.DroppedAlerts, v.pager(groups.Total.Groups)}
}

type messageRow struct {
	control.Message
	Content string
}

func alertDetail(v *visit) any {
	page := struct {
		control.AlertDetail
		Judged   *control.Verdict
		Plot     *Figure
		Messages []messageRow
	}{AlertDetail: ask(v, control.GetAlert, v.id())}

	if page.Verdict != 0 {
		verdicts := ask(v, control.ListVerdicts, control.Page{Limit: 1000}).Items
		if i := slices.IndexFunc(verdicts, func(given control.Verdict) bool { return given.ID == page.Verdict }); i >= 0 {
			page.Judged = &verdicts[i]
		}
	}
	if plot := plotOfPoint(&page.AlertDetail); len(plot.Series[0].X) > 0 {
		page.Plot = v.draw(plot, FullWidth)
	}
	first := max(slices.IndexFunc(page.Traffic, func(m control.Message) bool { return m.InGroup }), 0)
	for _, m := range page.Traffic[max(first-messagesBefore, 0):min(first+messagesFrom, len(page.Traffic))] {
		page.Messages = append(page.Messages, messageRow{m, content(&m, shownValues)})
	}
	return page
}

func plotOfPoint(a *control.AlertDetail) report.Timeline {
	values, flagged := report.Series{Name: "Value"}, report.Series{Name: "This alert"}
	for _, m := range a.Traffic {
		if m.Value == nil {
			continue
		}
		x, y := unix(m.Time), float64(*m.Value)
		if values.X, values.Y = append(values.X, x), append(values.Y, y); m.InGroup {
			flagged.X, flagged.Y = append(flagged.X, x), append(flagged.Y, y)
		}
	}
	learned := report.Band{Name: "Learned range"}
	// The limits of a reading leave room for drift, and would dwarf the rest.
	if a.Seen != nil && len(a.Learned) > 0 {
		for _, r := range append([]control.Range{*a.Seen}, a.Learned[1:]...) {
			learned.Intervals = append(learned.Intervals, report.Interval{From: float64(r.Low), To: float64(r.High)})
		}
	}
	return report.Timeline{Title: a.Point, Clock: true, Series: []report.Series{values}, Dots: flagged, Levels: learned}
}

// content returns what a message carries, with at most limit values.
func content(m *control.Message, limit int) string {
	switch {
	case m.Faults&record.Malformed != 0:
		return "malformed"
	case m.Exception != 0:
		return fmt.Sprint("exception ", m.Exception)
	}
	var words []string
	for _, value := range m.Values[:min(len(m.Values), limit)] {
		words = append(words, number(value))
	}
	if len(m.Values) > limit {
		words = append(words, "…")
	}
	return strings.Join(words, " ")
}

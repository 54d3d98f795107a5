package console

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"icsdqn/internal/control"
)

// formats is the functions that templates may call.
var formats = template.FuncMap{
	"count":    english.Sprint,
	"counted":  counted,
	"bytes":    func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) },
	"percent":  func(share float64) string { return fmt.Sprintf("%.3g%%", 100*share) },
	"span":     span,
	"ago":      ago,
	"stamp":    func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
	"clock":    func(t time.Time) string { return t.UTC().Format(time.TimeOnly + ".000") },
	"sentence": sentence,
	"words":    func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
	"ranges":   ranges,
}

var english = message.NewPrinter(language.English)

// counted returns text such as "1 alert" or "1,200 alerts", for any integer.
func counted(n any, noun string) string {
	if fmt.Sprint(n) != "1" {
		noun += "s"
	}
	return english.Sprint(n) + " " + noun
}

// span rounds a duration to the unit that a person would say it in.
func span(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}

func ago(t time.Time) string {
	if time.Since(t) < 5*time.Second {
		return "just now"
	}
	return span(time.Since(t)) + " ago"
}

// sentence sets an error or a reason as a sentence.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	if !strings.ContainsAny(text[len(text)-1:], ".!?") {
		text += "."
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

func number(n control.Number) string { return strconv.FormatFloat(float64(n), 'g', 10, 64) }

// ranges returns text such as "1, 450 to 550, 3".
func ranges(all []control.Range) string {
	texts := make([]string, len(all))
	for i, r := range all {
		if texts[i] = number(r.Low); r.High > r.Low {
			texts[i] += " to " + number(r.High)
		}
	}
	return strings.Join(texts, ", ")
}

package console

import (
	"cmp"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"icsdqn/internal/access"
	"icsdqn/internal/control"
)

// pageLength is how many rows a list shows at a time.
const pageLength = 50

// The tabs.
var (
	overviewTab = Link{Text: "Overview", Address: "./"}
	alertsTab   = Link{Text: "Alerts", Address: "alerts"}
	armTab      = Link{Text: "Arm", Address: "arm"}
	learningTab = Link{Text: "Learning", Address: "learning"}
	modeTab     = Link{Text: "Mode", Address: "mode"}
	auditTab    = Link{Text: "Audit", Address: "audit"}
)

type pages struct {
	http.ServeMux
	api  *control.Client
	site Site
}

// Pages returns the pages of the gateway that api reaches, for a place behind
// Serve. Their links are relative, so with http.StripPrefix they work under any
// path that ends in a slash.
func Pages(api *control.Client, site Site) http.Handler {
	p := &pages{api: api, site: site}
	p.show("/{$}", overviewTab, "overview", overview)
	p.show("/alerts", alertsTab, "alerts", alertList)
	p.show("/alert", alertsTab, "alert", alertDetail)
	p.show("/verdict", alertsTab, "verdict", verdictPreview)
	p.show("/verdicts", alertsTab, "verdicts", verdictList)
	p.show("/arm", armTab, "arm", arm)
	p.show("/learning", learningTab, "learning", learning)
	p.show("/mode", modeTab, "mode", mode)
	p.show("/enforce", modeTab, "enforce", enforceReview)
	p.show("/audit", auditTab, "audit", audit)

	p.download("/alerts.csv", alertsCSV)
	p.download("/traffic.csv", trafficCSV)
	p.download("/traffic.pcap", trafficPcap)
	p.download("/rules.yaml", proposedRules)

	p.change("/verdict", giveVerdict)
	p.change("/withdraw", withdrawVerdict)
	p.change("/reinstate", reinstateVerdict)
	p.change("/release", release)
	p.change("/approve", approveLayout)
	p.change("/rollback", rollBack)
	p.change("/pin", pin)
	p.change("/mode", setMode)
	p.change("/open-window", openWindow)
	p.change("/close-window", closeWindow)

	p.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		Fail(w, r, Frame{Site: site}, control.NotFound("there is no such page"))
	})
	return p
}

// show serves a template, with what load returns.
func (p *pages) show(path string, tab Link, name string, load func(*visit) any) {
	page := ownPage(name)
	p.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, api: p.api}
		v.status, v.arm = ask(v, control.GetStatus, control.None{}), ask(v, control.GetArm, control.None{})
		frame := Frame{Title: tab.Text, Site: p.site, Mode: v.status.Mode, Nav: navigation(v, tab)}
		if data := load(v); v.err != nil {
			Fail(w, r, frame, v.err)
		} else {
			page.Render(w, r, http.StatusOK, frame, data)
		}
	})
}

func navigation(v *visit, current Link) []Link {
	tabs := []Link{overviewTab, alertsTab, armTab, learningTab, modeTab, auditTab}
	for i, tab := range tabs {
		tabs[i].Current = tab == current
		if open := v.status.OpenAlerts.Groups; tab == alertsTab && open > 0 {
			tabs[i].Badge = english.Sprint(open)
		}
		if tab == armTab && v.arm.Hold != nil {
			tabs[i].Badge = "held"
		}
	}
	return tabs
}

// A file is something to download. Its name holds nothing from the wire.
type file struct {
	name, mediaType string
	content         []byte
}

func (p *pages) download(path string, build func(*visit) file) {
	p.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, api: p.api}
		f := build(v)
		if v.err != nil {
			Fail(w, r, Frame{Site: p.site}, v.err)
			return
		}
		w.Header().Set("Content-Type", f.mediaType)
		w.Header().Set("Content-Disposition", `attachment; filename="`+f.name+`"`)
		_, _ = w.Write(f.content) // a caller that left needs no answer
	})
}

// change serves a form. Its notice is shown on the next page, unless it failed.
func (p *pages) change(path string, do func(*visit) (next string, notice access.Notice)) {
	p.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, api: p.api}
		if err := r.ParseForm(); err != nil {
			v.fail(control.Refuse("the form cannot be read: %v", err))
		}
		next, notice := do(v)
		Done(w, r, next, notice, v.err)
	})
}

// A visit is one request. After its first error it asks the gateway nothing more.
type visit struct {
	*http.Request
	api *control.Client
	err error

	// Only a visit to a page has these.
	status control.Status
	arm    control.Arm
}

func (v *visit) fail(err error) { v.err = cmp.Or(v.err, err) }

func ask[In, Out any](v *visit, route control.Route[In, Out], in In) (out Out) {
	if v.err == nil {
		out, v.err = route.Call(v.Context(), v.api, in)
	}
	return out
}

// field reads a parameter, which is zero if it is empty.
func field[T any](v *visit, name, what string, parse func(string) (T, error)) (value T) {
	if text := strings.TrimSpace(v.FormValue(name)); text != "" {
		var err error
		if value, err = parse(text); err != nil {
			v.fail(control.Refuse("%.60q is not %s", text, what))
		}
	}
	return value
}

func (v *visit) number(name string) uint64 {
	return field(v, name, "a whole number", func(s string) (uint64, error) { return strconv.ParseUint(s, 10, 31) })
}

func (v *visit) address(name string) netip.Addr {
	return field(v, name, "an IP address", netip.ParseAddr)
}

func (v *visit) id() control.ID { return control.ID{ID: v.number("id")} }

func (v *visit) page() control.Page {
	return control.Page{Offset: uint(v.number("offset")), Limit: pageLength}
}

func (v *visit) draw(d Drawing, width float64) *Figure {
	figure, err := Draw(d, width)
	v.fail(err)
	return figure
}

// A Pager is for the template "pager".
type Pager struct {
	First, Last, Total int
	Newer, Older       string
}

func (v *visit) pager(total int) Pager { return NewPager(v.Request, v.page(), total) }

// NewPager leads from one page of a list to its neighbours, by the parameter "offset".
func NewPager(r *http.Request, page control.Page, total int) Pager {
	offset, limit := page.Bounds()
	at := func(offset int) string {
		query := r.URL.Query()
		query.Set("offset", strconv.Itoa(offset))
		return "?" + query.Encode()
	}
	p := Pager{First: min(offset+1, total), Last: min(offset+limit, total), Total: total}
	if offset > 0 {
		p.Newer = at(max(min(offset, total)-limit, 0))
	}
	if p.Last < total {
		p.Older = at(p.Last)
	}
	return p
}

// A listing is one page of a list.
type listing[T any] struct {
	Items []T
	Pager Pager
}

func list[T any](v *visit, route control.Route[control.Page, control.List[T]]) listing[T] {
	page := ask(v, route, v.page())
	return listing[T]{page.Items, v.pager(page.Total)}
}

func audit(v *visit) any { return list(v, control.ListAudit) }

package hub

import (
	"embed"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"icsdqn/internal/access"
	"icsdqn/internal/console"
	"icsdqn/internal/control"
	"icsdqn/internal/verdicts"
)

var (
	//go:embed templates
	templates embed.FS

	fleetPage  = console.NewPage(templates, "templates/fleet.html")
	alertsPage = console.NewPage(templates, "templates/alerts.html")

	fleetTab  = console.Link{Text: "Fleet", Address: "/"}
	alertsTab = console.Link{Text: "Alerts", Address: "/alerts"}
)

// Pages returns the hub's console, for console.Serve: the fleet, its alerts,
// and each gateway's own pages.
func (h *Hub) Pages() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", h.showFleet)
	mux.HandleFunc("GET /alerts", h.showAlerts)
	mux.HandleFunc("POST /verdict", func(w http.ResponseWriter, r *http.Request) {
		notice, err := h.judgeGroup(r)
		console.Done(w, r, alertsTab.Address, notice, err)
	})
	mux.HandleFunc("/gateways/{name}/", func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("name")
		if api, err := h.Gateway(name); err != nil {
			console.Fail(w, r, h.frame(fleetTab), err)
		} else {
			http.StripPrefix("/gateways/"+name, console.Pages(api, console.Site{Name: name, Up: fleetTab})).ServeHTTP(w, r)
		}
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		console.Fail(w, r, h.frame(fleetTab), control.NotFound("there is no such page"))
	})
	return mux
}

func (h *Hub) frame(current console.Link) console.Frame {
	frame := console.Frame{Title: current.Text, Site: console.Site{Name: "Hub"}, Nav: []console.Link{fleetTab, alertsTab}}
	frame.Nav[slices.Index(frame.Nav, current)].Current = true
	open := 0
	for _, g := range h.standing() {
		open += g.alerts.Total.Groups
	}
	if open > 0 {
		frame.Nav[1].Badge = strconv.Itoa(open)
	}
	return frame
}

func (h *Hub) showFleet(w http.ResponseWriter, r *http.Request) {
	page := struct {
		Fleet
		Reporting, Adopted, Open int
		Blocked                  uint64
	}{Fleet: h.Fleet(r.Context())}
	var troubled, well []Gateway
	for _, g := range page.Gateways {
		page.Open, page.Blocked = page.Open+g.OpenAlerts.Groups, page.Blocked+g.Health.Blocked
		if !g.Silent {
			page.Reporting++
		}
		if g.Health.Offer.Adopted {
			page.Adopted++
		}
		if g.Silent || len(g.Health.Troubles)+len(g.Refusals) > 0 {
			troubled = append(troubled, g)
		} else {
			well = append(well, g)
		}
	}
	page.Gateways = append(troubled, well...)
	fleetPage.Render(w, r, http.StatusOK, h.frame(fleetTab), page)
}

func (h *Hub) showAlerts(w http.ResponseWriter, r *http.Request) {
	offset, _ := strconv.ParseUint(r.FormValue("offset"), 10, 31) // or the first page
	page := control.Page{Offset: uint(offset)}
	list := h.Alerts(page)
	alertsPage.Render(w, r, http.StatusOK, h.frame(alertsTab), struct {
		control.List[Alert]
		Pager console.Pager
	}{list, console.NewPager(r, page, list.Total)})
}

// judgeGroup gives a verdict on a group as the page showed it, so alerts that
// come while the verdict waits for its gateway are not judged unseen.
func (h *Hub) judgeGroup(r *http.Request) (access.Notice, error) {
	group, badGroup := strconv.ParseUint(r.FormValue("group"), 10, 64)
	last, badTime := time.Parse(time.RFC3339Nano, r.FormValue("last"))
	label := verdicts.Label(r.FormValue("label"))
	if badGroup != nil || badTime != nil || label != verdicts.Normal && label != verdicts.Attack {
		return access.Notice{}, control.Refuse("the form cannot be read; load the page again")
	}
	name := r.FormValue("gateway")
	api, err := h.Gateway(name)
	if err != nil {
		return access.Notice{}, err
	}
	outcome, err := control.GiveVerdict.Call(r.Context(), api, control.VerdictRequest{Label: label, Selection: verdicts.Selection{Group: group, To: last}})
	return console.NoticeOf(fmt.Sprint("is in force at ", name), outcome), err
}

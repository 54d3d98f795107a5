package console

import (
	"bytes"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"sync"

	"icsdqn/internal/access"
	"icsdqn/internal/control"
	"icsdqn/policy"
)

// A Frame is what surrounds a page.
type Frame struct {
	Title string
	Site
	Nav []Link
	// Mode, if not zero, is shown on every page.
	Mode policy.Mode
}

// A Site names what a set of pages is about, and where they hang.
type Site struct {
	Name string
	// Up, if it has an address, leads to what the site is a part of.
	Up Link
}

// A Link is an entry of the navigation.
type Link struct {
	Text, Address string
	Current       bool
	// Badge, if not empty, calls for attention.
	Badge string
}

// A Page is a template inside the layout. It defines "main", whose dot has the
// fields of Frame, and Data and Session. An element with an id and the attribute
// data-live is refreshed while the page is open.
type Page struct{ template func() *template.Template }

// NewPage returns the Page in a file. It may use the templates of
// templates/layout.html and the functions of format.go.
func NewPage(files fs.FS, name string) Page {
	return Page{sync.OnceValue(func() *template.Template {
		layout := template.Must(template.New("layout.html").Funcs(formats).ParseFS(templateFiles, "templates/layout.html"))
		return template.Must(layout.ParseFS(files, name))
	})}
}

func ownPage(name string) Page { return NewPage(templateFiles, "templates/"+name+".html") }

// Render answers with the page.
func (p Page) Render(w http.ResponseWriter, r *http.Request, status int, frame Frame, data any) {
	view := struct {
		Frame
		Session *access.Session
		Notice  *access.Notice
		Data    any
	}{Frame: frame, Session: access.SessionOf(r.Context()), Data: data}
	if view.Session != nil && r.Header.Get(liveHeader) == "" {
		view.Notice = view.Session.TakeNotice()
	}
	var page bytes.Buffer
	if err := p.template().Execute(&page, view); err != nil {
		http.Error(w, "This page cannot be shown: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // a caller that left needs no answer
}

// Fail answers with a page that tells of err.
func Fail(w http.ResponseWriter, r *http.Request, frame Frame, err error) {
	status := http.StatusInternalServerError
	if refusal, ok := errors.AsType[*control.Error](err); ok && refusal.Status != 0 {
		status = refusal.Status
	}
	frame.Title = http.StatusText(status)
	failurePage.Render(w, r, status, frame, sentence(err.Error()))
}

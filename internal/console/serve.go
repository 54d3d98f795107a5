// Package console is the operator's web console: pages over the API of package
// control, rendered here and kept fresh by one small script.
//
// Serve puts any handler behind the sign-in, Pages is one gateway's pages, and
// NewPage gives a page of another package the same layout.
package console

import (
	"embed"
	"io"
	"net/http"

	"icsdqn/internal/access"
	"icsdqn/internal/control"
)

var (
	//go:embed static
	staticFiles embed.FS
	//go:embed templates
	templateFiles embed.FS

	signInPage  = ownPage("signin")
	failurePage = ownPage("failure")
)

// liveHeader marks the requests by which the script refreshes a page.
const liveHeader = "Icsdqn-Live"

// Serve starts the server. Only the sign-in page, its static files and /healthz
// are open to all. Requests reach private with their user named for the audit log.
func Serve(server *access.Server, private http.Handler, healthy func() bool) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, staticFiles, "static/"+r.PathValue("file"))
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if !healthy() {
			http.Error(w, "not responding", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // a caller that left needs no answer
	})
	signIn := func(w http.ResponseWriter, r *http.Request) {
		switch key := r.FormValue("key"); {
		case key == "":
			signInPage.Render(w, r, http.StatusOK, Frame{Title: "Sign in"}, "")
		case server.SignIn(w, r, key):
			seeOther(w, "/")
		default:
			signInPage.Render(w, r, http.StatusUnauthorized, Frame{Title: "Sign in"}, "That key is not known here.")
		}
	}
	mux.HandleFunc("GET "+access.SignInPath, signIn)
	mux.HandleFunc("POST "+access.SignInPath, signIn)
	mux.HandleFunc("POST /signout", func(w http.ResponseWriter, r *http.Request) {
		server.SignOut(w, r)
		seeOther(w, access.SignInPath)
	})
	mux.Handle("/", server.Require(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		private.ServeHTTP(w, r.WithContext(control.WithUser(r.Context(), access.SessionOf(r.Context()).Name+" (console)")))
	}), refuse))
	server.Start(mux)
}

func refuse(w http.ResponseWriter, r *http.Request, status int) {
	if status == http.StatusUnauthorized {
		signInPage.Render(w, r, status, Frame{Title: "Sign in"}, "")
		return
	}
	Fail(w, r, Frame{}, &control.Error{Status: status, Message: "a viewer cannot change anything; sign in as an operator"})
}

// seeOther leaves a relative address as it is, so it holds under any prefix.
func seeOther(w http.ResponseWriter, address string) {
	w.Header().Set("Location", address)
	w.WriteHeader(http.StatusSeeOther)
}

// Done ends a request for a change. The page at next tells how that went.
func Done(w http.ResponseWriter, r *http.Request, next string, notice access.Notice, err error) {
	if err != nil && r.Header.Get("Authorization") != "" {
		Fail(w, r, Frame{}, err) // a program has no next page
		return
	}
	if err != nil {
		notice = access.Notice{Text: sentence(err.Error()), Failed: true}
	}
	access.SessionOf(r.Context()).Leave(notice)
	seeOther(w, next)
}

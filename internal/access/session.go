package access

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// sessionsPerAccount bounds memory, and no account can push out another's.
const sessionsPerAccount = 100

// lifetimes are a shift for an operator, and longer for a display on a wall.
var lifetimes = map[Role]time.Duration{Operator: 12 * time.Hour, Viewer: 30 * 24 * time.Hour}

// A Session is who a request comes from.
type Session struct {
	Name string
	Role Role

	key     string
	expires time.Time
	notice  atomic.Pointer[Notice]
}

// A Notice tells the next page what a change has done.
type Notice struct {
	Text     string
	Warnings []string
	Failed   bool
}

// Leave keeps a notice for the session's next page.
func (s *Session) Leave(n Notice) { s.notice.Store(&n) }

// TakeNotice returns the notice that was left, once, or nil.
func (s *Session) TakeNotice() *Notice { return s.notice.Swap(nil) }

// MayChange reports whether the session is an operator's.
func (s *Session) MayChange() bool { return s.Role == Operator }

// SignIn starts a session in the browser, and reports whether the key is known.
func (s *Server) SignIn(w http.ResponseWriter, r *http.Request, key string) bool {
	account, ok := s.keys.find(strings.TrimSpace(key))
	if !ok {
		s.refusals.Do(func() { s.log.Warn("refused a sign-in with an unknown key", "from", r.RemoteAddr) })
		return false
	}
	id, lifetime := rand.Text(), lifetimes[account.Role]
	s.mu.Lock()
	ids := append(s.byAccount[account.Name], id)
	if len(ids) > sessionsPerAccount {
		delete(s.sessions, ids[0])
		ids = slices.Delete(ids, 0, 1)
	}
	s.byAccount[account.Name] = ids
	s.sessions[id] = &Session{Name: account.Name, Role: account.Role, key: account.Key, expires: time.Now().Add(lifetime)}
	s.mu.Unlock()
	s.setCookie(w, id, int(lifetime.Seconds()))
	s.log.Info("signed in to the console", "user", account.Name, "role", account.Role, "from", r.RemoteAddr)
	return true
}

// SignOut ends the request's session, if it has one.
func (s *Server) SignOut(w http.ResponseWriter, r *http.Request) {
	if cookie, err := r.Cookie(s.cookie); err == nil {
		s.mu.Lock()
		delete(s.sessions, cookie.Value)
		s.mu.Unlock()
	}
	s.setCookie(w, "", -1)
}

func (s *Server) setCookie(w http.ResponseWriter, id string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: s.cookie, Value: id, Path: "/", MaxAge: seconds,
		HttpOnly: true, Secure: s.settings.Certificate != "", SameSite: http.SameSiteLaxMode,
	})
}

// identify takes a browser's cookie, or a program's key as a bearer token.
func (s *Server) identify(r *http.Request) *Session {
	if key, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		if account, ok := s.keys.find(key); ok {
			return &Session{Name: account.Name, Role: account.Role}
		}
		return nil
	}
	cookie, err := r.Cookie(s.cookie)
	if err != nil {
		return nil
	}
	s.mu.Lock()
	session := s.sessions[cookie.Value]
	s.mu.Unlock()
	if session == nil || time.Now().After(session.expires) {
		return nil
	}
	if account, ok := s.keys.find(session.key); !ok || account.Role != session.Role {
		return nil
	}
	return session
}

type sessionKey struct{}

// Require lets only known accounts reach private, and only operators with
// anything but GET and HEAD. Others go to refuse, with the status 401 or 403.
func (s *Server) Require(private http.Handler, refuse func(w http.ResponseWriter, r *http.Request, status int)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		session := s.identify(r)
		if session == nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, r, http.StatusUnauthorized)
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), sessionKey{}, session))
		if r.Method != http.MethodGet && r.Method != http.MethodHead && !session.MayChange() {
			refuse(w, r, http.StatusForbidden)
			return
		}
		private.ServeHTTP(w, r)
	})
}

// SessionOf returns the session of a request that has passed Require, or nil.
func SessionOf(ctx context.Context) *Session {
	session, _ := ctx.Value(sessionKey{}).(*Session)
	return session
}

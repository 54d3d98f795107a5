package access

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var loopback = Settings{Listen: netip.MustParseAddrPort("127.0.0.1:0")}

// start serves a sign-in, and the user's name to those who may have it.
func start(t *testing.T, settings Settings, dir string) *Server {
	t.Helper()
	s, err := Listen(settings, dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	mux := http.NewServeMux()
	mux.HandleFunc(SignInPath, func(w http.ResponseWriter, r *http.Request) { s.SignIn(w, r, r.FormValue("key")) })
	mux.HandleFunc("/signout", s.SignOut)
	mux.Handle("/", s.Require(
		http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, SessionOf(r.Context()).Name) }),
		func(w http.ResponseWriter, _ *http.Request, status int) { w.WriteHeader(status) }))
	s.Start(mux)
	return s
}

// send returns the status, and the cookie if one was set. Headers come in pairs.
func send(t *testing.T, client *http.Client, method, address string, headers ...string) (status int, cookie *http.Cookie) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	for pair := range slices.Chunk(headers, 2) {
		if request.Header.Set(pair[0], pair[1]); pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if cookies := response.Cookies(); len(cookies) > 0 {
		cookie = cookies[0]
	}
	return response.StatusCode, cookie
}

func accounts(t *testing.T, dir string) (operator, viewer Account) {
	t.Helper()
	all, err := Keys{dir}.Accounts()
	if err != nil || len(all) != 2 || all[0].Role != Operator || all[1].Role != Viewer {
		t.Fatalf("the accounts are %v, %v", all, err)
	}
	return all[0], all[1]
}

func signIn(t *testing.T, s *Server, a Account) string {
	t.Helper()
	_, cookie := send(t, http.DefaultClient, http.MethodGet, a.Link(s.URL()))
	if cookie == nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || strings.Contains(cookie.Value, a.Key) {
		t.Fatalf("%s got the cookie %v", a.Name, cookie)
	}
	return cookie.Name + "=" + cookie.Value
}

func TestKeysAreRandomPrivateAndKept(t *testing.T) {
	dir, other := filepath.Join(t.TempDir(), "new"), t.TempDir()
	start(t, loopback, dir).Close()
	start(t, loopback, other)
	operator, viewer := accounts(t, dir)
	if elsewhere, _ := accounts(t, other); operator.Key == viewer.Key || operator.Key == elsewhere.Key {
		t.Error("two accounts have one key")
	}
	if info, err := os.Stat(Keys{dir}.path()); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file of keys is %v, %v", info, err)
	}
	start(t, loopback, dir)
	if again, _ := accounts(t, dir); again != operator {
		t.Error("a restart changed a key")
	}
}

func TestKeysOfVersion1Open(t *testing.T) {
	want := []Account{{"operator", Operator, strings.Repeat("A", 26)}, {"viewer", Viewer, strings.Repeat("B", 26)}}
	if got, err := (Keys{"testdata/keys-1"}).Accounts(); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBadKeysOpenNothing(t *testing.T) {
	for _, text := range []string{
		"", "{", `{"version":2}`,
		`{"version":1,"accounts":[{"name":"a","role":"operator","key":""}]}`,
		`{"version":1,"accounts":[{"name":"a","role":"operator","key":"admin"}]}`,
	} {
		dir := t.TempDir()
		s := start(t, loopback, dir)
		if err := os.WriteFile(Keys{dir}.path(), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if status, _ := send(t, http.DefaultClient, http.MethodGet, s.URL(), "Authorization", "Bearer admin"); status != http.StatusUnauthorized {
			t.Errorf("with the file %q, a request got %d", text, status)
		}
		if err := s.keys.create(); err == nil || !strings.Contains(err.Error(), "remove it") {
			t.Errorf("with the file %q, a start said %v", text, err)
		}
	}
}

func TestWhoGetsIn(t *testing.T) {
	dir := t.TempDir()
	s := start(t, loopback, dir)
	operator, viewer := accounts(t, dir)
	operating, viewing := signIn(t, s, operator), signIn(t, s, viewer)
	for _, c := range []struct {
		headers      []string
		read, change int
	}{
		{nil, 401, 401},
		{[]string{"Authorization", "Bearer "}, 401, 401},
		{[]string{"Authorization", "Bearer " + operator.Key[1:]}, 401, 401},
		{[]string{"Cookie", s.cookie + "=" + operator.Key}, 401, 401},
		{[]string{"Authorization", "Bearer " + viewer.Key}, 200, 403},
		{[]string{"Cookie", viewing}, 200, 403},
		{[]string{"Authorization", "Bearer " + operator.Key}, 200, 200},
		{[]string{"Cookie", operating}, 200, 200},
		{[]string{"Cookie", operating, "Sec-Fetch-Site", "same-origin"}, 200, 200},
		{[]string{"Cookie", operating, "Sec-Fetch-Site", "cross-site"}, 200, 403},
		{[]string{"Cookie", operating, "Sec-Fetch-Site", "same-site"}, 200, 403},
		{[]string{"Cookie", operating, "Origin", "http://other.example"}, 200, 403},
		{[]string{"Cookie", operating, "Host", "localhost:9000"}, 200, 200},
		{[]string{"Cookie", operating, "Host", "other.example"}, 421, 421},
		{[]string{"Cookie", operating, "Host", "127.0.0.1.other.example"}, 421, 421},
		{[]string{"Cookie", operating, "Host", "192.0.2.1"}, 421, 421},
	} {
		for method, want := range map[string]int{http.MethodGet: c.read, http.MethodPost: c.change, http.MethodDelete: c.change} {
			if got, _ := send(t, http.DefaultClient, method, s.URL(), c.headers...); got != want {
				t.Errorf("%s with %q got %d, want %d", method, c.headers, got, want)
			}
		}
	}
}

func TestSessionsEnd(t *testing.T) {
	for name, end := range map[string]func(s *Server, a Account, cookie string) error{
		"sign-out": func(s *Server, _ Account, cookie string) error {
			send(t, http.DefaultClient, http.MethodPost, s.URL()+"/signout", "Cookie", cookie)
			return nil
		},
		"a new key": func(s *Server, a Account, _ string) error {
			if err := s.keys.Remove(a.Name); err != nil {
				return err
			}
			_, err := s.keys.Add(a.Name, a.Role)
			return err
		},
		"time": func(s *Server, a Account, _ string) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.sessions[s.byAccount[a.Name][0]].expires = time.Now().Add(-time.Second)
			return nil
		},
		"newer sessions": func(s *Server, a Account, _ string) error {
			for range sessionsPerAccount {
				signIn(t, s, a)
			}
			return nil
		},
	} {
		dir := t.TempDir()
		s := start(t, loopback, dir)
		operator, viewer := accounts(t, dir)
		ending, staying := signIn(t, s, operator), signIn(t, s, viewer)
		if err := end(s, operator, ending); err != nil {
			t.Fatal(err)
		}
		for cookie, want := range map[string]int{ending: 401, staying: 200} {
			if got, _ := send(t, http.DefaultClient, http.MethodGet, s.URL(), "Cookie", cookie); got != want {
				t.Errorf("after %s, a session got %d, want %d", name, got, want)
			}
		}
	}
}

func TestOnlyLoopbackGoesWithoutTLS(t *testing.T) {
	for text, allowed := range map[string]bool{
		"8502": true, ":8502": true, "localhost:8502": true, "[::1]:8502": true, "127.0.0.2:1": true,
		"0.0.0.0:8502": false, "[::]:8502": false, "192.0.2.1:8502": false, "[::ffff:192.0.2.1]:8502": false,
	} {
		address, err := ParseAddress(text)
		if err != nil {
			t.Fatal(err)
		}
		if err := (Settings{Listen: address}).Check(); (err == nil) != allowed {
			t.Errorf("%s: %v", text, err)
		}
	}
}

// writeCertificate makes one for a name, and returns a client that trusts only it.
func writeCertificate(t *testing.T, s Settings, name string) *http.Client {
	t.Helper()
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	private, _ := x509.MarshalPKCS8PrivateKey(key)
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	for path, content := range map[string][]byte{s.Certificate: public, s.Key: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(public)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: name}, DisableKeepAlives: true}}
}

func TestTLS(t *testing.T) {
	dir := t.TempDir()
	settings := Settings{loopback.Listen, filepath.Join(dir, "crt"), filepath.Join(dir, "key")}
	client := writeCertificate(t, settings, "gateway.example")
	s := start(t, settings, dir)
	if !strings.HasPrefix(s.URL(), "https://gateway.example:") {
		t.Errorf("the address is %s", s.URL())
	}
	operator, _ := accounts(t, dir)
	link := operator.Link("https://" + s.listener.Addr().String())
	if _, cookie := send(t, client, http.MethodGet, link, "Host", "gateway.example"); cookie == nil || !cookie.Secure {
		t.Errorf("the cookie is %v", cookie)
	}
	if status, cookie := send(t, http.DefaultClient, http.MethodGet, operator.Link("http://"+s.listener.Addr().String())); status != 400 || cookie != nil {
		t.Errorf("a sign-in without TLS got %d and %v", status, cookie)
	}

	client = writeCertificate(t, settings, "renewed.example")
	if err := s.ReloadCertificate(); err != nil {
		t.Fatal(err)
	}
	if status, _ := send(t, client, http.MethodGet, link, "Host", "gateway.example"); status != http.StatusMisdirectedRequest {
		t.Errorf("the old name got %d", status)
	}
}

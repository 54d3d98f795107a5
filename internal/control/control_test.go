package control

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"icsdqn/internal/testenv"
)

type sample struct {
	Text   string     `json:"text"`
	Number uint64     `json:"number"`
	Flag   bool       `json:"flag"`
	Addr   netip.Addr `json:"addr"`
	Time   time.Time  `json:"time"`
	User   string     `json:"user"`
}

var (
	readSample   = Read[sample, sample]("/sample")
	changeSample = Change[sample, sample]("/sample")
)

func sampleMux() *Mux {
	echo := func(ctx context.Context, s sample) (sample, error) {
		if s.Number == 404 {
			return s, NotFound("no such thing")
		}
		s.User = User(ctx)
		return s, nil
	}
	m := new(Mux)
	readSample.Serve(m, echo)
	changeSample.Serve(m, echo)
	return m
}

func TestCallsOverAPrivateSocket(t *testing.T) {
	for _, name := range []string{"short", strings.Repeat("long", 50)} {
		dir := filepath.Join(t.TempDir(), name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		client := NewClient(dir, "Zoë\n")
		if _, err := readSample.Call(t.Context(), client, sample{}); err == nil || !strings.HasPrefix(err.Error(), "no gateway is running") {
			t.Errorf("without a gateway: %v", err)
		}
		server, err := Listen(dir, sampleMux())
		if err != nil {
			t.Fatal(err)
		}
		if info, err := os.Stat(filepath.Join(dir, socketName)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the socket is %v, %v", info, err)
		}
		for _, route := range []Route[sample, sample]{readSample, changeSample} {
			want := sample{`12 & "x"`, 1<<63 + 1, true, netip.MustParseAddr("2001:db8::1"), time.Unix(1e9, 5).UTC(), "Zoë\n"}
			if got, err := route.Call(t.Context(), client, want); got != want || err != nil {
				t.Errorf("%s gave %+v, %v", route.method, got, err)
			}
			_, err := route.Call(t.Context(), client, sample{Number: 404})
			if e, ok := errors.AsType[*Error](err); !ok || *e != (Error{http.StatusNotFound, "no such thing"}) {
				t.Errorf("%s was refused with %v", route.method, err)
			}
		}
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestRefusesWhatItCannotRead(t *testing.T) {
	for _, c := range []struct {
		method, target, body, user string
		want                       int
	}{
		{"GET", "/sample?number=7", "", "", http.StatusOK},
		{"GET", "/sample?number=seven", "", "", http.StatusBadRequest},
		{"GET", "/sample?nunber=7", "", "", http.StatusBadRequest},
		{"POST", "/sample", `{"number":7}`, "operator", http.StatusOK},
		{"POST", "/sample", `{"nunber":7}`, "operator", http.StatusBadRequest},
		{"POST", "/sample", `{"number":7}`, "", http.StatusForbidden},
	} {
		request := httptest.NewRequestWithContext(WithUser(t.Context(), c.user), c.method, c.target, strings.NewReader(c.body))
		request.Header.Set(userHeader, "not believed off the socket")
		answer := httptest.NewRecorder()
		if sampleMux().ServeHTTP(answer, request); answer.Code != c.want {
			t.Errorf("%+v gave %d %s", c, answer.Code, answer.Body)
		}
	}
}

func FuzzQuery(f *testing.F) {
	testenv.AddMutants(f, "text=a+b&number=12&flag=true&addr=192.0.2.1&time=2030-01-31T18:00:00Z")
	f.Fuzz(func(t *testing.T, text string) {
		var first, second sample
		query, err := url.ParseQuery(text)
		if err != nil || decodeQuery(query, &first) != nil {
			return
		}
		if query, err = encodeQuery(&first); err != nil {
			return // JSON is stricter about a time's zone
		}
		if err := decodeQuery(query, &second); err != nil || second.Number != first.Number || second.Flag != first.Flag || !second.Time.Equal(first.Time) {
			t.Errorf("%+v became %+v, %v", first, second, err)
		}
	})
}

package console

import (
	"encoding/csv"
	"math"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"icsdqn/internal/control"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/record"
)

// routes lists the paths that Pages serves in one way, so that no new one goes untested.
func routes(t *testing.T, way string) (paths []string) {
	t.Helper()
	source, err := os.ReadFile("pages.go")
	for _, found := range regexp.MustCompile(`p\.`+way+`\("([^"{]+)`).FindAllSubmatch(source, -1) {
		paths = append(paths, prefix+string(found[1]))
	}
	if len(paths) < 4 {
		t.Fatalf("found only the routes %v, %v", paths, err)
	}
	return paths
}

func onModbus(a *control.AlertDetail) { a.Op.Protocol = record.Modbus }

func TestNothingIsReadWithoutAKey(t *testing.T) {
	gateway := newFakeGateway(onModbus)
	c := startConsole(t, gateway)
	reads := slices.Concat(routes(t, "show"), routes(t, "download"))
	for _, path := range slices.Concat(reads, routes(t, "change"), []string{"/", "/metrics", "/status", "/healthz/x", "/static/"}) {
		for _, key := range []string{"", "admin"} {
			for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost} {
				if got := c.do(key, method, path, "id=1"); got.status != http.StatusUnauthorized || strings.Contains(got.body, "evil") {
					t.Errorf("%s %s got %d:\n%s", method, path, got.status, got.body)
				}
			}
		}
	}
	for path, want := range map[string]int{"/signin": 200, "/signin?key=admin": 401, "/static/live.js": 200, "/static/..%2ftemplates%2flayout.html": 400, "/healthz": 503} {
		if got := c.do("", http.MethodGet, path, ""); got.status != want {
			t.Errorf("%s got %d, want %d", path, got.status, want)
		}
	}
	if c.healthy.Store(true); c.do("", http.MethodGet, "/healthz", "").body != "ok\n" {
		t.Error("a healthy gateway does not say so")
	}
	if asked := gateway.reads.Load() + gateway.changes.Load(); asked > 0 {
		t.Errorf("the gateway was asked %d times", asked)
	}
}

func TestOnlyAnOperatorsPostChangesAnything(t *testing.T) {
	gateway := newFakeGateway(onModbus)
	c := startConsole(t, gateway)
	const form = "id=1&mode=learn&label=normal"
	for _, path := range routes(t, "change") {
		c.do(c.operator, http.MethodGet, path+"?"+form, "")
		if got := c.do(c.viewer, http.MethodPost, path, form); got.status != http.StatusForbidden || gateway.changes.Load() > 0 {
			t.Fatalf("%s: a viewer got %d, and the gateway %d changes", path, got.status, gateway.changes.Load())
		}
		got := c.do(c.operator, http.MethodPost, path, form)
		if changes := gateway.changes.Swap(0); changes != 1 || gateway.user.Load() != "operator (console)" {
			t.Errorf("%s: the gateway got %d changes from %q", path, changes, gateway.user.Load())
		}
		if got := c.do(c.operator, http.MethodPost, path, "%"); got.status != http.StatusBadRequest || gateway.changes.Load() > 0 {
			t.Errorf("%s: a broken form got %d", path, got.status)
		}
		if next := c.do(c.viewer, http.MethodGet, prefix+"/"+got.header.Get("Location"), ""); next.status != http.StatusOK {
			t.Errorf("%s leads to %q, which is %d", path, got.header.Get("Location"), next.status)
		}
	}
	for _, path := range routes(t, "show") {
		if page := c.do(c.viewer, http.MethodGet, path, "").body; strings.Count(page, `method="post"`) != 1 && path != prefix+"/mode" {
			t.Errorf("%s offers a viewer more than signing out", path)
		}
	}
}

func TestHostileTextStaysText(t *testing.T) {
	c := startConsole(t, newFakeGateway(func(a *control.AlertDetail) {}))
	query := url.Values{"label": {hostile}, "period": {hostile}, "all": {hostile}, hostile: {hostile}, "offset": {"1"}}.Encode()
	refused := []string{prefix + "/alerts?client=%3Cevil%3E&", prefix + "/alert?id=%3Cevil%3E&", prefix + "/none?"}
	for _, path := range slices.Concat(routes(t, "show"), refused) {
		want := http.StatusBadRequest
		if !slices.Contains(refused, path) {
			path, want = path+"?", http.StatusOK
		}
		got := c.do(c.operator, http.MethodGet, path+query, "")
		page, err := html.Parse(strings.NewReader(got.body))
		if err != nil || got.status/100 != want/100 || !strings.HasPrefix(got.header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Fatalf("%s got %d, %v:\n%s", path, got.status, got.header, got.body)
		}
		if _, main, _ := strings.Cut(got.body, "<main>"); want == http.StatusOK && !strings.Contains(main, "&lt;evil") {
			t.Errorf("%s does not show the text", path)
		}
		for node := range page.Descendants() {
			if node.Type == html.ElementNode && (node.Data == "evil" || node.Data == "style" || node.Data == "script" && node.FirstChild != nil) {
				t.Errorf("%s has an element %s", path, node.Data)
			}
			for _, a := range node.Attr {
				link := a.Key == "href" || a.Key == "src" || a.Key == "action"
				if strings.HasPrefix(a.Key, "on") || a.Key == "style" || link && !regexp.MustCompile(`^(/|/signout|/static/.*|\./|[a-z.-]*(\?.*)?)$`).MatchString(a.Val) {
					t.Errorf("%s has the attribute %s=%q", path, a.Key, a.Val)
				}
			}
		}
	}
}

func TestAnyValueCanBePlotted(t *testing.T) {
	extremes := []control.Number{0, 1, 5e-324, 1e15, 1e15 + 1, math.MaxFloat32, math.MaxFloat64, -math.MaxFloat64, control.Number(math.NaN())}
	var low, high control.Number
	c := startConsole(t, newFakeGateway(func(a *control.AlertDetail) {
		a.Traffic[0].Value, a.Traffic[1].Value, a.Traffic[2].Value = &low, &high, nil
		a.Traffic[1].Time = a.Traffic[0].Time
		a.Seen, a.Learned = &control.Range{Low: low, High: high}, a.Learned[:1]
	}))
	for _, low = range extremes {
		for _, high = range extremes {
			if page := c.do(c.viewer, http.MethodGet, prefix+"/alert", ""); page.status != http.StatusOK || len(page.body) > 100_000 {
				t.Errorf("%g and %g got %d, with %d bytes", low, high, page.status, len(page.body))
			}
		}
	}
}

func TestExportsHoldNoFormula(t *testing.T) {
	c := startConsole(t, newFakeGateway(onModbus))
	for _, path := range []string{"/alerts.csv", "/traffic.csv"} {
		text := c.do(c.viewer, http.MethodGet, prefix+path, "").body
		for _, separator := range ",;" {
			reader := csv.NewReader(strings.NewReader(text))
			reader.Comma, reader.LazyQuotes, reader.FieldsPerRecord = separator, true, -1
			rows, err := reader.ReadAll()
			if err != nil || len(rows) < 2 || !strings.Contains(text, "'=1+1") || strings.Contains(text, "\x1b") {
				t.Fatalf("%s is %q, %v", path, text, err)
			}
			for _, cell := range slices.Concat(rows...) {
				if strings.IndexAny(cell, "=+-@") == 0 {
					t.Errorf("%s has the cell %q", path, cell)
				}
			}
		}
	}
}

func TestWiresharkReadsTheTraffic(t *testing.T) {
	tshark := testenv.Program(t, "tshark")
	c := startConsole(t, newFakeGateway(func(a *control.AlertDetail) {
		*a = control.AlertDetail{}
		traffic := sim.GasTraffic{
			Master: netip.MustParseAddrPort("192.0.2.1:40000"), Device: netip.MustParseAddrPort("192.0.2.2:5020"),
			Start: time.Unix(1e9, 0), Period: time.Second, Cycles: 1,
		}
		for r := range traffic.Records() {
			m := control.Message{Record: *r}
			m.Record.Values = nil
			for i := range r.Values {
				m.Values = append(m.Values, control.Number(5000+i))
			}
			a.Traffic = append(a.Traffic, m)
		}
	}))
	path := filepath.Join(t.TempDir(), "alert.pcap")
	if err := os.WriteFile(path, []byte(c.do(c.viewer, http.MethodGet, prefix+"/traffic.pcap", "").body), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := exec.Command(tshark, "-n", "-r", path, "-Y", "!_ws.malformed", "-T", "fields", "-E", "separator=/s",
		"-e", "ip.src", "-e", "modbus.func_code", "-e", "modbus.reference_num", "-e", "modbus.regval_uint16").Output()
	const want = "192.0.2.1 3 100 \n192.0.2.2 3  5000,5001,5002\n192.0.2.1 16 200 5000,5001,5002,5003,5004\n192.0.2.2 16 200 \n"
	if string(got) != want {
		t.Errorf("tshark read %q, %v", got, err)
	}
}

package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
)

func TestConsoleCommands(t *testing.T) { runScripts(t, "console", nil) }

// A browser is headless Chromium, which agrees to every question.
type browser struct {
	*testing.T
	ctx context.Context
}

func openBrowser(ctx context.Context, t *testing.T, program string) browser {
	t.Helper()
	ctx, cancel := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1200, 900), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.do()
	questions := chromedp.Events(ctx, page.JavascriptDialogOpening)
	go func() {
		for _, err := range questions {
			if err == nil {
				_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
			}
		}
	}()
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

// until evaluates an expression until it is true, through refreshes and navigations.
func (b browser) until(expression string) {
	b.Helper()
	for done := false; !done; time.Sleep(50 * time.Millisecond) {
		if done, _ = chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression)); b.ctx.Err() != nil {
			b.Fatalf("this never came true: %s", expression)
		}
	}
}

// find is an expression for the first element that has the selector and the text.
func find(selector, text string) string {
	return "[...document.querySelectorAll(`" + selector + "`)].find(e => e.textContent.includes(`" + text + "`))"
}

func (b browser) sees(selector, text string) {
	b.Helper()
	b.until("!!" + find(selector, text))
}

// follows clicks an element, or the link in it, once it is there, and waits for the next page.
func (b browser) follows(selector, text string) {
	b.Helper()
	// The click waits, as it may ask a question, and finds again what a refresh has replaced.
	b.until("!!" + find(selector, text) + " && (window.left = true, setTimeout(() => { const e = " + find(selector, text) + "; (e.querySelector('a') ?? e).click() }), true)")
	b.until("!window.left && document.readyState == 'complete'")
}

func TestDemoConsoleInBrowser(t *testing.T) {
	testenv.Long(t)
	chromium := testenv.Program(t, "chromium")
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	temporary := t.TempDir()
	demo := exec.CommandContext(ctx, "icsdqn", "demo", "--serve")
	demo.Env, demo.Stderr = append(os.Environ(), "TMPDIR="+temporary), os.Stderr
	stdout, err := demo.StdoutPipe()
	if err == nil {
		err = demo.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var told string
	for lines := bufio.NewScanner(stdout); !strings.Contains(told, "Ctrl-C") && lines.Scan(); {
		told += lines.Text() + "\n"
	}
	found := regexp.MustCompile(`(?s)(http://\S+)/signin\?key=(\w+).* at (\S+),`).FindStringSubmatch(told)
	if found == nil {
		t.Fatalf("the demo said %q", told)
	}
	console, key := found[1], found[2]
	master, err := sim.DialGas(found[3], 1)
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	passes := func() bool { return master.WriteRegister(sim.GasSetpoint, 450) == nil }

	b := openBrowser(ctx, t, chromium)
	b.do(chromedp.Navigate(console), chromedp.SendKeys(chromedp.CSS("#key"), key))
	b.follows("button", "Sign in")
	b.sees("#overview", "pipeline controller")

	// The alert appears in the open page, and a verdict lets its traffic through.
	b.follows("nav a", "Alerts")
	if passes() {
		t.Fatal("a write that was never learned has passed")
	}
	b.follows("#alerts tr", "(function 6)")
	b.follows("#normal", "")
	b.do(chromedp.SendKeys(chromedp.CSS("#note"), "<b>a new panel</b>"))
	b.follows("#confirm", "")
	b.sees("#notice", "Verdict 1 (normal, 1 message) is in force")
	b.sees("#verdict", "<b>a new panel</b>")
	if !passes() {
		t.Error("the write is still blocked after the verdict")
	}

	b.follows("nav a", "Learning")
	b.follows("#rollback-1", "")
	b.sees("#notice", "Rolled back to checkpoint 1")
	if passes() {
		t.Error("the write still passes after the rollback")
	}
	b.follows("a", "Rules and readiness")
	b.sees("tr", "(function 6)")
	b.sees("pre", "always_pass:")

	b.follows("nav a", "Arm")
	b.sees("#motion", "Held")
	b.follows("#release", "")
	b.sees("#notice", "Released")
	b.sees("#motion", "Free")

	b.follows("nav a", "Audit")
	for _, action := range []string{"verdict", "rollback", "release"} {
		b.until(find("#audit tr", action) + ".textContent.includes('operator (console)')")
	}

	b.follows("nav a", "Alerts")
	b.follows("#alerts a", "Arm")
	address, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.getElementById('pcap').href"))
	if err != nil {
		t.Fatal(err)
	}
	decode := exec.Command("icsdqn", "decode", "--json", "-")
	decode.Stdin = strings.NewReader(download(t, address, key))
	if lines, err := decode.Output(); bytes.Count(lines, []byte(`"ethercat"`)) < 200 {
		t.Errorf("the hold's pcap is %.200q, %v", lines, err)
	}

	b.follows("button", "Sign out")
	b.do(chromedp.Navigate(console + "/alerts"))
	b.sees("h1", "Sign in")

	if err := demo.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	err = demo.Wait()
	if left, _ := filepath.Glob(filepath.Join(temporary, "*")); err != nil || len(left) > 0 {
		t.Errorf("the demo ended with %v, and left %v", err, left)
	}
}

func download(t *testing.T, address, key string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s answered %s, %v", address, response.Status, err)
	}
	return string(body)
}

package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress draws a bar for one stage of work at a time on standard error, if
// that is a terminal.
type progress struct {
	mu    sync.Mutex
	stage string
	bar   *progressbar.ProgressBar
}

// update moves the bar, and starts a new one when the stage changes.
func (p *progress) update(stage string, done, total int) {
	if total <= 0 {
		return // a pipe has no length
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar == nil || stage != p.stage {
		p.erase()
		p.stage = stage
		p.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
			progressbar.OptionSetDescription(stage),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionClearOnFinish(),
		)
	}
	_ = p.bar.Set(done) // a bar that cannot be drawn must not stop the work
}

// clear erases the bar, so that results start on a clean line.
func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
}

// warn prints a warning on a clean line.
func (p *progress) warn(warning string) {
	p.clear()
	fmt.Fprintln(os.Stderr, "icsdqn: warning:", warning)
}

func (p *progress) erase() {
	if p.bar != nil {
		_ = p.bar.Finish()
		p.bar = nil
	}
}

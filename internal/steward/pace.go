package steward

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"icsdqn/internal/control"
	"icsdqn/internal/pause"
)

// Progress is told how far a training is, perhaps from several goroutines.
type Progress = func(stage string, done, total int)

// learning is what the two kinds of training share. One runs at a time.
type learning struct {
	running sync.Mutex
	stage   atomic.Pointer[control.Learner] // nil while none does
	// waiting counts the callers that wait for a training, which lifts the CPU cap.
	waiting atomic.Int32
	// behind is set while learn mode has traffic that no checkpoint covers.
	behind atomic.Bool
	wake   chan struct{} // holds at most one call to look for new verdicts
}

// begin waits for its turn, and returns a Progress that the status shows too.
func (l *learning) begin(also Progress) (_ Progress, finish func()) {
	l.running.Lock()
	progress := func(stage string, done, total int) {
		if l.stage.Store(&control.Learner{Stage: stage, Done: done, Total: total}); also != nil {
			also(stage, done, total)
		}
	}
	return progress, func() {
		l.stage.Store(nil)
		l.running.Unlock()
	}
}

// paced returns a Progress that holds a training to its share of the CPU, by
// resting after each piece of work in proportion to it. The pieces must be short:
// the kernel may keep a forwarding thread waiting for the end of one.
func (s *Steward) paced(ctx context.Context) Progress {
	const glance = 50 * time.Millisecond
	var mu sync.Mutex
	resumed := time.Now()
	return func(string, int, int) {
		mu.Lock()
		defer mu.Unlock()
		share := s.now.Load().settings.LearnerShare()
		until := resumed.Add(time.Duration(float64(time.Since(resumed)) / share))
		for time.Now().Before(until) && s.learning.waiting.Load() == 0 {
			if !pause.For(ctx, min(time.Until(until), glance)) {
				break
			}
		}
		resumed = time.Now()
	}
}

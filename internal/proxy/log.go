package proxy

import (
	"log/slog"
	"time"
)

const (
	logBacklog = 256
	// Each message is logged at most logBurst times in a logPeriod.
	logBurst  = 20
	logPeriod = time.Minute
)

// An eventLog keeps a slow log from holding up traffic, and a noisy peer from
// flooding the log.
type eventLog struct {
	events chan event // closed by close, once every session has ended
	done   chan struct{}
}

type event struct {
	message string
	args    []any
}

func newEventLog(log *slog.Logger) *eventLog {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	l := &eventLog{events: make(chan event, logBacklog), done: make(chan struct{})}
	go l.write(log)
	return l
}

// warn never waits: past the backlog, the event is lost.
func (l *eventLog) warn(message string, args ...any) {
	select {
	case l.events <- event{message, args}:
	default:
	}
}

func (l *eventLog) write(log *slog.Logger) {
	defer close(l.done)
	var period time.Time
	counts := map[string]int{}
	for e := range l.events {
		if time.Since(period) > logPeriod {
			period = time.Now()
			clear(counts)
		}
		switch counts[e.message]++; {
		case counts[e.message] < logBurst:
			log.Warn(e.message, e.args...)
		case counts[e.message] == logBurst:
			log.With("repeats", "not logged for up to a minute").Warn(e.message, e.args...)
		}
	}
}

func (l *eventLog) close() {
	close(l.events)
	<-l.done
}

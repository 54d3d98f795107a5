package events

import (
	"cmp"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"gopkg.in/natefinch/lumberjack.v2"
)

// The defaults of Settings.
const (
	defaultFileMiB   = 20
	defaultOldFiles  = 4
	defaultPerSecond = 100
)

// complaintPeriod is how often each kind of loss is logged.
const complaintPeriod = time.Minute

// Settings say where a gateway's alerts go. A number that is 0 has its default.
type Settings struct {
	// File is rotated when it has FileMiB, and OldFiles of those are kept.
	File              string
	FileMiB, OldFiles int
	PerSecond         int
	// Syslog is off if it is zero.
	Syslog Syslog
}

// A Log writes alerts to several outputs, at a limited rate. Each output has
// its own queue, so one that is stuck holds up no other.
type Log struct {
	log        *slog.Logger
	outputs    []*output
	suppressed atomic.Uint64
	complaint  rate.Sometimes

	mu    sync.Mutex // guards the next, and orders Take and Close
	limit *limiter   // nil once closed
}

type output struct {
	name      string
	queue     *Queue
	close     func() error
	failure   atomic.Pointer[error] // the latest
	complaint rate.Sometimes
}

// OpenLog starts a Log to stream, and to what the settings name. It cannot
// fail: a plant must not lose its gateway to a full disk or an absent server.
func OpenLog(s Settings, stream io.Writer, log *slog.Logger) *Log {
	l := &Log{log: log, limit: newLimiter(cmp.Or(s.PerSecond, defaultPerSecond)), complaint: rate.Sometimes{Interval: complaintPeriod}}
	l.add("stdout", jsonLines(stream), func() error { return nil })

	// A new file takes the mode of the one before, and a log shipper gets in by the group.
	if f, err := os.OpenFile(s.File, os.O_CREATE|os.O_WRONLY, 0o640); err == nil {
		_ = f.Close()
	}
	file := &lumberjack.Logger{Filename: s.File, MaxSize: cmp.Or(s.FileMiB, defaultFileMiB), MaxBackups: cmp.Or(s.OldFiles, defaultOldFiles)}
	l.add("file", jsonLines(&wholeLines{Writer: file}), file.Close)

	if s.Syslog != (Syslog{}) {
		sender := &syslogSender{to: s.Syslog}
		l.add("syslog", sender.send, sender.close)
	}
	return l
}

func (l *Log) add(name string, sink Sink, closeOutput func() error) {
	o := &output{name: name, close: closeOutput, complaint: rate.Sometimes{Interval: complaintPeriod}}
	o.queue = NewQueue(func(batch []Event) error {
		err := sink(batch)
		if err != nil {
			o.failure.Store(&err)
			o.complaint.Do(func() { l.complain(o, o.queue.Dropped()+uint64(len(batch))) })
		}
		return err
	})
	l.outputs = append(l.outputs, o)
}

func (l *Log) complain(o *output, total uint64) {
	attributes := []any{"output", o.name, "total", total}
	if err := o.failure.Load(); err != nil {
		attributes = append(attributes, "error", *err)
	}
	l.log.Warn("alerts were dropped, because their reader is slow or gone; judging is not affected", attributes...)
}

const overTheRate = "alerts came faster than events.per_second, so some are left out of the event log; 'icsdqn alerts' counts them all"

// Take is a Sink that waits for no output.
func (l *Log) Take(batch []Event) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limit == nil {
		return os.ErrClosed
	}
	now := time.Now()
	for _, e := range batch {
		if !l.limit.admit(&e, now) {
			total := l.suppressed.Add(1)
			l.complaint.Do(func() { l.log.Warn(overTheRate, "total", total) })
			continue
		}
		for _, o := range l.outputs {
			if !o.queue.Put(e) {
				o.complaint.Do(func() { l.complain(o, o.queue.Dropped()) })
			}
		}
	}
	return nil
}

// Suppressed returns how many alerts the rate limit has left out.
func (l *Log) Suppressed() uint64 { return l.suppressed.Load() }

// Dropped returns how many alerts each output has failed to take.
func (l *Log) Dropped() map[string]uint64 {
	dropped := map[string]uint64{}
	for _, o := range l.outputs {
		dropped[o.name] = o.queue.Dropped()
	}
	return dropped
}

// Close writes what is queued, and logs what was lost in all.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limit = nil
	var closing sync.WaitGroup
	for _, o := range l.outputs {
		closing.Go(func() {
			if lost := o.queue.Close(); lost > 0 {
				l.complain(o, lost)
			}
			select {
			case <-o.queue.done:
				_ = o.close() // nothing is buffered
			default: // it is stuck, and so would its Close be
			}
		})
	}
	closing.Wait()
	if total := l.Suppressed(); total > 0 {
		l.log.Warn(overTheRate, "total", total)
	}
}

// wholeLines keeps a line that a full disk cut short from spoiling the next.
type wholeLines struct {
	io.Writer
	torn bool
}

func (w *wholeLines) Write(lines []byte) (int, error) {
	if w.torn {
		if _, err := w.Writer.Write([]byte{'\n'}); err != nil {
			return 0, err
		}
	}
	n, err := w.Writer.Write(lines)
	w.torn = n > 0 && lines[n-1] != '\n'
	return n, err
}

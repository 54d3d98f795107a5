package events

import (
	"cmp"
	"fmt"
	"log/syslog"
	"net"
	"net/url"
	"strconv"
	"strings"
)

const syslogPort = "514"

// A Syslog is where a syslog server listens, as net.Dial takes it.
type Syslog struct{ Network, Address string }

// ParseSyslog reads udp://host:port, tcp://host:port or "local".
func ParseSyslog(text string) (Syslog, error) {
	if strings.EqualFold(text, "local") {
		return Syslog{"unixgram", "/dev/log"}, nil
	}
	if u, err := url.Parse(text); err == nil && (u.Scheme == "udp" || u.Scheme == "tcp") && u.Hostname() != "" && len(u.Path) <= 1 {
		port := cmp.Or(u.Port(), syslogPort)
		if _, err := strconv.ParseUint(port, 10, 16); err == nil {
			return Syslog{u.Scheme, net.JoinHostPort(u.Hostname(), port)}, nil
		}
	}
	return Syslog{}, fmt.Errorf("%.60q is not a syslog server; write udp://host:514, tcp://host:514 or local", text)
}

// A syslogSender connects at the first alert, and again whenever that fails.
type syslogSender struct {
	to     Syslog
	writer *syslog.Writer
	line   []byte
}

func (s *syslogSender) send(batch []Event) (err error) {
	if s.writer == nil {
		if s.writer, err = syslog.Dial(s.to.Network, s.to.Address, syslog.LOG_LOCAL0, "icsdqn"); err != nil {
			return err
		}
	}
	for i := range batch {
		write := s.writer.Notice
		switch batch[i].Verdict.Severity() {
		case 1:
			write = s.writer.Crit
		case 2:
			write = s.writer.Warning
		}
		s.line = batch[i].AppendJSON(s.line[:0])
		if err := write(string(s.line)); err != nil {
			return err
		}
	}
	return nil
}

func (s *syslogSender) close() error {
	if s.writer == nil {
		return nil
	}
	return s.writer.Close()
}

package fleet

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"icsdqn/agent"
	"icsdqn/internal/control"
	"icsdqn/internal/disk"
	"icsdqn/internal/learner"
	"icsdqn/internal/pause"
	"icsdqn/policy"
)

// DefaultPeriod is how often a gateway reports, and looks for a new network.
const DefaultPeriod = 5 * time.Second

// Settings are a gateway's fleet section.
type Settings struct {
	Servers
	Credential *Credential
	// Period, if not zero, replaces DefaultPeriod, for a plant in fast motion.
	Period time.Duration
}

// A Site is the gateway, as its Member sees it. No call is on the forwarding path.
type Site interface {
	// Knowledge returns what it judges with, or nils in learn mode.
	Knowledge() (*policy.Model, *policy.Memory)
	// Lessons returns the traffic of the verdicts that it applies.
	Lessons() []learner.Lesson
	// Offer puts a network to use if it is no worse on the site's guard set.
	Offer(network *agent.Network, source string) (control.Decision, error)
	// Rehearse gives the site's own learner the fleet's lessons.
	Rehearse(lessons *policy.Examples)
}

// A Member is a gateway's link to its fleet. It looks at the gateway once in a
// period, and the gateway never waits for it.
type Member struct {
	*Credential
	servers Servers
	tls     *tls.Config
	period  time.Duration
	dir     string
	log     *slog.Logger
	site    Site
	handler http.Handler
	api     *control.Client
	queue   *queue
	ledger  *ledger

	// Run sets these before it starts the rest.
	conn *nats.Conn
	js   jetstream.JetStream

	flushing  sync.Mutex             // lets one job at a time take from the queue
	published atomic.Pointer[Alerts] // as the hub has them

	unsharable sync.Once // to say so

	// These are the adopting job's own.
	offers     jetstream.ObjectStore
	lastObject string

	mu       sync.Mutex
	troubles [jobCount][]string // each job's since it last went well, the present one last
}

// A job is something that a Member keeps doing, and that can be in trouble.
type job int

const (
	connecting job = iota
	sharing
	reporting
	obeying
	adopting
	jobCount
)

var jobFailures = [jobCount]string{
	connecting: "cut off from the hub",
	sharing:    "experience cannot be queued for the hub",
	reporting:  "reports do not reach the hub",
	obeying:    "verdicts given at the hub cannot be taken",
	adopting:   "the hub's networks cannot be taken",
}

// Open reads what an earlier run left in dir. It neither connects nor writes.
// The api is the gateway's control API.
func Open(s Settings, dir string, site Site, api http.Handler, log *slog.Logger) (_ *Member, err error) {
	m := &Member{
		Credential: s.Credential, servers: s.Servers, period: cmp.Or(s.Period, DefaultPeriod),
		dir: dir, log: log, site: site, handler: api, api: control.Direct(api),
	}
	if m.tls, err = s.TLS(m.Certificate); err != nil {
		return nil, err
	}
	if m.ledger, err = openLedger(filepath.Join(dir, "ledger.json"), m.ID, func(err error) { log.Warn(err.Error()) }); err != nil {
		return nil, err
	}
	if m.queue, err = openQueue(filepath.Join(dir, "queue"), queueBytes); err != nil {
		return nil, err
	}
	return m, nil
}

// Run takes part in the fleet until ctx ends. A hub that cannot be reached is
// no error: it is tried again.
func (m *Member) Run(ctx context.Context) {
	m.recallOffer()
	if err := m.connect(); err != nil {
		m.note(connecting, err)
		return
	}
	defer m.conn.Close()
	var jobs sync.WaitGroup
	jobs.Go(func() { m.repeat(ctx, sharing, m.share) })
	jobs.Go(func() { m.repeat(ctx, reporting, m.report) })
	jobs.Go(func() { m.repeat(ctx, obeying, m.obey) })
	jobs.Go(func() { m.repeat(ctx, adopting, m.considerOffer) })
	jobs.Go(func() { m.answerQuestions(ctx) })
	jobs.Wait()
}

func (m *Member) connect() (err error) {
	connected := func(c *nats.Conn) {
		m.note(connecting, nil)
		m.log.Info("connected to the hub", "as", m.Name, "server", c.ConnectedUrl())
	}
	failed := func(_ *nats.Conn, err error) {
		if err != nil {
			m.note(connecting, explain(err))
		}
	}
	m.conn, err = m.servers.Connect(
		nats.Secure(m.tls), nats.UserJWTAndSeed(m.JWT, m.Seed), nats.Name(m.Name), nats.CustomInboxPrefix(inbox(m.ID)),
		nats.RetryOnFailedConnect(true), nats.ConnectHandler(connected), nats.ReconnectHandler(connected),
		nats.DisconnectErrHandler(failed), nats.ReconnectErrHandler(failed),
		nats.ErrorHandler(func(c *nats.Conn, _ *nats.Subscription, err error) {
			if refused(err) {
				failed(c, err)
			}
		}),
	)
	if err == nil {
		m.js, err = jetstream.New(m.conn, jetstream.WithDefaultTimeout(Timeout))
	}
	return err
}

func refused(err error) bool {
	return errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthRevoked)
}

func explain(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w; check the hub's address, and give ca if its NATS servers have certificates of their own", err)
	}
	if refused(err) {
		return errors.New("the credential is refused; it was revoked, or is another hub's, or the hub has not started yet; see 'icsdqn hub list'")
	}
	return err
}

// repeat does a job once in each period. Only sharing goes on while cut off.
func (m *Member) repeat(ctx context.Context, j job, do func(context.Context) error) {
	for going := true; going; going = pause.For(ctx, m.period) {
		err := disk.MakeFolder(m.dir)
		if j == sharing || m.conn.IsConnected() {
			err = cmp.Or(do(ctx), err)
		}
		if j != sharing && !m.conn.IsConnected() {
			err = nil // that it is cut off says it all
		}
		if ctx.Err() == nil {
			m.note(j, err)
		}
	}
}

// note logs a job's trouble, unless that is known. An outage shows as the same
// few errors, from each server in turn, for as long as it lasts.
func (m *Member) note(j job, err error) {
	const mostLogged = 8
	m.mu.Lock()
	past := m.troubles[j]
	if m.troubles[j] = nil; err != nil {
		trouble := jobFailures[j] + ": " + err.Error()
		others := slices.DeleteFunc(slices.Clone(past), func(known string) bool { return known == trouble })
		m.troubles[j] = append(others[max(0, len(others)+1-mostLogged):], trouble)
	}
	news := len(m.troubles[j]) > len(past)
	m.mu.Unlock()
	if news {
		m.log.Warn(jobFailures[j]+"; protection is not affected", "error", err)
	}
}

// Troubles says what is wrong with the link now.
func (m *Member) Troubles() (present []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, troubles := range m.troubles {
		present = append(present, troubles[max(0, len(troubles)-1):]...)
	}
	return present
}

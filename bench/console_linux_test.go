package bench

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"icsdqn/features"
	"icsdqn/internal/access"
	"icsdqn/internal/alerts"
	"icsdqn/internal/appliance"
	"icsdqn/internal/config"
	"icsdqn/internal/events"
	"icsdqn/internal/gateway"
	"icsdqn/modbus"
	"icsdqn/policy"
	"icsdqn/record"
)

// BenchmarkConsolePages times pages over HTTP, with 100,000 alerts stored in as
// many groups as a gateway keeps.
func BenchmarkConsolePages(b *testing.B) {
	const groups, clients = 24_000, 25
	data := b.TempDir()
	book, err := alerts.Open(filepath.Join(data, "alerts.jsonl"), func(err error) { b.Error(err) })
	must(b, err)
	for i := range 100_000 {
		r := record.Record{Time: time.Unix(1e9+int64(i), 0), Client: netip.AddrFrom4([4]byte{192, 0, 2, byte(i % clients)})}
		modbus.DecodeRequest(&r, []byte{modbus.WriteCoil, byte(i % groups >> 8), byte(i % groups), 0, 0})
		verdict := policy.Verdict{Alert: true, Source: policy.Rule, Finding: features.Finding{Cause: features.UnknownOperation}}
		must(b, book.Add([]events.Event{{Record: &r, Verdict: verdict}}))
	}
	must(b, book.Save())

	c, err := config.OneDevice(policy.Learn, "127.0.0.1:0", loopback(b).listen(nil, "127.0.0.1:0").Addr().String())
	must(b, err)
	c.Data, c.Console.Listen = data, netip.MustParseAddrPort("127.0.0.1:0")
	a, err := appliance.Open(gateway.Config{Config: c, Log: slog.New(slog.DiscardHandler)}, io.Discard)
	must(b, err)
	var serving errgroup.Group
	serving.Go(func() error { return a.Serve(b.Context()) })
	b.Cleanup(func() { must(b, serving.Wait()) })
	if open := a.Steward().Status().OpenAlerts; open != (alerts.Totals{Groups: groups, Alerts: 100_000}) {
		b.Fatalf("the gateway has %+v", open)
	}
	accounts, err := access.Keys{Dir: data}.Accounts()
	must(b, err)

	for _, page := range []struct{ name, path string }{
		{"overview", "/"}, {"alerts", "/alerts"}, {"oldest", "/alerts?offset=23950"}, {"alert", "/alert?id=12345"}, {"metrics", "/metrics"}, {"export", "/alerts.csv"},
	} {
		b.Run(page.name, func(b *testing.B) {
			request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, a.Console.URL()+page.path, nil)
			must(b, err)
			request.Header.Set("Authorization", "Bearer "+accounts[0].Key)
			for b.Loop() {
				response, err := http.DefaultClient.Do(request)
				must(b, err)
				_, err = io.Copy(io.Discard, response.Body)
				if must(b, response.Body.Close()); err != nil || response.StatusCode != http.StatusOK {
					b.Fatal(response.Status, err)
				}
			}
		})
	}
}

// BenchmarkAlertFlood compares one client's round trips while another sends
// 10,000 requests a second: normal ones, or a sweep in which each is an alert.
func BenchmarkAlertFlood(b *testing.B) {
	const batch, pause, turn = 20, 2 * time.Millisecond, 200 * time.Millisecond
	c, p := loopback(b), tenRegisters()
	device := c.listen(nil, c.device)
	go p.serve(device)
	r := c.startGateway(device.Addr().String(), p)
	master, other := r.connect(b), r.connect(b)
	go func() { _, _ = io.Copy(io.Discard, other) }()

	var sent int
	loads := []func([]byte) []byte{
		func(frames []byte) []byte { return append(frames, p.request...) },
		func(frames []byte) []byte {
			sent++
			return modbus.AppendFrame(frames, 1, 1, []byte{modbus.WriteCoil, byte(sent >> 8), byte(sent), 0, 0})
		},
	}
	times, refused := make([][]time.Duration, len(loads)), 0
	for b.Loop() {
		for i, load := range loads {
			ctx, cancel := context.WithTimeout(b.Context(), turn)
			var sending errgroup.Group
			sending.Go(func() (err error) {
				for tick := time.Tick(pause); ctx.Err() == nil && err == nil; <-tick {
					var frames []byte
					for range batch {
						frames = load(frames)
					}
					_, err = other.Write(frames)
				}
				return err
			})
			for ctx.Err() == nil {
				start := time.Now()
				must(b, master.poll())
				if times[i] = append(times[i], time.Since(start)); modbus.Frame(master.reply[:]).PDU()[0] != modbus.ReadHoldingRegisters {
					refused++
				}
			}
			cancel()
			must(b, sending.Wait())
		}
	}
	var medians [2]float64
	for i, name := range []string{"normal", "flood"} {
		medians[i] = median(times[i])
		b.ReportMetric(medians[i], name+"-us")
		b.ReportMetric(quantile(times[i], 0.99), name+"-p99-us")
	}
	b.ReportMetric(medians[1]/medians[0], "of-normal")
	b.ReportMetric(100*float64(refused)/float64(len(times[0])+len(times[1])), "refused-%")
}

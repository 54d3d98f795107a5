package bench

import (
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// These benchmarks put the command, in enforce mode, beside haproxy in TCP mode.
// The routes take short turns, so that noise falls on all alike.

// BenchmarkProxyRoundTrip compares the round trips of one client.
func BenchmarkProxyRoundTrip(b *testing.B) {
	onEachCourse(b, func(b *testing.B, c *course) { compareRoundTrips(b, c.routes(tenRegisters())) })
}

// BenchmarkProxyCoils does so for the largest read that there is.
func BenchmarkProxyCoils(b *testing.B) { compareRoundTrips(b, loopback(b).routes(allCoils())) }

func compareRoundTrips(b *testing.B, routes []*route) {
	times, pollers := make([][]time.Duration, len(routes)), make([]*poller, len(routes))
	for i, r := range routes {
		pollers[i] = r.connect(b)
	}
	for b.Loop() {
		timeTurns(b, pollers, times)
	}
	medians := make([]float64, len(routes))
	for i, r := range routes {
		medians[i] = median(times[i])
		b.ReportMetric(quantile(times[i], 0.99), r.name+"-p99-us")
	}
	reportRoutes(b, routes, medians, "us", "of")
}

// timeTurns gives each poller a turn, and appends to its times.
func timeTurns(b *testing.B, pollers []*poller, times [][]time.Duration) {
	for i, p := range pollers {
		for range 200 {
			start := time.Now()
			must(b, p.poll())
			times[i] = append(times[i], time.Since(start))
		}
	}
}

// BenchmarkProxyThroughput compares the round trips a second of 32 clients.
func BenchmarkProxyThroughput(b *testing.B) {
	const clients, polls = 32, 25
	onEachCourse(b, func(b *testing.B, c *course) {
		routes := c.routes(tenRegisters())
		pollers := map[*route][]*poller{}
		for _, r := range routes {
			for range clients {
				pollers[r] = append(pollers[r], r.connect(b))
			}
		}
		compareRates(b, routes, 1, clients*polls, "polls/s", func(r *route) error {
			var group errgroup.Group
			for _, p := range pollers[r] {
				group.Go(func() (err error) {
					for n := 0; n < polls && err == nil; n++ {
						err = p.poll()
					}
					return err
				})
			}
			return group.Wait()
		})
	})
}

// BenchmarkProxyShortConnections makes 100,000 connections on each route, one
// after the other and with one poll each, as some masters do.
func BenchmarkProxyShortConnections(b *testing.B) {
	const turns, connections = 200, 500
	compareRates(b, loopback(b).routes(tenRegisters()), turns, connections, "connections/s", func(r *route) error {
		for range connections {
			if err := r.pollOnce(); err != nil {
				return err
			}
		}
		return nil
	})
}

// compareRates goes by each route's median turn.
func compareRates(b *testing.B, routes []*route, turns, eachTurn int, unit string, turn func(*route) error) {
	spent := make([][]time.Duration, len(routes))
	for b.Loop() {
		for range turns {
			for i, r := range routes {
				start := time.Now()
				must(b, turn(r))
				spent[i] = append(spent[i], time.Since(start))
			}
		}
	}
	rates := make([]float64, len(routes))
	for i := range routes {
		rates[i] = 1e6 * float64(eachTurn) / median(spent[i])
	}
	reportRoutes(b, routes, rates, unit, "x")
}

// reportRoutes takes the gateway's route first, and the direct one last.
func reportRoutes(b *testing.B, routes []*route, figures []float64, unit, ratio string) {
	for i, r := range routes {
		b.ReportMetric(figures[i], r.name+"-"+unit)
		if i > 0 && i < len(routes)-1 {
			b.ReportMetric(figures[0]/figures[i], ratio+"-"+r.name)
		}
	}
	routes[0].finish()
}

package statemonitor

import (
	"context"
	"math"
	"math/rand/v2"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// A Search says how hard particle swarm optimisation looks for each machine's
// Params. The same Search on the same runs gives the same model.
type Search struct {
	Particles, Rounds int
	Seed              uint64
	// Progress, if not nil, is told of each finished round.
	Progress func(done, total int)
}

// DefaultSearch is enough for two dimensions. The paper uses 120 particles
// and 20 rounds.
var DefaultSearch = Search{Particles: 8, Rounds: 6, Seed: 1}

const (
	firstInertia, lastInertia = 0.9, 0.4
	// attraction is the pull of a particle's own best place, and of the swarm's.
	attraction = 2.0
	topSpeed   = 0.3 // of the search space's width, per round
)

var lowestParams, highestParams = Params{C: 0.1, Gamma: 0.01}, Params{C: 300, Gamma: 3}

// A place is a point of the unit square, which maps to Params logarithmically.
type place [2]float64

func (p place) params() Params {
	between := func(low, high, share float64) float64 { return low * math.Pow(high/low, share) }
	return Params{between(lowestParams.C, highestParams.C, p[0]), between(lowestParams.Gamma, highestParams.Gamma, p[1])}
}

type particle struct {
	at, velocity, best place
	bestLoss           float64
}

// minimise returns the Params with the least loss, which it calls in parallel.
// It calls roundDone after each round.
func (s Search) minimise(ctx context.Context, loss func(Params) float64, roundDone func()) (Params, error) {
	random := rand.New(rand.NewPCG(s.Seed, 0))
	swarm := make([]particle, s.Particles)
	for i, row := range random.Perm(len(swarm)) {
		// One particle in each row and column, so that a small swarm is spread too.
		n := float64(len(swarm))
		swarm[i] = particle{at: place{(float64(i) + random.Float64()) / n, (float64(row) + random.Float64()) / n}, bestLoss: math.Inf(1)}
	}
	leader := &swarm[0]
	for round := range s.Rounds {
		var group errgroup.Group
		group.SetLimit(min(runtime.GOMAXPROCS(0), runtime.NumCPU()))
		for i := range swarm {
			group.Go(func() error {
				if ctx.Err() == nil {
					swarm[i].visit(loss)
				}
				return ctx.Err()
			})
		}
		if err := group.Wait(); err != nil {
			return Params{}, err
		}
		for i := range swarm {
			if swarm[i].bestLoss < leader.bestLoss {
				leader = &swarm[i]
			}
		}
		inertia := firstInertia - float64(round)*(firstInertia-lastInertia)/float64(s.Rounds)
		for i := range swarm {
			swarm[i].move(inertia, leader.best, random)
		}
		roundDone()
	}
	return leader.best.params(), nil
}

func (p *particle) visit(loss func(Params) float64) {
	if l := loss(p.at.params()); l < p.bestLoss {
		p.best, p.bestLoss = p.at, l
	}
}

func (p *particle) move(inertia float64, swarmBest place, random *rand.Rand) {
	for d := range p.at {
		pull := random.Float64()*(p.best[d]-p.at[d]) + random.Float64()*(swarmBest[d]-p.at[d])
		p.velocity[d] = clamp(inertia*p.velocity[d]+attraction*pull, -topSpeed, topSpeed)
		p.at[d] = clamp(p.at[d]+p.velocity[d], 0, 1)
	}
}

// counter returns a roundDone for the given number of searches.
func (s Search) counter(searches int) func() {
	done := 0
	return func() {
		if done++; s.Progress != nil {
			s.Progress(done, searches*s.Rounds)
		}
	}
}

func clamp(x, low, high float64) float64 { return min(max(x, low), high) }
